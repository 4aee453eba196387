"""A Delta or Iceberg table gives, after each of a random series of commits, the rows that its writer reads."""

import operator
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any, Protocol

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.transforms import parse_transform
from pyiceberg.types import LongType

from harness import local
from harness.sql import Client, Row, rows_of
from lake import iceberg

from .placement import answer
from .verdict import Verdict

MOST_COMMITS = 8
SCHEMA = pa.schema({"id": pa.int64(), "kind": pa.string(), "day": pa.date32(), "n": pa.int32()})
VALUES: dict[pa.DataType, list[Any]] = {
    pa.int64(): [*range(-3, 20)],
    pa.int32(): [*range(-3, 4)],
    pa.string(): ["a", "b", "a b", "é/%", "zz"],
    pa.date32(): [date(1969, 12, 1) + timedelta(days=20 * n) for n in range(4)],
}
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}


def values_of(kind: pa.DataType) -> list[Any]:
    return VALUES[pa.string() if kind in [pa.large_string(), pa.string_view()] else kind]


def random_rows(random: Random, schema: pa.Schema) -> pa.Table:
    rows = random.randint(1, 12)
    return pa.table([random.choices([None, *values_of(field.type)], k=rows) for field in schema], schema=schema)


class Writer(Protocol):
    steps: list[Callable[[], object]]

    def append(self) -> None: ...

    def read(self) -> tuple[int, pa.Table]:
        """The current version, and its rows."""


class DeltaWriter:
    def __init__(self, random: Random, root: Path) -> None:
        self.random, self.root = random, root
        DeltaTable.create(root, SCHEMA, partition_by=random.sample(["kind", "day", "n"], random.randint(0, 2)))
        self.steps: list[Callable[[], object]] = [self.append, self.delete, self.update, self.add_column]
        self.steps += [self.overwrite, self.compact, self.checkpoint, self.restore]

    def table(self) -> DeltaTable:
        return DeltaTable(self.root)

    def rows(self) -> pa.Table:
        return random_rows(self.random, pa.schema(self.table().schema().to_arrow()))

    def append(self) -> None:
        write_deltalake(self.root, self.rows(), mode="append")

    def overwrite(self) -> None:
        write_deltalake(self.root, self.rows(), mode="overwrite")

    def delete(self) -> None:
        self.table().delete(self.random.choice(["id > 12", "kind = 'a'", "n IS NULL", "n < 0"]))

    def update(self) -> None:
        self.table().update({"n": "n + 1"}, predicate="id < 5")

    def add_column(self) -> None:
        rows = self.rows()
        rows = rows.append_column(f"c{rows.num_columns}", pa.array(range(len(rows))))
        write_deltalake(self.root, rows, mode="append", schema_mode="merge")

    def compact(self) -> None:
        self.table().optimize.compact()

    def checkpoint(self) -> None:
        self.table().create_checkpoint()

    def restore(self) -> None:
        self.table().restore(self.random.randrange(self.table().version()))

    def read(self) -> tuple[int, pa.Table]:
        return self.table().version(), self.table().to_pyarrow_table()


