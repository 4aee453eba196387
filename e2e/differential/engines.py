"""The three engines, each on a connection that lasts."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import duckdb
import psycopg
import pyarrow as pa
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format
from pyarrow import flight

from harness.sql import Client, statement

from .answers import DAY, Answer, Failure, Moment, from_arrow, number, span
from .generator.tables import Table

# Faults of the engine's own, as opposed to refusals that tell the user what to change.
INTERNAL = re.compile(r"[Ii]nternal error|panic|SanityCheckPlan|Assertion failed|[Ii]nvariant")
CANNOT_DISTRIBUTE = "qc.distribution"
# PostgreSQL counts from the year 2000.
EPOCH = 10_957 * DAY


@dataclass(frozen=True)
class Ours:
    client: Client
    connection: flight.FlightClient

    def having(self, settings: dict[str, str]) -> "Ours":
        headers = {f"x-qc-set-{key}": quote(value) for key, value in settings.items()}
        return replace(self, client=self.client.with_headers(headers))

    def answer(self, sql: str) -> Answer:
        options = self.client.call_options(timeout=60)
        try:
            [endpoint] = self.connection.get_flight_info(statement(sql), options).endpoints
            return from_arrow(self.connection.do_get(endpoint.ticket, options).read_all())
        except (pa.ArrowException, OSError) as error:
            message = re.sub(
                r"^.*?with message: |\. (gRPC client debug context|Detail): .*", "", str(error), flags=re.S
            )
            silent = isinstance(error, flight.FlightTimedOutError | flight.FlightUnavailableError)
            return Failure("internal" if silent or INTERNAL.search(message) else "refusal", message)

    def on_workers(self, sql: str) -> tuple[Answer, str]:
        """The answer, from workers if they can give it, and where it ran."""
        answer = self.having({"qc.distribution": "always"}).answer(sql)
        if isinstance(answer, Failure) and CANNOT_DISTRIBUTE in answer.message:
            return self.having({"qc.distribution": "off"}).answer(sql), "on the coordinator"
        return answer, "on workers"


class _Temporal(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> int:
        if len(data) == 16:
            microseconds, days, months = struct.unpack("!qii", data)
            return span(months, days, microseconds)
        return Moment(int.from_bytes(data, signed=True) * (DAY if len(data) == 4 else 1) + EPOCH)


@dataclass
class Oracles:
    _postgres: psycopg.Connection[Any]
    _tables: list[Table]
    _duckdb: duckdb.DuckDBPyConnection
    _zone: str = ""

    def _move_to(self, zone: str) -> None:
        if zone != self._zone:
            self._postgres.execute(f"SET TimeZone = '{zone}'")
            self._duckdb.execute(f"SET TimeZone = '{zone}'")
            self._zone = zone

    def postgres(self, sql: str, zone: str) -> Answer:
        self._move_to(zone)
        try:
            rows = self._postgres.execute(sql, binary=True).fetchall()
        except (psycopg.DataError, psycopg.errors.CardinalityViolation) as error:
            return Failure("constant" if self._fails_in_planning(sql) else "data", str(error))
        except psycopg.Error as error:
            if self._postgres.broken:
                raise
            return Failure("refusal", error.diag.message_primary or str(error))
        return [tuple(map(_plain, row)) for row in rows]

    def _fails_in_planning(self, sql: str) -> bool:
        try:
            self._postgres.execute(f"EXPLAIN {sql}")
        except psycopg.DataError:
            return True
        return False

    def duckdb(self, sql: str, zone: str) -> Answer:
        self._move_to(zone)
        try:
            return from_arrow(self._duckdb.sql(sql).to_arrow_table())
        except (duckdb.Error, OSError) as error:
            # After a fault of its own, DuckDB refuses every statement.
            if isinstance(error, duckdb.InternalException | duckdb.FatalException) or "INTERNAL" in str(error):
                self._duckdb.close()
                self._duckdb, self._zone = _duckdb_with(self._tables), ""
            return Failure("refusal", str(error))


def _plain(value: Any) -> Any:
    inexact = isinstance(value, float) or (isinstance(value, Decimal) and not value.is_finite())
    return number(float(value)) if inexact else value


def _duckdb_with(tables: list[Table]) -> duckdb.DuckDBPyConnection:
    like_postgres: dict[str, Any] = {
        "integer_division": True,
        "default_null_order": "nulls_last_on_asc_first_on_desc",
        "threads": 1,
        "autoinstall_known_extensions": False,
    }
    duck = duckdb.connect(config=like_postgres)
    for table in tables:
        duck.execute(table.definition())
    return duck


@contextmanager
def oracles(postgres_address: str, tables: list[Table]) -> Iterator[Oracles]:
    with psycopg.connect(postgres_address, autocommit=True, prepare_threshold=None) as postgres:
        for type in ["date", "timestamp", "timestamptz", "interval"]:
            postgres.adapters.register_loader(type, _Temporal)
        for table in tables:
            postgres.execute(f"{table.definition()}; ANALYZE {table.name}")
        yield Oracles(postgres, tables, _duckdb_with(tables))
