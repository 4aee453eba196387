"""What an engine answered, in a form that does not depend on the engine."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from math import isclose, isnan
from typing import Any, Literal

import numpy
import pyarrow as pa

from harness.sql import Row

DAY = 86_400_000_000
_MICROSECONDS = {"s": 1_000_000, "ms": 1000, "us": 1}


class Moment(int):
    """Microseconds since 1970. Python's own dates end with the year 9999."""

    def __repr__(self) -> str:
        return str(numpy.datetime64(int(self), "us")).removesuffix(".000000")


class Span(int):
    """Microseconds, with a month as 30 days, which is how PostgreSQL compares intervals."""

    def __repr__(self) -> str:
        return f"<{timedelta(microseconds=int(self))}>"


@dataclass(frozen=True)
class Failure:
    # `data`: a value is at fault. `constant`: one is, before any row is read. `internal`: the engine is.
    kind: Literal["refusal", "data", "constant", "internal"]
    message: str

    def gist(self) -> str:
        """The message without what is particular to one query."""
        text = re.sub(r"on worker \S+( \(\S+\))?: |at line \d+, column \d+: ", "", " ".join(self.message.split()))
        text = re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`|\b\w+\.\w+|-?\b\d+\b""", "_", text)
        return re.split(r"[({\[]|\. ", text)[0][:130].strip()


Answer = list[Row] | Failure


def number(value: float) -> float | str:
    """NaN must equal itself."""
    return "NaN" if isnan(value) else value


def span(months: int, days: int, microseconds: int) -> Span:
    return Span((months * 30 + days) * DAY + microseconds)


def from_arrow(table: pa.Table) -> list[Row]:
    return list(zip(*map(_values, table.columns), strict=True))


def _values(column: pa.ChunkedArray) -> list[Any]:
    type = column.type
    if pa.types.is_dictionary(type):
        return _values(column.cast(type.value_type))
    if pa.types.is_date32(type):
        return [None if days is None else Moment(days * DAY) for days in column.cast(pa.int32()).to_pylist()]
    if pa.types.is_timestamp(type) or pa.types.is_duration(type):
        kind = Moment if pa.types.is_timestamp(type) else Span
        ticks = column.cast(pa.int64()).to_pylist()
        return [
            None if n is None else kind(n // 1000 if type.unit == "ns" else n * _MICROSECONDS[type.unit]) for n in ticks
        ]
    values: list[Any] = column.to_pylist()
    if pa.types.is_interval(type):
        return [None if v is None else span(v.months, v.days, v.nanoseconds // 1000) for v in values]
    if pa.types.is_floating(type):
        return [None if value is None else number(value) for value in values]
    return values


def same(one: list[Row], other: list[Row], ordered: bool) -> bool:
    if len(one) != len(other):
        return False
    if ordered:
        return all(map(_close_rows, one, other))
    left, right = Counter(one), Counter(other)
    unmatched = list((right - left).elements())
    for row in (left - right).elements():
        partner = next((candidate for candidate in unmatched if _close_rows(row, candidate)), None)
        if partner is None:
            return False
        unmatched.remove(partner)
    return True


def _close_rows(one: Row, other: Row) -> bool:
    return len(one) == len(other) and all(map(_close, one, other))


def _close(one: Any, other: Any) -> bool:
    """Only a float may be off, and only in its last digits."""
    if one == other:
        return True
    numbers = all(isinstance(value, int | float | Decimal) for value in (one, other))
    return numbers and float in (type(one), type(other)) and isclose(one, other, rel_tol=1e-12, abs_tol=1e-12)


def shown(answer: Answer, beside: Answer | None = None) -> str:
    """Of a long answer, the rows that the other lacks."""
    if isinstance(answer, Failure):
        return f"error: {' '.join(answer.message.split())[:300]}"
    if len(answer) > 6 and isinstance(beside, list) and Counter(answer) != Counter(beside):
        extra = list((Counter(answer) - Counter(beside)).elements())
        return f"{len(answer)} rows, of which the other lacks {str(extra)[:400]}"
    return str(answer)[:400]
