"""What a remote recall adds, whether loaded servers lose or refuse anything, and how fast they are. All on loopback.

    python -m benchmarks.http_api latency [--memories 1000] [--embedder none]
    python -m benchmarks.http_api load [--clients 32] [--seconds 60]
    python -m benchmarks.http_api load --servers 2 --tenants 100 --location postgresql://...
    python -m benchmarks.http_api compare --release ../release [--clients 32] [--seconds 60]

The servers are real processes with default settings. A PostgreSQL location needs MEMVOUCH_KEY_FILE, and is left
holding the tenants that the run wrote. The exit status is 1 if a request failed or a write was lost.
"""

import argparse
import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from urllib.parse import urlsplit

import memvouch
from benchmarks.timing import seconds, summary, verdict

PEOPLE = ("Robin", "Kim", "the landlord", "my sister", "the dentist", "our neighbour", "the coach", "Grandpa")
DEEDS = ("booked", "cancelled", "paid for", "asked about", "postponed", "recommended", "forgot", "repaired")
THINGS = ("the flight", "piano lessons", "the boiler", "a tent", "the reunion", "her bicycle", "dinner", "the visa")
ROUNDS, CALLS_PER_ROUND = 20, 25
WRITE_SHARE = 0.3
TURNS = 10


def sentence(chance):
    return " ".join(map(chance.choice, (PEOPLE, DEEDS, THINGS))) + f" on day {chance.randrange(10**6)}"


def question(chance):
    return f"Who {chance.choice(DEEDS)} {chance.choice(THINGS)}?"


@contextmanager
def server(location, embedder, environment=None):
    """Gives its address."""
    command = [sys.executable, "-m", "memvouch", "serve", "--store", location, "--embedder", embedder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--port", "0", "--json"], env=environment, **pipes) as process:
        try:
            yield urlsplit(json.loads(process.stdout.readline())["url"]).netloc
        finally:
            process.terminate()


def post(connection, secret, path, **arguments):
    connection.request("POST", path, json.dumps(arguments).encode(), {"Authorization": f"Bearer {secret}"})
    response = connection.getresponse()
    answer = json.loads(response.read())
    if response.status != 200:
        raise HTTPException(f"{response.status} {answer['code']}")
    return answer


def latency(location, arguments):
    """The same questions to the same store, in alternation, through a local handle and through the remote client."""
    chance, local_times, remote_times = random.Random(0), [], []
    with memvouch.open(location, embedder=arguments.embedder) as store:
        local, secret = store.actor("ana"), store.tokens.create("ana").secret
        local.remember_many({"text": sentence(chance), "dedupe": False} for _ in range(arguments.memories))
        with server(location, arguments.embedder) as at, memvouch.open(f"http://{at}", token=secret) as served:
            remote = served.actor("ana")
            assert len(remote.recall("the flight")) == len(local.recall("the flight")) == 10
            for _ in range(ROUNDS):
                questions = [f"{question(chance)} {chance.randrange(10**6)}" for _ in range(CALLS_PER_ROUND)]
                local_times += [seconds(local.recall, each) for each in questions]
                remote_times += [seconds(remote.recall, each) for each in questions]
    print(f"Recall of 10 among {arguments.memories:,}: local {summary(local_times)}, remote {summary(remote_times)}")
    print(f"Added, in ms: {verdict((median(remote_times) - median(local_times)) * 1000, at_most=2)}")
    return True


@dataclass
class Tally:
    times: defaultdict = field(default_factory=lambda: defaultdict(list))
    errors: Counter = field(default_factory=Counter)
    written: list = field(default_factory=list)  # The tenant, the memory's id and its text.


def client(number, addresses, tokens, deadline):
    """Sends each request, with no pause, to any server as any tenant."""
    chance, tally = random.Random(number), Tally()
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(HTTPConnection(address, timeout=120))) for address in addresses]
        while (started := time.perf_counter()) < deadline:
            connection, token = chance.choice(connections), chance.choice(tokens)
            kind = "write" if chance.random() < WRITE_SHARE else "recall"
            try:
                if kind == "write":
                    saved = post(
                        connection, token.secret, "/v1/memories", text=(text := sentence(chance)), dedupe=False
                    )
                    tally.written.append((token.tenant, saved["memory_id"], text))
                else:
                    post(connection, token.secret, "/v1/recall", query=question(chance))
            except (HTTPException, OSError, ValueError) as error:
                tally.errors[repr(error)] += 1
                connection.close()
            else:
                tally.times[kind].append(time.perf_counter() - started)
    return tally


