"""A client, on the ADBC driver."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow
from adbc_driver_flightsql import dbapi
from adbc_driver_manager import AdbcStatement, Error
from pyarrow import flight

Row = tuple[Any, ...]
EVERYWHERE = {"x-qc-set-qc.distribution": "always"}


@dataclass(frozen=True)
class Client:
    url: str
    token: str
    headers: dict[str, str] = field(default_factory=dict)
    # With grpc+tls: the certificate to trust, in PEM. The server's must be for localhost.
    authority: str | None = None

    def with_token(self, token: str) -> "Client":
        return replace(self, token=token)

    def with_headers(self, headers: dict[str, str]) -> "Client":
        return replace(self, headers=self.headers | headers)

    def with_settings(self, settings: Mapping[str, object]) -> "Client":
        return self.with_headers({f"x-qc-set-{name}": str(value) for name, value in settings.items()})

    def has_counted(self, sql: str, metric: str) -> bool:
        """Whether a run of the query takes this metric of any operator above zero."""
        return bool(
            re.search(rf"\b{metric}=(\{{(\d+:0, )*\d+:)?[1-9]", "\n".join(self.column(f"EXPLAIN ANALYZE {sql}")))
        )

    def distributed(self) -> "Client":
        """One whose queries run on workers or fail, however small they are."""
        return self.with_headers(EVERYWHERE)

    def connect(self, cookies: bool = False) -> dbapi.Connection:
        options = {f"adbc.flight.sql.rpc.call_header.{name}": value for name, value in self.headers.items()}
        options["adbc.flight.sql.authorization_header"] = f"Bearer {self.token}"
        options["adbc.flight.sql.rpc.with_cookie_middleware"] = str(cookies).lower()
        if self.authority:
            options["adbc.flight.sql.client_option.tls_root_certs"] = self.authority
            options["adbc.flight.sql.client_option.tls_override_hostname"] = "localhost"
        return dbapi.connect(self.url, db_kwargs=options, autocommit=True)

    def call_options(self, timeout: float | None = None) -> flight.FlightCallOptions:
        """For pyarrow's own Flight client."""
        headers = self.headers | {"authorization": f"Bearer {self.token}"}
        return flight.FlightCallOptions(
            timeout, headers=[(name.encode(), value.encode()) for name, value in headers.items()]
        )

    def table(self, sql: str, parameters: Row | None = None) -> pyarrow.Table:
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetch_arrow_table()

    @contextmanager
    def stream(self, sql: str) -> Iterator[pyarrow.RecordBatchReader]:
        """The result of a statement that is not prepared, as it comes. Leaving drops the query."""
        with self.connect() as connection, AdbcStatement(connection.adbc_connection) as statement:
            statement.set_sql_query(sql)
            with pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]) as rows:
                yield rows

    def rows(self, sql: str, parameters: Row | None = None) -> list[Row]:
        return rows_of(self.table(sql, parameters))

    def value(self, sql: str) -> Any:
        [(value,)] = self.rows(sql)
        return value

    def refusal(self, sql: str) -> str:
        """The message of a statement that must fail."""
        try:
            rows = self.rows(sql)
        except Error as error:
            return str(error)
        raise AssertionError(f"{sql} gave {rows}")

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.rows(sql)]


def rows_of(table: pyarrow.Table) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def message(kind: str, first_field: bytes) -> bytes:
    """A Flight SQL message, for clients that have no Flight SQL of their own."""

    def tagged(tag: int, value: bytes) -> bytes:
        length, rest = b"", len(value)
        while rest >= 0x80:
            length, rest = length + bytes([rest & 0x7F | 0x80]), rest >> 7
        return bytes([tag]) + length + bytes([rest]) + value

    url = f"type.googleapis.com/arrow.flight.protocol.sql.{kind}".encode()
    return tagged(0x0A, url) + tagged(0x12, tagged(0x0A, first_field))


def statement(sql: str) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_command(message("CommandStatementQuery", sql.encode()))
