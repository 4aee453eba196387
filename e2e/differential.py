"""`make differential`: random queries over random layouts, on 1 to 4 workers and in one process.

`python -m differential COUNT [FIRST]` runs the cases with those numbers. A case's number is its seed.
"""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random
from urllib.parse import quote

from adbc_driver_manager import Error
from pyarrow import ArrowException

from harness import local, random_tables
from harness.random_queries import Queries
from harness.sql import Client, Row, rows_of

CASES_PER_SERVER = 100
TABLES_PER_SERVER = 12
SETTINGS = {
    "execution.target_partitions": ["2", "3", "4"],
    "execution.batch_size": ["7", "8192"],
    "execution.parquet.pushdown_filters": ["false", "true"],
    "optimizer.hash_join_single_partition_threshold": ["0", "1048576"],
    "optimizer.hash_join_single_partition_threshold_rows": ["0", "131072"],
    "optimizer.prefer_existing_sort": ["false", "true"],
    "optimizer.prefer_hash_join": ["true", "true", "false"],
    "optimizer.repartition_file_min_size": ["1", "1", "1048576"],
}


@dataclass(frozen=True)
class Verdict:
    kind: str
    difference: str | None = None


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


def judge(client: Client, urls: list[str], tables: dict[str, int], number: int) -> Verdict:
    random = Random(number)
    sql, ordered = Queries(random, tables).query()
    settings = {f"datafusion.{key}": random.choice(values) for key, values in SETTINGS.items()}
    workers = random.randint(1, 4)
    alone = client.with_headers({f"x-qc-set-{key}": value for key, value in settings.items()})
    spread = alone.with_headers(
        {"x-qc-set-qc.distribution": "auto", "x-qc-set-qc.worker_urls": quote(",".join(urls[:workers]))}
    )
    expected, got = answer(alone, sql, ordered), answer(spread, sql, ordered)
    if expected != got:
        case = f"case {number}, {workers} workers, {settings}\n{sql}"
        return Verdict("different", f"{case}\none process: {str(expected)[:600]}\nworkers: {str(got)[:600]}")
    if isinstance(expected, str):
        return Verdict(f"the same error in both: {expected[:70]}")
    placement = spread.column(f"EXPLAIN {sql}")[0]
    if distributed := re.fullmatch(r"distributed: \d+ stages on (\d+) workers", placement):
        spread_out = "one worker" if distributed[1] == "1" else "several workers"
        return Verdict(f"distributed: {spread_out} of {'one' if workers == 1 else 'several'}")
    return Verdict(re.sub(r" \(.*", "", placement))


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
                session={"settings": {"distributed.file_scan_config_bytes_per_partition": 1}},
            )
            with local.serve(cluster) as client:
                yield from pool.map(partial(judge, client, urls, {table["name"]: n for table, n in tables}), numbers)


def main(count: int = 10_000, first: int = 0) -> bool:
    kinds: Counter[str] = Counter()
    for verdict in verdicts(range(first, first + count)):
        kinds[verdict.kind] += 1
        if verdict.difference:
            print(verdict.difference, end="\n\n", flush=True)
    for kind, cases in kinds.most_common():
        print(f"{cases:6} {cases / count:6.1%}  {kind}")
    return "different" in kinds


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