class IcebergWriter:
    def __init__(self, random: Random, root: Path) -> None:
        self.random, self.root, self.table = random, root, iceberg.create(root, SCHEMA, random.choice([1, 2, 2]))
        self.steps: list[Callable[[], object]] = [self.append, self.delete, self.overwrite, self.partition]
        self.steps += [self.add_column, self.rename_column, self.replace_column, self.widen_column]
        self.steps += [self.delete_by_positions] * 2 * (self.table.format_version - 1)

    def rows(self) -> pa.Table:
        return random_rows(self.random, pa.schema(field.remove_metadata() for field in self.table.schema().as_arrow()))

    def append(self) -> None:
        self.table.append(self.rows())

    def overwrite(self) -> None:
        self.table.overwrite(self.rows())

    def delete(self) -> None:
        self.table.delete(self.random.choice(["id > 12", "kind = 'a'", "kind IS NULL"]))

    def delete_by_positions(self) -> None:
        pick = self.random.sample
        iceberg.delete_by_positions(self.root, lambda rows: sorted(pick(range(len(rows)), len(rows) // 2)))
        self.table = iceberg.load(self.root)

    def partition(self) -> None:
        choices = {
            "kind": ["identity", "truncate[1]"],
            "day": ["month", "identity"],
            "id": ["bucket[3]", "truncate[8]"],
        }
        column = self.random.choice([*choices])
        source, spec = self.table.schema().find_field(column).field_id, self.table.spec()
        with self.table.update_spec() as update:
            if not (fields := spec.fields_by_source_id(source)):
                update.add_field(column, parse_transform(self.random.choice(choices[column])))
            elif self.table.format_version > 1:
                update.remove_field(fields[0].name)

    def last_column(self) -> str:
        return self.table.schema().column_names[-1]

    def add_column(self) -> None:
        self.table.update_schema().add_column(f"c{self.table.metadata.last_column_id}", LongType()).commit()

    def rename_column(self) -> None:
        self.table.update_schema().rename_column(self.last_column(), f"{self.last_column()}x").commit()

    def replace_column(self) -> None:
        name = self.last_column()
        self.table.update_schema().delete_column(name).commit()
        self.table.update_schema().add_column(name, LongType()).commit()

    def widen_column(self) -> None:
        self.table.update_schema().update_column(self.table.schema().column_names[3], LongType()).commit()

    def read(self) -> tuple[int, pa.Table]:
        return self.table.metadata.current_snapshot_id or 0, self.table.scan().to_arrow()


def question(random: Random, rows: pa.Table, table: str) -> tuple[str, list[Row]]:
    """With a condition that files can be skipped by, and its answer."""
    at = random.randrange(rows.num_columns)
    name, sign, value = rows.column_names[at], random.choice([*COMPARISONS]), random.choice(values_of(rows[at].type))
    literal = value if isinstance(value, int) else f"'{value}'"
    conditions: dict[str, Callable[[Any], bool]] = {
        "true": lambda _: True,
        f"{name} IS NULL": lambda own: own is None,
        f"{name} {sign} {literal}": lambda own: own is not None and COMPARISONS[sign](own, value),
    }
    [condition] = random.choices([*conditions], [2, 1, 3])
    kept = [row for row in rows_of(rows) if conditions[condition](row[at])]
    if random.random() < 0.2:
        return f"SELECT count(*) FROM {table} WHERE {condition}", [(len(kept),)]
    return f"SELECT * FROM {table} WHERE {condition}", sorted(kept, key=repr)


def judge(client: Client, folder: Path, number: int) -> Verdict:
    random, root = Random(f"history {number}"), folder / str(number)
    writer: Writer = (IcebergWriter if number % 2 else DeltaWriter)(random, root)
    steps = [writer.append, *random.choices([*writer.steps, writer.append], k=random.randrange(MOST_COMMITS))]
    table, versions, names = f"'{root.as_uri()}/'", dict[int, pa.Table](), []
    for step in steps:
        step()
        names.append(step.__name__)
        version, rows = writer.read()
        # A change of Iceberg's schema makes no version.
        versions.setdefault(version, rows)
        earlier = random.choice([*versions])
        asked = [(rows, table), (versions[earlier], f"{table} VERSION AS OF {earlier}")]
        for sql, expected in [question(random, *own) for own in asked]:
            if (got := answer(client, sql, ordered=False)) != expected:
                case = f"histories {number}: {', '.join(names)}\n{sql}"
                return Verdict("different", f"{case}\nits writer: {str(expected)[:600]}\nours: {str(got)[:600]}")
    return Verdict(f"agreed with {type(writer).__name__}", notes=tuple(set(names)))


def verdicts(cases: Iterable[int]) -> Iterator[Verdict]:
    with tempfile.TemporaryDirectory() as folder:
        storage = [{"name": "here", "url": Path(folder).as_uri()}]
        with local.serve(local.resource("QueryCluster", "lake", storage=storage, workers={"replicas": 2})) as client:
            spread = client.with_headers({"x-qc-set-qc.distribution": "always"})
            for number in cases:
                yield judge(spread if number % 4 < 2 else client, Path(folder), number)
