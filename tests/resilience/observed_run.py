"""Uses a store under the OpenTelemetry SDK, and prints all that could be observed.

It runs as a process of its own, because a tracer provider can be set only once.
"""

import io
import json
import logging
import sys
from contextlib import suppress

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import memvouch
from tests.resilience.faults import Detector, damaged_body, envelope

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TEXT = "The pelican nests at kim@example.org, card 4111 1111 1111 1111"
ACTOR, SPACE = "zenobia", "shared:aviary"


def use(store, location):
    store.spaces.create(SPACE, members=[ACTOR])
    with store.subscribe("*.committed", lambda event: None):
        store.write(envelope("The pelican sleeps", ACTOR, space_id=SPACE, trace_id=TRACE_ID))
    with trace.get_tracer("caller").start_as_current_span("request"):
        store.write(envelope("The pelican sleeps", ACTOR, space_id=SPACE, trace_id="inside"))
    with suppress(memvouch.Denied):
        store.write(envelope(TEXT, "intruder", space_id=SPACE, trace_id="denied"))

    actor = store.actor(ACTOR)
    store.subscribe("*", lambda event: int(f"{TEXT} {ACTOR}"))
    store.add_detector("custom:tickets", Detector())
    saved = actor.remember(TEXT, key="heron", metadata={"egret": "ibis"}, obligations=["mask:custom:tickets"])
    actor.update(saved.memory_id, "The pelican has left")
    actor.remember("The pelican calls", thread="stork", speaker="crane", about=["avocet"], request_id="plover")
    twin = actor.remember("The pelican dives")
    with damaged_body(location, twin.receipt.seq):
        actor.remember("The pelican dives")
    actor.recall("pelican")
    with trace.get_tracer("caller").start_as_current_span("chores"):
        store.agent("felix").working(ACTOR).put("egret", "ibis")
        actor.forget(key="heron")
    store.flush()


def main(location):
    exporter, provider, log = InMemorySpanExporter(), TracerProvider(), io.StringIO()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    logging.getLogger("memvouch").addHandler(logging.StreamHandler(log))
    logging.getLogger("memvouch").setLevel(logging.DEBUG)
    with memvouch.open(location, config={"events": {"max_attempts": 1}}) as store:
        use(store, location)
        observed = {
            "spans": [json.loads(span.to_json()) for span in exporter.get_finished_spans()],
            "metrics": store.metrics(),
            "log": log.getvalue(),
            "events": [event.to_dict() for event in store.events()],
            "dead_letters": [letter.to_dict() for letter in store.outbox.dead_letters()],
        }
        for actor in (ACTOR, "intruder"):
            store.forget_actor(actor)
        store.spaces.delete(SPACE)
        store.flush()
        observed["after_erasure"] = repr([store.events(), store.outbox.dead_letters()])
    print(json.dumps(observed))


if __name__ == "__main__":
    main(sys.argv[1])