def load(location, arguments):
    def open_tenant(name):
        return memvouch.open(location, tenant=name, embedder=arguments.embedder)

    run, tokens = secrets.token_hex(4), []
    for number in range(arguments.tenants):
        with open_tenant(f"{run}-{number}") as store:
            tokens.append(store.tokens.create("ana"))
    with ExitStack() as stack, ThreadPoolExecutor(arguments.clients) as pool:
        addresses = [stack.enter_context(server(location, arguments.embedder)) for _ in range(arguments.servers)]
        deadline = time.perf_counter() + arguments.seconds
        tallies = list(pool.map(lambda number: client(number, addresses, tokens, deadline), range(arguments.clients)))

    stored, damaged = set(), 0
    for token in tokens:
        with open_tenant(token.tenant) as store:
            stored |= {(token.tenant, memory.memory_id, memory.text) for memory in store.actor("ana").memories()}
            damaged += not store.verify().ok
    written = {write for tally in tallies for write in tally.written}
    errors = sum((tally.errors for tally in tallies), Counter())
    print(f"{arguments.clients} clients, {arguments.servers} servers, {len(tokens)} tenants, {arguments.seconds:g} s")
    for kind in ("write", "recall"):
        times = [each for tally in tallies for each in tally.times[kind]]
        print(f"  {kind}: {len(times):,} at {len(times) / arguments.seconds:,.0f} a second, {summary(times)}")
    failures = {
        "errors": errors.total(),
        "acknowledged writes missing": len(written - stored),
        "writes that were not acknowledged": len(stored - written),
        "tenants that fail verify": damaged,
    }
    for name, count in failures.items():
        print(f"  {name}: {verdict(count, at_most=0)}")
    for error, count in errors.items():
        print(f"  {count} times {error}")
    return not any(failures.values())


def compare(location, arguments):
    """The same load on the servers of two checkouts, each with a new store, in turns of a few seconds."""
    checkouts = {"release": arguments.release, "this checkout": Path(__file__).parents[1]}
    served, errors, targets = Counter(), Counter(), {}
    with ExitStack() as stack, ThreadPoolExecutor(arguments.clients) as pool:
        for name, checkout in checkouts.items():
            environment, folder = {**os.environ, "PYTHONPATH": str(checkout / "src")}, str(Path(location, name))
            create = [
                sys.executable,
                "-m",
                "memvouch",
                "token",
                "create",
                "--actor",
                "ana",
                "--store",
                folder,
                "--json",
            ]
            token = SimpleNamespace(**json.loads(subprocess.check_output(create, env=environment)))
            targets[name] = [stack.enter_context(server(folder, arguments.embedder, environment))], [token]
        elapsed = Counter()
        for turn in range(1 + TURNS):
            for name, target in targets.items():
                started = time.perf_counter()
                run = partial(
                    client, addresses=target[0], tokens=target[1], deadline=started + arguments.seconds / TURNS
                )
                tallies = list(pool.map(run, range(turn * arguments.clients, (turn + 1) * arguments.clients)))
                errors += sum((tally.errors for tally in tallies), Counter())
                if turn:  # The first loads the model.
                    served[name] += sum(len(times) for tally in tallies for times in tally.times.values())
                    elapsed[name] += time.perf_counter() - started
    rates = {name: served[name] / elapsed[name] for name in checkouts}
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} requests a second from {arguments.clients} clients")
    print(f"Ratio: {verdict(rates['this checkout'] / rates['release'], at_least=1.5)}; errors: {dict(errors) or 0}")
    return not errors


def main():
    modes = {"latency": latency, "load": load, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--release", type=Path, help="The checkout to compare with.")
    parser.add_argument("--location", help="By default, a temporary folder.")
    parser.add_argument("--embedder", default="default")
    for name, default in {"memories": 1000, "clients": 32, "seconds": 60, "servers": 1, "tenants": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if modes[arguments.mode](arguments.location or folder, arguments) else 1)


if __name__ == "__main__":
    main()
