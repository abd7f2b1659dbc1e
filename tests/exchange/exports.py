"""Exports as streams, and what importing one added."""

import io

from memvouch.exchange import export_file


def exported(store, format=None, *, actor="ana"):
    file = io.BytesIO()
    export_file(store, file, actor=actor, format=format)
    return io.BytesIO(file.getvalue())


def new_things(report):
    return report.stored, report.records, report.frames, report.outcomes
