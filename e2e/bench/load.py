"""Many clients at once, on loopback."""

import random
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from pyarrow import flight, parquet

from harness.sql import Client, rows_of, statement

from .clusters import TENANT, watched, with_tenants
from .timing import heading, row

CLIENTS, USERS, SLOW_READERS = 200, 10, 20
SECONDS = 30
TABLES, FILES_A_TABLE, ROWS_A_FILE = 20, 10, 1000
PAUSE_AFTER_REFUSAL = 0.25
FLOOD = "SELECT value FROM generate_series(1, 1000000000000)"


@dataclass
class Tally:
    answers: list[float] = field(default_factory=list)
    refusals: int = 0


@contextmanager
def cluster(tables: int, files: int, queue: int) -> Iterator[tuple[list[Client], list[int]]]:
    """Each user's client, and the ids of the processes. User n owns the rows whose id ends in n."""
    with tempfile.TemporaryDirectory() as name:
        root, ids = Path(name), range(ROWS_A_FILE)
        for table in range(tables):
            (root / str(table)).mkdir()
            rows = pa.table({"tenant": [f"u{n % USERS}" for n in ids], "amount": [n + table for n in ids]})
            parquet.write_table(rows, root / "rows")
            for file in range(files):
                (root / f"{table}/{file}.parquet").write_bytes((root / "rows").read_bytes())
        own, names = f"tenant = {TENANT}", [f"u{n}" for n in range(USERS)]
        declared = [{"name": f"t{n}", "location": f"{root.as_uri()}/{n}/", "rowFilter": own} for n in range(tables)]
        manifests = with_tenants(root, names, tables=declared, limits={"maxQueuedQueries": queue})
        with watched(*manifests) as (admin, processes):
            yield [admin.with_token(name).distributed() for name in names], processes


def fetch(connection: flight.FlightClient, client: Client, sql: str) -> flight.FlightStreamReader:
    options = client.call_options()
    return connection.do_get(connection.get_flight_info(statement(sql), options).endpoints[0].ticket, options)


def connect(client: Client) -> flight.FlightClient:
    return flight.connect(client.url, generic_options=[("grpc.use_local_subchannel_pool", 1)])


def ask_until(end: float, number: int, clients: list[Client], tables: int, files: int) -> Tally:
    tally, choice, tenant = Tally(), random.Random(number), number % USERS
    with connect(clients[tenant]) as connection:
        while (start := time.monotonic()) < end:
            table = choice.randrange(tables)
            try:
                answer = fetch(connection, clients[tenant], f"SELECT sum(amount) FROM t{table}").read_all()
            except pa.ArrowInvalid as error:
                assert "the queue is full" in str(error), error
                tally.refusals += 1
                time.sleep(PAUSE_AFTER_REFUSAL)
            else:
                assert rows_of(answer) == [(files * sum(n + table for n in range(tenant, ROWS_A_FILE, USERS)),)]
                tally.answers.append(time.monotonic() - start)
    return tally


def resident_mebibytes(processes: list[int]) -> int:
    statuses = "".join(Path(f"/proc/{process}/status").read_text() for process in processes)
    return sum(map(int, re.findall(r"VmRSS:\s*(\d+)", statuses))) >> 10


def round_of(what: str, tables: int, files: int, queue: int = 200, slow_readers: int = 0) -> None:
    with cluster(tables, files, queue) as (clients, processes), ExitStack() as stack:
        for number in range(slow_readers):
            client = clients[number % USERS]
            reader = fetch(stack.enter_context(connect(client)), client, FLOOD)
            stack.callback(reader.cancel)
        pool, start = stack.enter_context(ThreadPoolExecutor(CLIENTS)), time.monotonic()
        running = [pool.submit(ask_until, start + SECONDS, n, clients, tables, files) for n in range(CLIENTS)]
        memory = []
        for _ in range(3):
            samples = []
            for _ in range(SECONDS // 3):
                time.sleep(1)
                samples.append(resident_mebibytes(processes))
            memory.append(str(max(samples)))
        tallies = [one.result() for one in running]
        answers, took = [seconds for tally in tallies for seconds in tally.answers], time.monotonic() - start
        cut = statistics.quantiles(answers, n=100)
        refusals = sum(tally.refusals for tally in tallies)
        print(row(what, round(len(answers) / took), refusals, cut[49], cut[98], ", ".join(memory)), flush=True)


def measure() -> None:
    print(heading("load", "answers a second", "refusals", "median, s", "99%, s", "peak MiB in each third"))
    round_of("usual", TABLES, FILES_A_TABLE)
    round_of("a queue of 50", TABLES, FILES_A_TABLE, queue=50)
    round_of(f"{SLOW_READERS} more who never read", TABLES, FILES_A_TABLE, slow_readers=SLOW_READERS)
    round_of("10× the tables", TABLES * 10, FILES_A_TABLE)
    round_of("10× the tables, each with 10× the files", TABLES * 10, FILES_A_TABLE * 10)
