"""The CPU time that a query costs on few worker processes and on many."""

from statistics import median

from harness import tpch

from .clusters import connected, over_files, watched
from .suites import Suite, check
from .timing import cpu_seconds, heading, row

NUMBERS = [5, 10]


def costs(suite: Suite, workers: int, rounds: int) -> list[float]:
    """The median of each query, and then their total."""
    answers, manifest = suite.answers(), over_files(suite.data, workers={"replicas": workers})
    # Without retries, a starved worker that is taken for dead ends the benchmark.
    with watched(manifest) as (client, processes), connected(client.with_settings({"qc.retries": 0})) as run:

        def cost(sql: str) -> float:
            before = cpu_seconds(processes)
            check(sql, run(sql), answers[sql])
            return cpu_seconds(processes) - before

        each = [median(cost(sql) for _ in range(rounds)) for sql in suite.queries]
    return [*each, sum(each)]


def measure(scale: float = 10, few: int = 2, many: int = 32, rounds: int = 3) -> None:
    suite = Suite(tpch.data(scale), [tpch.QUERIES[number - 1] for number in NUMBERS])
    print(heading(suite.data.name, f"{few} workers, CPU s", f"{many} workers, CPU s", "ratio"))
    for name, a, b in zip([*NUMBERS, "all"], costs(suite, few, rounds), costs(suite, many, rounds), strict=True):
        print(row(name, a, b, b / a), flush=True)
