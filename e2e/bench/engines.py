"""A suite on QueryCluster, one-process DataFusion and DuckDB, in turns and over the same files."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pyarrow
from datafusion import SessionContext

from harness import local
from harness.sql import Client, Row
from harness.system import CACHE

from . import chart
from .clusters import connected, over_files, watched
from .suites import Suite, check, of_tpch
from .timing import heading, milliseconds, row

OURS, DATAFUSION, DUCKDB = ENGINES = ["QueryCluster", "DataFusion", "DuckDB"]
RESULTS = CACHE / "bench"
WORKER_BYTES = 2 << 30
LONG_SECONDS = 0.1

Answers = dict[str, list[Row]]
# Seconds, by engine.
Times = dict[str, float]


def once_each(runners: dict[str, Callable[[str], pyarrow.Table]], sql: str, answers: Answers, turn: int) -> Times:
    """Going first costs a little, so that passes round."""
    names, times = list(runners), dict.fromkeys(runners, 0.0)
    for name in names[turn % len(names) :] + names[: turn % len(names)]:
        start = time.perf_counter()
        answer = runners[name](sql)
        times[name] = time.perf_counter() - start
        if name == OURS:
            check(sql, answer, answers[sql])
    return times


def medians(rounds: list[list[Times]]) -> list[Times]:
    return [{name: median(one[name] for one in query) for name in query[0]} for query in zip(*rounds, strict=True)]


def first(suite: Suite, answers: Answers, rounds: int) -> list[Times]:
    """Each run has new processes, or for DuckDB a new database. Only the kernel has seen the files before."""

    def fresh(sql: str, turn: int) -> Times:
        with local.serve(over_files(suite.data)) as client, connected(client) as ours, suite.duckdb() as duck:
            return once_each({OURS: ours, DUCKDB: lambda sql: duck.sql(sql).to_arrow_table()}, sql, answers, turn)

    return medians([[fresh(sql, turn) for sql in suite.queries] for turn in range(rounds)])


def warm(client: Client, suite: Suite, answers: Answers, rounds: int) -> list[Times]:
    """A round is the whole suite, so that all the other queries run between two runs of one."""
    one_process = SessionContext()
    for table in suite.tables():
        one_process.register_parquet(table.name, f"{table}/")
    with connected(client) as ours, suite.duckdb() as duck:
        runners: dict[str, Callable[[str], pyarrow.Table]] = {
            OURS: ours,
            DATAFUSION: lambda sql: one_process.sql(sql).to_arrow_table(),
            DUCKDB: lambda sql: duck.sql(sql).to_arrow_table(),
        }
        for sql in suite.queries:
            once_each({OURS: ours}, sql, answers, 0)
        return medians([[once_each(runners, sql, answers, turn) for sql in suite.queries] for turn in range(rounds)])


def columns(kind: str, queries: list[Times]) -> dict[str, list[object]]:
    """By heading, a cell for each query and one for their total."""
    rows = [*queries, {name: sum(times[name] for times in queries) for name in queries[0]}]
    cells: dict[str, list[object]] = {f"{kind}: {name}": [milliseconds(one[name]) for one in rows] for name in rows[0]}
    return cells | {f"{kind}: to {name}": [one[OURS] / one[name] for one in rows] for name in rows[0] if name != OURS}


def worst(kind: str, queries: list[Times]) -> str:
    ratios = [(one[OURS] / one[DUCKDB], number) for number, one in enumerate(queries, 1) if one[DUCKDB] > LONG_SECONDS]
    found = "{:.2f}× its time, in query {}".format(*max(ratios)) if ratios else "there are none"
    return f"- {kind}, the worst of the queries that take DuckDB over {milliseconds(LONG_SECONDS)}: {found}"


def publish(client: Client, suite: Suite, times: dict[str, list[Times]]) -> None:
    name = suite.data.name
    table: dict[str, list[object]] = {name: [*range(1, len(suite.queries) + 1), "all"]}
    for kind, queries in times.items():
        table |= columns(kind, queries)
    table["placement"] = [*(client.column(f"EXPLAIN {sql}")[0] for sql in suite.queries), ""]
    lines = [heading(*table), *map(row, *table.values()), "", *map(worst, times, times.values())]
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text("\n".join(lines) + "\n")
    chart.draw(RESULTS / f"{name}.svg", ENGINES, [[one[engine] for engine in ENGINES] for one in times["warm"]])
    print(*lines, f"\nThe table and a chart of the warm times are in {RESULTS}", sep="\n", flush=True)


def measure(suite: Suite, rounds: int) -> None:
    answers = suite.answers()
    times = {"first": first(suite, answers, rounds)}
    with local.serve(over_files(suite.data)) as client:
        publish(client, suite, times | {"warm": warm(client, suite, answers, rounds)})


def measure_running(client: Client, suite: Suite, rounds: int) -> None:
    """A cluster that we cannot restart has no first runs."""
    publish(client, suite, {"warm": warm(client, suite, suite.answers(), rounds)})


def within_memory(scale: float) -> None:
    suite = of_tpch(scale)
    answers = suite.answers()
    with watched(over_files(suite.data), arguments=(f"--memory-bytes={WORKER_BYTES}",)) as (client, [_, *workers]):
        took = sum(once_each({OURS: client.table}, sql, answers, 0)[OURS] for sql in suite.queries)
        statuses = "".join(Path(f"/proc/{worker}/status").read_text() for worker in workers)
    peaks = [int(kibibytes) >> 10 for kibibytes in re.findall(r"VmHWM:\s*(\d+)", statuses)]
    print(f"scale factor {scale}, workers of {WORKER_BYTES >> 20} MiB: {took:.0f} s, at most {peaks} MiB", flush=True)
