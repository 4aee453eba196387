"""docs/functions.md."""

from harness.system import ROOT
from reference import table

from . import AGGREGATES, COLUMNS, ROWS, WINDOWS, Entry, entries, spelled

PAGE = ROOT / "docs/functions.md"
INTRODUCTION = """\
# Functions

QueryCluster has DataFusion's functions and many of those of Trino, Spark, PostgreSQL and DuckDB. Where these engines
disagree about a name, the tables by topic give the default meaning, and an extension chooses another. A session
activates one with the header `x-qc-extensions`, which [Sessions](sessions.md) describes.

Each name in a row gives the example's result. Results show text without quotes, bytes in hexadecimal, floating-point
numbers to ten digits and moments in UTC. A semicolon separates rows.

This page is made from `e2e/functions/examples.yaml` by `python -m functions`, and the tests run every example."""
NOTES = {
    AGGREGATES: "The examples here, and all others with columns, read this table `t`. Its first three rows are in "
    "one Parquet file and the rest in another.\n\n" + table(COLUMNS, [tuple(map(spelled, row)) for row in ROWS]),
    WINDOWS: "The results are for the rows of [the table `t`](#aggregates) in the order of `id`. An aggregate can have "
    "a window too.",
}
EXTENSIONS = {
    "spark": "These names take Spark's meaning.",
    "trino": "These names take Trino's meaning.",
    "json": "Keys and positions are separate arguments here, and positions count from 0.",
}


def _table(listed: list[Entry]) -> str:
    rows = [
        (", ".join(f"`{name}`" for name in entry.names), entry.gives, f"`{entry.example}`", f"`{entry.result}`")
        for entry in listed
    ]
    return table(["Name", "What it gives", "Example", "Result"], list(rows))


def text() -> str:
    sections: dict[str, list[Entry]] = {}
    for entry in entries():
        sections.setdefault(entry.extension or entry.topic, []).append(entry)
    parts = [INTRODUCTION]
    for name, listed in sections.items():
        heading = f"The `{name}` extension" if name in EXTENSIONS else name
        parts += [f"## {heading}", (NOTES | EXTENSIONS).get(name, ""), _table(listed)]
    return "\n\n".join(filter(None, parts)) + "\n"
