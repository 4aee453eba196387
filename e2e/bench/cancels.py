"""How soon the processes are idle again once a greedy query has been cancelled."""

import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyarrow import ArrowException, flight

from harness import greedy, local, tpch, workers
from harness.sql import Client, statement
from harness.system import until
from harness.workers import Worker

from .clusters import over_files
from .planning import SHAPES
from .timing import cpu_seconds, heading, report, row

LIMIT = f"--memory-bytes={512 << 20}"
GENERATED = 60
PATIENCE_SECONDS = 1.0
QUIET_SECONDS = 0.2


@contextmanager
def processes(data: Path) -> Iterator[tuple[Client, list[Worker], list[int]]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        manifest = over_files(data)
        del manifest["spec"]["workers"]
        arguments = ["local", "--port=0", f"--token={local.TOKEN}", LIMIT]
        coordinator, url = stack.enter_context(local.process(*arguments, local.write(folder / "c.yaml", manifest)))
        pair = [stack.enter_context(workers.start(folder / name, LIMIT)) for name in "ab"]
        yield workers.on(Client(url, local.TOKEN), pair), pair, [coordinator.pid, *(one.process.pid for one in pair)]


def outlasts_its_client(client: Client, sql: str) -> bool:
    """At its deadline, gRPC cancels the call."""
    try:
        with flight.connect(client.url) as connection:
            [endpoint] = connection.get_flight_info(statement(sql), client.call_options(PATIENCE_SECONDS)).endpoints
            for _ in connection.do_get(endpoint.ticket, client.call_options(PATIENCE_SECONDS)):
                pass
    except ArrowException as error:
        return isinstance(error, flight.FlightTimedOutError | flight.FlightCancelledError)
    return False


def seconds_to_idle(pair: list[Worker], pids: list[int]) -> float:
    """Until no process computes, and no worker has a task, reserved memory or a spill file."""
    cancelled = time.monotonic()

    def idle_since() -> float | None:
        since, before, has_let_go = time.monotonic(), cpu_seconds(pids), all(worker.is_idle() for worker in pair)
        time.sleep(QUIET_SECONDS)
        return since if has_let_go and cpu_seconds(pids) - before <= QUIET_SECONDS / 8 else None

    return until("the processes to be idle", idle_since, timeout=600, pause=0) - cancelled


def measure() -> None:
    rng = random.Random(0)
    queries = greedy.KNOWN | {f"{name}, 5,000": shape(5000) for name, shape in SHAPES.items()}
    queries |= {sql: sql for sql in [greedy.query(rng) for _ in range(GENERATED)]}
    samples = {}
    with processes(tpch.data(1)) as (client, pair, pids):
        for name, sql in queries.items():
            was_cancelled, took = outlasts_its_client(client, sql), seconds_to_idle(pair, pids)
            if was_cancelled:
                samples[name] = took
    print(heading("The slowest to end", "Seconds"))
    for name in sorted(samples, key=samples.__getitem__, reverse=True)[:8]:
        print(row(name[:200], samples[name]))
    report("a cancel, to idle processes", [*samples.values()], "s")
