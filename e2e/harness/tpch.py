"""TPC-H: its data, its 22 queries, and DuckDB's answers to them."""

import fcntl
import math
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb

from .local import Manifest
from .sql import Row
from .system import CACHE, run

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
QUERIES = [sql.strip() for sql in Path(__file__).with_name("tpch.sql").read_text().split(";")[:-1]]


def generate(scale: float, directory: Path) -> None:
    """A directory of Parquet files for each table."""
    run("tpchgen-cli", "parquet", f"--scale-factor={scale}", "--parts=4", f"--output-dir={directory}")
    directory.chmod(0o755)


def data(scale: float) -> Path:
    directory = CACHE / f"tpch-{scale}"
    with (CACHE / "tpch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            partial = Path(tempfile.mkdtemp(dir=CACHE))
            generate(scale, partial)
            partial.rename(directory)
    return directory


def tables(root: str) -> list[Manifest]:
    return [{"name": name, "location": f"{root}/{name}/", "format": "parquet"} for name in TABLES]


def reference_answers(directory: Path) -> list[list[Row]]:
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        for name in TABLES:
            database.read_parquet(f"{directory}/{name}/*.parquet").create_view(name)
        return [database.execute(sql).fetchall() for sql in QUERIES]


def same_answer(ours: list[Row], reference: list[Row]) -> bool:
    """DuckDB divides decimals as floats, where DataFusion keeps six decimal places."""

    def same(a: object, b: object) -> bool:
        if isinstance(a, Decimal | float) and isinstance(b, float):
            return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-6)
        return a == b

    pairs = zip(ours, reference, strict=False)
    return len(ours) == len(reference) and all(len(a) == len(b) and all(map(same, a, b)) for a, b in pairs)
