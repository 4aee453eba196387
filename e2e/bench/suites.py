"""Tables in Parquet files, queries over them, and DuckDB's answers."""

import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import duckdb
import pyarrow

from harness import tpch
from harness.sql import Row, rows_of
from harness.system import CACHE

FILES = 4


@dataclass(frozen=True)
class Suite:
    """`data` has a directory for each table."""

    data: Path
    queries: list[str]

    def duckdb(self) -> duckdb.DuckDBPyConnection:
        database = duckdb.connect()
        database.execute("SET enable_progress_bar = false")
        for table in self.tables():
            database.read_parquet(f"{table}/*.parquet").create_view(table.name)
        return database

    def tables(self) -> list[Path]:
        return [path for path in self.data.iterdir() if any(path.glob("*.parquet"))]

    def answers(self) -> dict[str, list[Row]]:
        with self.duckdb() as database:
            return {sql: database.execute(sql).fetchall() for sql in self.queries}


def check(sql: str, ours: pyarrow.Table, reference: list[Row]) -> None:
    for number, (a, b) in enumerate(zip_longest(rows_of(ours), reference, fillvalue=()), 1):
        if not tpch.same_answer([a], [b]):
            sys.exit(f"{sql}\nRow {number} is {a}, and DuckDB's is {b}")


def of_tpch(scale: float) -> Suite:
    return Suite(tpch.data(scale), tpch.QUERIES)


def of_script(name: str, scale: float = 1) -> Suite:
    """The script's CREATE statements, in DuckDB's SQL, make the tables. Its other statements are the queries."""
    statements = statements_of(name)
    definitions = [sql for sql in statements if sql.startswith("CREATE")]
    directory = CACHE / f"{name}-{scale}"
    if not directory.exists():
        partial = Path(tempfile.mkdtemp(dir=CACHE))
        generate(statements_of("macros") + definitions, scale, partial)
        partial.rename(directory)
    return Suite(directory, [sql for sql in statements if sql not in definitions])


def statements_of(name: str) -> list[str]:
    script = re.sub(r"(?m)^--.*\n", "", Path(__file__).with_name(f"{name}.sql").read_text())
    return [sql.strip() for sql in script.split(";\n")[:-1]]


def generate(definitions: list[str], scale: float, directory: Path) -> None:
    """A table becomes one file. A view becomes several, and takes the rows of each from `this_file`."""

    def connect(file: int) -> duckdb.DuckDBPyConnection:
        variables = {"scale": scale, "file": file, "files": FILES}
        settings = "".join(f"SET VARIABLE {name} = {value};" for name, value in variables.items())
        return database.cursor().execute(f"{settings} SET enable_progress_bar = false")

    def write(table: str, file: int) -> None:
        (directory / table).mkdir(exist_ok=True)
        connect(file).execute(f"COPY (FROM {table}) TO '{directory}/{table}/{file}.parquet' (COMPRESSION snappy)")

    # DuckDB computes the rows of one `range` on one thread, so the files are written side by side.
    with duckdb.connect() as database, ThreadPoolExecutor(FILES) as pool:
        connect(0).execute(";".join(definitions))
        tables = database.execute("SELECT table_name, table_type = 'VIEW' FROM information_schema.tables").fetchall()
        jobs = [pool.submit(write, name, file) for name, is_view in tables for file in range(FILES if is_view else 1)]
        for job in jobs:
            job.result()
