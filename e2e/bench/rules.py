"""What each of our optimizer's rules gives: on TPC-H, and on skewed data that breaks their assumptions."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import duckdb

from differential import RULES, without
from harness import local, tpch
from harness.sql import rows_of
from harness.system import CACHE

from .clusters import connected, over_files
from .timing import heading, row, taking_turns

STATEMENTS = [sql.strip() for sql in Path(__file__).with_name("shop.sql").read_text().split(";")[:-1]]


def shop_data() -> Path:
    directory = CACHE / "shop"
    if not directory.exists():
        partial = Path(tempfile.mkdtemp(dir=CACHE))
        with duckdb.connect() as database:
            database.execute(";".join(sql for sql in STATEMENTS if "CREATE" in sql))
            for (table,) in database.execute("SHOW TABLES").fetchall():
                (partial / table).mkdir()
                database.table(table).write_parquet(f"{partial}/{table}/0.parquet")
        partial.rename(directory)
    return directory


def compare(data: Path, queries: list[str], rounds: int) -> None:
    print(heading(data.name, "all rules, s", *(f"no {rule}" for rule in RULES), "no rule", "all to none"))
    with local.serve(over_files(data)) as client, ExitStack() as stack:
        clients = [client, *(without(client, rule) for rule in RULES), without(client, *RULES)]
        runners, times = [stack.enter_context(connected(one)) for one in clients], []
        for number, sql in enumerate(queries, 1):
            assert rows_of(runners[0](sql)) == rows_of(runners[-1](sql)), sql
            times.append(taking_turns(runners, sql, rounds))
            print(row(number, *times[-1], times[-1][0] / times[-1][-1]), flush=True)
    totals = [sum(column) for column in zip(*times, strict=True)]
    print(row("all", *totals, totals[0] / totals[-1]), flush=True)


def measure() -> None:
    compare(tpch.data(1), tpch.QUERIES, rounds=3)
    compare(shop_data(), [sql for sql in STATEMENTS if "CREATE" not in sql], rounds=3)
