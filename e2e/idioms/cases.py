"""The cases, and how DuckDB and our workers answer one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa
import yaml
from pyarrow import flight

from differential.answers import Answer, Failure, Moment, Span, number, same, span
from differential.engines import Ours
from harness import local
from harness.sql import Row

from . import tables


@dataclass(frozen=True)
class Case:
    sql: str
    engine: str
    # The same question for DuckDB, where it cannot run `sql` with the meaning that `engine` gives it.
    duckdb: str | None = None
    ordered: bool = False
    extension: str | None = None
    # Part of our message, where we knowingly refuse the query.
    refusal: str | None = None
    # Why our answer differs, as the table of differences in docs/sql.md has it.
    differs: str | None = None

    def agrees(self, expected: list[Row], found: list[Row]) -> bool:
        return same(expected, found, self.ordered)


def load() -> list[Case]:
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return [Case(**{"engine": file.stem} | case) for file in files for case in yaml.safe_load(file.read_text())]


def _plain(value: Any, nested: bool = True) -> Any:
    """A value without its exact type. `same` allows for rounding only in a row's own floats, so round the others."""
    match value:
        case dict():
            return tuple(map(_plain, value.values()))
        case pa.MonthDayNano():
            return span(value.months, value.days, value.nanoseconds // 1000)
        case [tuple(), *_] if not isinstance(value[0], pa.MonthDayNano):
            # A map's entries have no order.
            return tuple(sorted(map(_plain, value), key=lambda entry: str(entry[0])))
        case list() | tuple():
            return tuple(map(_plain, value))
        case datetime():
            instant = value if value.tzinfo else value.replace(tzinfo=UTC)
            return Moment((instant - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1))
        case date():
            return _plain(datetime.combine(value, time()))
        case timedelta():
            return Span(value // timedelta(microseconds=1))
        case float() | Decimal():
            return number(float(f"{value:.12g}" if nested else value))
    return value


def _rows(rows: list[Row]) -> list[Row]:
    return [tuple(_plain(value, nested=False) for value in row) for row in rows]


@dataclass(frozen=True)
class Engines:
    _duckdb: duckdb.DuckDBPyConnection
    ours: Ours

    def expected(self, case: Case) -> list[Row]:
        table = self._duckdb.sql(case.duckdb or case.sql).to_arrow_table()
        return _rows(list(zip(*(column.to_pylist() for column in table.columns), strict=True)))

    def found(self, case: Case) -> Answer:
        """From the workers, unless the query can only run on the coordinator."""
        headers = {"x-qc-extensions": case.extension} if case.extension else {}
        answer, _ = replace(self.ours, client=self.ours.client.with_headers(headers)).on_workers(case.sql)
        return answer if isinstance(answer, Failure) else _rows(answer)


def duckdb_over(root: Path) -> duckdb.DuckDBPyConnection:
    duck = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    duck.execute("SET TimeZone = 'UTC'")
    for name in tables.TABLES:
        duck.execute(f"CREATE TABLE {name} AS FROM '{root / name}/*.parquet'")
    return duck


@contextmanager
def engines() -> Iterator[Engines]:
    with TemporaryDirectory() as directory:
        root = Path(directory)
        tables.write(root)
        cluster = local.resource(
            "QueryCluster",
            "idioms",
            workers={"replicas": 2},
            storage=[{"name": "lake", "url": root.as_uri()}],
            tables=[{"name": name, "location": f"{root.as_uri()}/{name}/"} for name in tables.TABLES],
        )
        with duckdb_over(root) as duck, local.serve(cluster) as client, flight.connect(client.url) as connection:
            yield Engines(duck, Ours(client, connection))
