"""Small tables in random layouts: NULLs, skew, empty files and partitions, sorted files, each format."""

import gzip
import json
from pathlib import Path
from random import Random

import pyarrow as pa
from pyarrow import csv, parquet

from .local import Manifest

SCHEMA = pa.schema([(name, pa.string() if name == "s" else pa.int64()) for name in ["id", "k", "g", "s", "v"]])
Rows = list[dict[str, object]]


def write(random: Random, name: str, folder: Path) -> tuple[Manifest, int]:
    """The table's declaration, and its number of rows."""
    rows = _rows(random)
    kind = random.choice(["parquet"] * 3 + ["sorted.parquet"] * 2 + ["csv", "csv.gz", "jsonl"])
    table: Manifest = {"name": name, "location": folder.as_uri()}
    parts: dict[str, Rows] = {f"{number}": [] for number in range(random.choice([1, 2, 3, 3, 6]))}
    if rows and kind == "parquet" and random.random() < 0.3:
        table["partitionBy"], parts = [{"name": "g", "type": "BIGINT"}], {}
        for row in rows:
            parts.setdefault(f"g={row['g']}/0".replace("None", "__HIVE_DEFAULT_PARTITION__"), []).append(row)
    else:
        weights = [random.choice([0.001, 1, 1, 9]) for _ in parts]
        names = random.choices(list(parts), weights, k=len(rows))
        for part, row in zip(sorted(names) if random.random() < 0.5 else names, rows, strict=True):
            parts[part].append(row)
    if "parquet" not in kind:
        table["columns"] = [{"name": name, "type": "VARCHAR" if name == "s" else "BIGINT"} for name in SCHEMA.names]
    for part, content in parts.items():
        _write_file(random, folder / f"{part}.{kind}", content)
    return table | {"format": kind.replace("sorted.", "").replace("jsonl", "json").removesuffix(".gz")}, len(rows)


def _rows(random: Random) -> Rows:
    nulls, skew = random.choice([0, 0.1, 0.5]), random.choice([0, 0.8])

    def maybe(value: object) -> object:
        return None if random.random() < nulls else value

    return [
        {
            "id": number,
            "k": maybe(1 if random.random() < skew else random.randrange(20)),
            "g": maybe(random.randrange(4)),
            "s": maybe(random.choice(["a", "b", "a\nb", "é,", "a text of more than twelve bytes"])),
            "v": maybe(random.randrange(-5, 50)),
        }
        for number in range(random.choice([0, 2, 20, 20, 60, 60, 60, 200]))
    ]


def _write_file(random: Random, path: Path, rows: Rows) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pylist(rows, SCHEMA)
    if path.suffix == ".parquet":
        order = [parquet.SortingColumn(0)] if ".sorted" in path.name else None
        parquet.write_table(table, path, row_group_size=random.choice([4, 1000]), sorting_columns=order)
    elif path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
            csv.write_csv(table, file)
