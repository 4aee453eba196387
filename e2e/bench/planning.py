"""How the time of a query over 25 rows grows with its text."""

from collections.abc import Callable
from functools import partial

from harness import greedy, local, tpch

from .clusters import connected, over_files
from .timing import heading, row, taking_turns

COUNT = "SELECT count(*) FROM nation WHERE "
SHAPES: dict[str, Callable[[int], str]] = {
    "Columns": lambda n: f"SELECT {', '.join(f'n_nationkey + {i} AS c{i}' for i in range(n))} FROM nation",
    "Aggregates": lambda n: f"SELECT {', '.join(f'sum(n_nationkey + {i}) AS c{i}' for i in range(n))} FROM nation",
    "`OR` of equalities": lambda n: COUNT + " OR ".join(f"n_nationkey = {i}" for i in range(n)),
    "`OR` of pairs": lambda n: COUNT + " OR ".join(f"(n_nationkey = {i} AND n_regionkey = 1)" for i in range(n)),
    "`OR` of patterns": lambda n: COUNT + " OR ".join(f"n_name LIKE '%{i}%'" for i in range(n)),
    "Tens of items of `IN`": lambda n: f"{COUNT} n_nationkey IN ({', '.join(map(str, range(n * 10)))})",
    "Tenths of a chained CTE": lambda n: f"{greedy.chained(n // 10, greedy.CASE)} SELECT * FROM last WHERE a > 3",
}


def measure() -> None:
    print(heading("Shape", "100", "1,000", "Ratio"))
    with local.serve(over_files(tpch.data(0.02))) as client, connected(client) as run:
        for name, shape in SHAPES.items():
            few, many = taking_turns([partial(lambda sql, _: run(sql), shape(count)) for count in [100, 1000]], "")
            print(row(name, f"{few * 1000:.0f} ms", f"{many * 1000:.0f} ms", many / few), flush=True)
