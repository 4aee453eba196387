"""TPC-H on QueryCluster, one-process DataFusion and DuckDB, in turns and over the same files."""

import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb
from datafusion import SessionContext

from harness import local, tpch
from harness.sql import Client, rows_of
from harness.system import CACHE, children

from . import chart
from .clusters import connected, over_files
from .timing import heading, row, seconds, taking_turns

ENGINES = ["QueryCluster", "DataFusion", "DuckDB"]
RESULTS = CACHE / "bench"
WORKER_BYTES = 2 << 30


def compare(client: Client, data: Path, rounds: int) -> None:
    one_process, duck = SessionContext(), duckdb.connect()
    duck.execute("SET enable_progress_bar = false")
    for table in tpch.TABLES:
        one_process.register_parquet(table, f"{data}/{table}/")
        duck.read_parquet(f"{data}/{table}/*.parquet").create_view(table)
    lines = [heading("query", *(f"{name}, s" for name in ENGINES), "to DataFusion", "to DuckDB", "placement")]
    print(lines[0])

    def add(name: object, took: list[float], placement: str) -> None:
        lines.append(row(name, *took, took[0] / took[1], took[0] / took[2], placement))
        print(lines[-1], flush=True)

    times = []
    with connected(client) as ours:
        runners: list[Callable[[str], object]] = [
            ours,
            lambda sql: one_process.sql(sql).collect(),
            lambda sql: duck.sql(sql).to_arrow_table(),
        ]
        for number, sql in enumerate(tpch.QUERIES, 1):
            if not tpch.same_answer(rows_of(ours(sql)), duck.execute(sql).fetchall()):
                sys.exit(f"query {number} does not give DuckDB's answer")
            times.append(taking_turns(runners, sql, rounds))
            add(number, times[-1], client.column(f"EXPLAIN {sql}")[0])
    add("all", [sum(column) for column in zip(*times, strict=True)], "")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{data.name}.md").write_text("\n".join(lines) + "\n")
    chart.draw(RESULTS / f"{data.name}.svg", ENGINES, times)
    print(f"\nThe table and a chart are in {RESULTS}")


def measure(scale: int, rounds: int) -> None:
    data = tpch.data(scale)
    with local.serve(over_files(data)) as client:
        compare(client, data, rounds)


def within_memory(scale: int) -> None:
    data = tpch.data(scale)
    answers = tpch.reference_answers(data)
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        manifest = local.write(Path(file.name), over_files(data))
        flags = ["--port=0", f"--token={local.TOKEN}", f"--memory-bytes={WORKER_BYTES}"]
        with local.process("local", *flags, manifest) as (process, url):

            def run_all() -> None:
                for sql, answer in zip(tpch.QUERIES, answers, strict=True):
                    assert tpch.same_answer(Client(url, local.TOKEN).rows(sql), answer), sql

            took = seconds(run_all)
            statuses = "".join(Path(f"/proc/{worker}/status").read_text() for worker in children(process))
    peaks = [int(kibibytes) >> 10 for kibibytes in re.findall(r"VmHWM:\s*(\d+)", statuses)]
    print(f"scale factor {scale}, workers of {WORKER_BYTES >> 20} MiB: {took:.0f} s, at most {peaks} MiB", flush=True)
