"""The values in tables and literals: few, so that they meet, and many of them at an edge."""

from datetime import date, datetime
from decimal import Decimal
from math import inf, isfinite, nan
from typing import Any

from .tree import Sql, Type

NAMES: dict[Type, str] = {
    "int": "BIGINT",
    "float": "DOUBLE PRECISION",
    "decimal": "DECIMAL(12, 2)",
    "text": "TEXT",
    "bool": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "interval": "INTERVAL",
}
ZONES = ["UTC", "Asia/Tokyo", "America/New_York", "Europe/Berlin", "Asia/Kolkata"]
# Parquet's statistics keep the first 64 bytes.
LONG = "a long text, " * 5 + "é"


def _times(*texts: str) -> list[datetime]:
    return [datetime.fromisoformat(text) for text in texts]


_TIMES = _times(
    "2024-01-01 00:00:00",
    "2024-01-01 02:00:00",
    "2024-01-01 09:00:00",
    "2024-01-10 00:00:00",
    "2024-01-31 23:30:00",
    "2024-02-29 12:00:00.250",
    "2023-12-31 15:00:00",
    "2024-07-01 18:45:10",
)
# In New York and Berlin: the day before a clock change, and the hour that it skips or repeats, by the wall and in UTC.
_CLOCK_CHANGES = _times(
    "2024-03-09 12:00:00",
    "2024-03-10 02:30:00",
    "2024-03-10 07:00:00",
    "2024-11-03 01:30:00",
    "2024-11-03 05:30:00",
    "2024-11-03 06:30:00",
    "2024-03-31 02:30:00",
    "2024-10-27 00:30:00",
    "2024-10-27 02:30:00",
)
_TIME_EDGES = _CLOCK_CHANGES + _times("1969-12-31 23:59:59.500", "2021-01-03 00:00:00.000001", "9999-12-31 00:00:00")

# Floats are sums of a few powers of two, so that their sum is the same in any order.
ORDINARY: dict[Type, list[Any]] = {
    "int": [0, 1, 1, 2, 2, 3, 4, 5, 7, 10, -1, -3],
    "float": [0.0, 1.0, 2.0, 6.0, 6.0, 900.0, -3.0, 0.5, 2.5, 5.5, -1.5, 0.125],
    "decimal": [Decimal(text) for text in ["0.00", "1.00", "2.00", "2.50", "2.70", "0.10", "-1.50", "-0.05", "19.99"]],
    "text": ["a", "a", "b", "ab", "abc", "B", "Hello", "hello world", "a,b,c", "10"],
    "bool": [True, False],
    "date": sorted({time.date() for time in _TIMES}),
    "timestamp": _TIMES,
    "timestamptz": _TIMES,
    "interval": ["1 day", "7 days", "1 hour", "36 hours", "90 minutes", "1 month", "1 year", "1 second", "-2 days"],
}
EDGES: dict[Type, list[Any]] = {
    "int": [50_000, 2**31 - 1, -(2**31), 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63)],
    "float": [nan, nan, inf, -inf, -0.0, -0.0, 2.0**24 + 1],
    "decimal": [Decimal("9999999999.99"), Decimal("-9999999999.99")],
    "text": ["", "", " a ", "a%", "a_c", "a.c", "a\\b", "a\nb", "it's", "é", "É", "日本語", "🙂", LONG, LONG + "z"],
    "bool": [True],
    "date": sorted({time.date() for time in _TIME_EDGES}),
    "timestamp": _TIME_EDGES,
    "timestamptz": _TIME_EDGES,
    "interval": ["24 hours", "30 days", "0 seconds", "1 month -1 day", "1 day 2 hours", "1.5 days", "2 weeks"],
}


def quoted(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def null(type: Type) -> Sql:
    return Sql(f"CAST(NULL AS {NAMES[type]})", type=type)


def literal(type: Type, value: Any) -> Sql:
    if value is None:
        return null(type)
    if type == "float":
        # Ours reads 2.5 as a double, and the others as a decimal.
        cast = f"CAST('{str(value).replace('inf', 'Infinity').replace('nan', 'NaN')}' AS DOUBLE PRECISION)"
        return Sql(cast, type=type, spellings={"ours": f"({value})"} if isfinite(value) else {})
    if type == "decimal":
        text = f"CAST('{value}' AS {NAMES[type]})"
    elif type == "text":
        text = quoted(value)
    elif isinstance(value, date | str):
        text = f"{NAMES[type]} '{value}{'+00:00' if type == 'timestamptz' else ''}'"
    else:
        text = f"({value})" if value < 0 else str(value)
    return Sql("{}", (text,), type)
