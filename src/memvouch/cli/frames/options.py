"""Arguments that several frames commands take."""

from enum import StrEnum
from typing import Annotated

import typer

from memvouch.cli.arguments import argument, option
from memvouch.cli.frames.charts import check_chart_file


class Ending(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    NEUTRAL = "neutral"


ChartFile = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Also save a chart: .png, .svg or .pdf.", callback=check_chart_file, show_default=False
    ),
]
Entity = Annotated[str, argument("ENTITY", "An entity's id, or a memory's.")]
First = Annotated[str, argument("A", "An entity's id, or a memory's.")]
Second = Annotated[str, argument("B", "Another.")]
Days = Annotated[float, option("N", "Look back this many days; inf for all. Default: 30.")]
OfType = Annotated[Ending, option("TYPE", "success, failure or neutral. Default: success.", "--outcome")]
Limit = Annotated[int, typer.Option("--limit", "-n", metavar="N", help="At most N rows.", min=0)]
MinFrames = Annotated[int, option("N", "Leave out what has fewer frames. Default: 5.")]

Channel = Annotated[str | None, option("NAME", "The stimulus's channel.")]
Tool = Annotated[str | None, option("NAME", "The stimulus's tool.")]
Partner = Annotated[str | None, option("NAME", "The stimulus's partner.")]
MissionType = Annotated[str | None, option("NAME", "The stimulus's type of mission.")]
Stimulus = Annotated[str | None, option("ID", "The stimulus's id.")]
When = Annotated[str | None, option("TIME", "When it happened, in ISO 8601. Default: now.")]
