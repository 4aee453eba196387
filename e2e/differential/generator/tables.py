"""Tiny tables with the same columns, in Parquet files whose types drift."""

from dataclasses import dataclass
from math import isnan
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from harness.local import Manifest

from .tree import Type
from .values import EDGES, NAMES, ORDINARY, literal

COLUMNS: dict[str, Type] = {
    "id": "int",
    "k": "int",
    "g": "int",
    "i": "int",
    "b": "int",
    "x": "float",
    "n": "decimal",
    "s": "text",
    "digits": "text",
    "f": "bool",
    "d": "date",
    "ts": "timestamp",
    "tz": "timestamptz",
}
SMALL_NUMBERS = ["id", "k", "g"]
_DICTIONARY = pa.dictionary(pa.int8(), pa.string())
_USUAL = {name: pa.int32() if name in ("k", "i") else pa.int64() for name in COLUMNS} | {
    "x": pa.float64(),
    "n": pa.decimal128(12, 2),
    "s": pa.string(),
    "digits": pa.string(),
    "f": pa.bool_(),
    "d": pa.date32(),
    "ts": pa.timestamp("us"),
    "tz": pa.timestamp("us", "UTC"),
}
_DRIFTED = {
    "k": [pa.int16(), pa.int64()],
    "b": [pa.int32()],
    "x": [pa.int64(), pa.int32(), pa.float32()],
    "n": [pa.decimal128(6, 2), pa.decimal128(20, 2)],
    "s": [pa.large_string(), _DICTIONARY],
    "digits": [pa.large_string(), _DICTIONARY],
    "ts": [pa.timestamp("ms"), pa.timestamp("ns")],
    "tz": [pa.timestamp("ms", "UTC"), pa.timestamp("ns", "UTC")],
}
Record = dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[Record]

    def definition(self) -> str:
        """For the oracles."""
        columns = ", ".join(
            f"{name} {'INT' if name in [*SMALL_NUMBERS, 'i'] else NAMES[type]}" for name, type in COLUMNS.items()
        )
        rows = [", ".join(literal(COLUMNS[name], row[name]).spelt("postgres") for name in row) for row in self.rows]
        insert = f"INSERT INTO {self.name} VALUES ({'), ('.join(rows)})" if rows else ""
        return f"CREATE TEMPORARY TABLE {self.name} ({columns}); {insert}"


def invent(random: Random, name: str, size: int) -> Table:
    edges = random.choice([0, 0.15, 0.4])
    # Columns without NULLs, and with one value, are those that statistics can say most about.
    nulls = {column: random.choice([0, 0.1, 0.1, 0.4]) for column in COLUMNS}
    constant = random.choice(list(COLUMNS))

    def value(column: str) -> Any:
        if random.random() < nulls[column]:
            return None
        if column in SMALL_NUMBERS:
            return random.randrange(3 if column == "g" else 7)
        if column == "digits":
            return random.choice(["2", "10", "1", "-3", "007", "100"])
        if random.random() < edges:
            return random.choice([edge for edge in EDGES[COLUMNS[column]] if column != "i" or abs(edge + 0.5) < 2**31])
        return random.choice(ORDINARY[COLUMNS[column]][: 1 if column == constant else None])

    return Table(name, [{column: value(column) for column in COLUMNS} | {"id": id} for id in range(size)])


def write(random: Random, table: Table, folder: Path) -> Manifest:
    """The table's declaration."""
    declaration: Manifest = {"name": table.name, "location": folder.as_uri()}
    files: dict[str, list[Record]] = {}
    columns = list(COLUMNS)
    if table.rows and random.random() < 0.15:
        declaration["partitionBy"] = [{"name": "g", "type": "BIGINT"}]
        columns.remove("g")
        for row in table.rows:
            files.setdefault(f"g={row['g']}/0".replace("None", "__HIVE_DEFAULT_PARTITION__"), []).append(row)
    else:
        cuts = sorted(random.randint(0, len(table.rows)) for _ in range(random.choice([0, 1, 2, 2])))
        bounds = zip([0, *cuts], [*cuts, len(table.rows)], strict=True)
        files = {str(number): table.rows[start:end] for number, (start, end) in enumerate(bounds)}
    # One file has the usual types, so that the table's are the oracles'.
    usual, drift = random.choice(list(files)), random.choice([0, 0.5])
    for name, rows in files.items():
        arrays = {
            column: _array(random, column, [row[column] for row in rows], name != usual and random.random() < drift)
            for column in columns
        }
        path = folder / f"{name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(
            pa.table(arrays),
            path,
            row_group_size=random.choice([3, 5, 1000]),
            write_page_index=random.random() < 0.5,
            sorting_columns=[parquet.SortingColumn(0)] if random.random() < 0.3 else None,
        )
    return declaration


def _array(random: Random, column: str, values: list[Any], drifts: bool) -> pa.Array:
    usual = pa.array(values, _USUAL[column])
    if not drifts or column not in _DRIFTED:
        return usual
    try:
        drifted = usual.cast(random.choice(_DRIFTED[column]))
    except pa.ArrowInvalid:
        return usual
    return drifted if all(map(_same, drifted.cast(usual.type).to_pylist(), usual.to_pylist())) else usual


def _same(one: object, other: object) -> bool:
    return one == other or (isinstance(one, float) and isnan(one))
