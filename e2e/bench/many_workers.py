"""The CPU time that a query costs on few worker processes and on many."""

from statistics import median

from harness import tpch

from .clusters import connected, over_files, watched
from .suites import Suite, check
from .timing import cpu_seconds, heading, row

NUMBERS = [5, 10]
ONE_STAGE = "SELECT sum(l_linenumber) FROM lineitem"
TWO_STAGES = "SELECT l_linenumber, count(*) FROM lineitem GROUP BY 1"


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


def overheads(workers: int, runs: int) -> list[tuple[float, float]]:
    """The CPU seconds of the coordinator and of all workers, for a tiny query without a shuffle and one with."""
    manifest = over_files(tpch.data(0.02), workers={"replicas": workers})
    with watched(manifest) as (client, [coordinator, *others]), connected(client.distributed()) as run:

        def cost(sql: str) -> tuple[float, float]:
            run(sql)
            before = cpu_seconds([coordinator]), cpu_seconds(others)
            for _ in range(runs):
                run(sql)
            return (cpu_seconds([coordinator]) - before[0]) / runs, (cpu_seconds(others) - before[1]) / runs

        return [cost(ONE_STAGE), cost(TWO_STAGES)]


def unit_costs(few: int, many: int, runs: int = 30) -> None:
    """With n workers, the first query has n tasks. The second has 2n, and n * n streams between them."""
    (small, small_shuffle), (large, large_shuffle) = overheads(few, runs), overheads(many, runs)
    print(heading("one more", "coordinator, CPU ms", "workers, CPU ms"))
    task = [(large[side] - small[side]) / (many - few) for side in (0, 1)]
    beside_tasks = [large_shuffle[side] - small_shuffle[side] - 2 * (many - few) * task[side] for side in (0, 1)]
    stream = [rest / (many**2 - few**2) for rest in beside_tasks]
    plan = [small[side] - few * task[side] for side in (0, 1)]
    for name, sides in {"plan": plan, "task": task, "stream": stream}.items():
        print(row(name, *(1000 * side for side in sides)), flush=True)


def measure(scale: float = 10, few: int = 2, many: int = 32, rounds: int = 3) -> None:
    suite = Suite(tpch.data(scale), [tpch.QUERIES[number - 1] for number in NUMBERS])
    print(heading(suite.data.name, f"{few} workers, CPU s", f"{many} workers, CPU s", "ratio"))
    for name, a, b in zip([*NUMBERS, "all"], costs(suite, few, rounds), costs(suite, many, rounds), strict=True):
        print(row(name, a, b, b / a), flush=True)
    unit_costs(few, many)
