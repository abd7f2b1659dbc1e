import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from memvouch import MemvouchError

CARD = "4111 1111 1111 1111"

_RACER = """
import sys, memvouch
with memvouch.open(sys.argv[1], embedder="none") as store:
    me = sys.argv[2]
    {prepare}
    print("ready", flush=True)
    input()
    try:
        {act}
        print("won")
    except memvouch.MemvouchError as error:
        print(error.code)
"""


@contextmanager
def fails_with(code, kind=MemvouchError):
    with pytest.raises(kind) as caught:
        yield
    assert caught.value.code == code


def race(location, count, prepare, act):
    """Has processes run `prepare`, and then `act` all at once. Returns "won" or an error's code for each."""
    command = [sys.executable, "-c", _RACER.format(prepare=prepare, act=act), location]
    with ExitStack() as stack:
        racers = [
            stack.enter_context(subprocess.Popen([*command, str(n)], stdin=-1, stdout=-1, text=True))
            for n in range(count)
        ]
        assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * count
        for racer in racers:
            print(file=racer.stdin, flush=True)
        return [racer.stdout.read().strip() for racer in racers]


def held_of(store, actor):
    """All that the store holds of an actor, as text."""
    return json.dumps(store.export_actor(actor).to_dict())


def payloads(store, topic):
    return [event.payload for event in store.events(topic=topic)]


def talk(agent, user, **reply):
    """Takes a turn, and returns the context that it saw."""
    with agent.turn(user=user, text="Hello again") as turn:
        seen = turn.context(max_tokens=2000).text
        turn.reply("Hello", **reply)
    return seen
