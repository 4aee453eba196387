"""An example of every function. `examples.yaml` has them, and says how to read one."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow
import yaml

AGGREGATES, WINDOWS = "Aggregates", "Window functions"
# The table `t`.
COLUMNS = ["id", "team", "points"]
ROWS = [(1, "a", 10), (2, "a", 20), (3, "b", 20), (4, "b", None), (5, "c", 50)]


@dataclass(frozen=True)
class Entry:
    topic: str
    names: list[str]
    gives: str
    example: str
    result: str
    extension: str | None = None

    @property
    def source(self) -> str | None:
        """What follows the example in a query, or None if it is a whole query."""
        if self.example.startswith("SELECT "):
            return None
        return {AGGREGATES: "FROM t", WINDOWS: "FROM t ORDER BY id"}.get(self.topic, "")

    def example_with(self, name: str) -> str:
        example, calls = re.subn(rf"\b{self.names[0]}\(", f"{name}(", self.example)
        assert calls, f"{self.example} does not call {self.names[0]}"
        return example


def entries() -> list[Entry]:
    topics = yaml.safe_load(Path(__file__).with_name("examples.yaml").read_text())
    return [Entry(topic, **entry) for topic, listed in topics.items() for entry in listed]


def _span(months: int, days: int, seconds: float) -> str:
    parts = {"months": months, "days": days, "seconds": seconds}
    return " ".join(f"{spelled(n)} {unit}" for unit, n in parts.items() if n) or "0 seconds"


def spelled(value: Any) -> str:
    """A value of pyarrow's `to_pylist` as a result has it."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.10g}"
        case Decimal():
            return f"{value.normalize():f}"
        case bytes():
            return f"0x{value.hex()}"
        case datetime() if value.tzinfo:
            return str(value.astimezone(UTC).replace(tzinfo=None))
        case timedelta():
            return _span(0, value.days, value.seconds + value.microseconds / 1e6)
        case pyarrow.MonthDayNano():
            return _span(value.months, value.days, value.nanoseconds / 1e9)
        case [tuple(), *_]:
            return "{" + ", ".join(f"{spelled(key)}={spelled(item)}" for key, item in value) + "}"
        case list():
            return "[" + ", ".join(map(spelled, value)) + "]"
        case dict():
            return "{" + ", ".join(f"{name}: {spelled(item)}" for name, item in value.items()) + "}"
    return str(value)
