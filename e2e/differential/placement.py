"""Queries over files of every format give on 1 to 4 workers what they give in one process.

The one process has DataFusion's optimizer alone, and the workers have our rules too.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random
from urllib.parse import quote

from adbc_driver_manager import Error
from pyarrow import ArrowException

from harness import local, random_tables
from harness.local import Manifest
from harness.random_queries import Queries
from harness.sql import Client, Row, rows_of

from .switches import AS_IF_LARGE, RULES, drawn, without
from .verdict import Verdict

CASES_PER_SERVER = 100
TABLES_PER_SERVER = 12
# The reference does without them, since DataFusion itself misplaces some.
RUNTIME_FILTERS = "datafusion.optimizer.enable_dynamic_filter_pushdown"


def has_many_joins(number: int) -> bool:
    return number % 5 == 2


def has_repeated_aggregate(number: int) -> bool:
    return number % 10 == 4


def cause_of(message: str) -> str:
    """Without the worker's name, and the client's own words."""
    return re.sub(
        r"on worker [\d.:]+: |^.*?\[FlightSQL\] | \((Unknown|Internal|InvalidArgument);.*", "", message, flags=re.S
    )


def answer(client: Client, sql: str, ordered: bool) -> list[Row] | str:
    try:
        with client.stream(sql) as reader:
            rows = rows_of(reader.read_all())
    except (Error, ArrowException, OSError) as error:
        return cause_of(str(error))
    return rows if ordered else sorted(rows, key=repr)


def judge(client: Client, urls: list[str], tables: list[tuple[Manifest, int]], number: int) -> Verdict:
    random = Random(number)
    # The rules need statistics, which only Parquet has.
    is_for_rules = has_many_joins(number) or has_repeated_aggregate(number)
    usable = [(table, rows) for table, rows in tables if table["format"] == "parquet" or not is_for_rules]
    queries = Queries(random, {table["name"]: rows for table, rows in usable})
    for_rules = queries.many_joins if has_many_joins(number) else queries.repeated_aggregate
    sql, ordered = for_rules() if is_for_rules else queries.query()
    settings = drawn(random)
    workers = random.randint(1, 4)
    alone = client.with_settings(settings)
    spread = alone.with_headers(
        {"x-qc-set-qc.distribution": "auto", "x-qc-set-qc.worker_urls": quote(",".join(urls[:workers]))}
    )
    plain = without(alone, *RULES, "cache_columns").with_settings({RUNTIME_FILTERS: "false"})
    expected, got = answer(plain, sql, ordered), answer(spread, sql, ordered)
    if expected != got:
        case = f"placement {number}: {workers} workers, {settings}\n{sql}"
        return Verdict("different", f"{case}\none process: {str(expected)[:600]}\nworkers: {str(got)[:600]}")
    if isinstance(expected, str):
        return Verdict(f"the same error in both: {expected[:70]}")
    placement, *plan = spread.column(f"EXPLAIN {sql}")
    rules = [rule for rule in RULES if without(spread, rule).column(f"EXPLAIN {sql}")[1:] != plan]
    if spread.with_settings({"qc.rows_per_broadcast_row": 0}).column(f"EXPLAIN {sql}")[1:] != plan:
        rules.append("rows_per_broadcast_row")
    notes = tuple(f"planned differently by qc.{rule}" for rule in rules)
    if distributed := re.fullmatch(r"distributed: \d+ stages on (\d+) workers", placement):
        spread_out = "one worker" if distributed[1] == "1" else "several workers"
        return Verdict(f"distributed: {spread_out} of {'one' if workers == 1 else 'several'}", notes=notes)
    return Verdict(re.sub(r" \(.*", "", placement), notes=notes)


def verdicts(cases: Iterable[int]) -> Iterator[Verdict]:
    with ExitStack() as stack:
        urls = [stack.enter_context(local.process("worker", "--port=0"))[1] for _ in range(4)]
        pool = stack.enter_context(ThreadPoolExecutor(2))
        for layout, numbers in groupby(cases, lambda number: number // CASES_PER_SERVER):
            random, folder = Random(f"layout {layout}"), Path(stack.enter_context(tempfile.TemporaryDirectory()))
            tables = [random_tables.write(random, f"t{n}", folder / f"t{n}") for n in range(TABLES_PER_SERVER)]
            cluster = local.resource(
                "QueryCluster",
                "random",
                storage=[{"name": "here", "url": folder.as_uri()}],
                tables=[table for table, _ in tables],
                session={"settings": AS_IF_LARGE},
            )
            with local.serve(cluster) as client:
                yield from pool.map(partial(judge, client, urls, tables), numbers)
