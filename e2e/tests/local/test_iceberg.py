"""Iceberg tables, by their path. `pyiceberg` writes what it can."""

import gzip
import re
import shutil
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import parquet
from pyiceberg import transforms
from pyiceberg.types import DoubleType, LongType, StringType

from lake import iceberg

NAMED = pa.schema({"id": pa.int64(), "name": pa.string()})


def named(*ids):
    return pa.table({"id": ids, "name": [None if id % 5 == 0 else f"n{id % 2}" for id in ids]}, NAMED)


def at(root):
    return f"'{root.as_uri()}/'"


def all_ids(client, table, rest=""):
    return client.column(f"SELECT id FROM {table} {rest} ORDER BY id")


def skipped(client, sql):
    [counts] = set(re.findall(r"files_skipped=(\d+) of (\d+)", str(client.rows(f"EXPLAIN {sql}"))))
    return tuple(map(int, counts))


def with_ids(*ids):
    return lambda rows: [at for at, id in enumerate(rows["id"].to_pylist()) if id in ids]


def partition(table, column, transform=None, name=None):
    with table.update_spec() as update:
        update.add_field(column, transform or transforms.IdentityTransform(), name)


@pytest.fixture
def table(folder):
    table = iceberg.create(folder, NAMED)
    table.append(named(1, 2, 3))
    table.append(named(4, 5))
    return table


@pytest.mark.parametrize("version", [1, 2])
def test_a_directory_is_read_by_its_metadata(anywhere, client, folder, version):
    table = iceberg.create(folder, NAMED, version)
    assert all_ids(anywhere, at(folder)) == []
    table.append(named(1, 2, 3))
    first, first_file = table.current_snapshot(), table.metadata_location
    table.delete("id = 2")
    assert all_ids(anywhere, at(folder)) == all_ids(anywhere, f"iceberg_scan({at(folder)})") == [1, 3]
    assert all_ids(anywhere, f"'{first_file}'") == [1, 2, 3]
    assert all_ids(anywhere, at(folder), f"VERSION AS OF {first.snapshot_id}") == [1, 2, 3]
    history = client.rows(f"DESCRIBE HISTORY {at(folder)}")
    expected = [(table.current_snapshot().snapshot_id, "overwrite"), (first.snapshot_id, "append")]
    assert [(id, operation) for id, _, operation in history] == expected
    assert all_ids(anywhere, at(folder), f"TIMESTAMP AS OF '{history[1][1]}'") == [1, 2, 3]
    assert all_ids(client, f"read_parquet({at(folder)})") == [1, 1, 2, 3, 3]
    with pytest.raises(Error, match="which COPY would damage"):
        client.rows(f"COPY t TO '{folder.as_uri()}/data/more.parquet'")


def test_which_metadata_file_is_current(client, folder, table):
    newest, hint = iceberg.newest(folder), folder / "metadata/version-hint.text"
    hint.write_text("1\n")
    assert all_ids(client, at(folder)) == [1, 2, 3]
    hint.unlink()
    twin = newest.with_name("v2.gz.metadata.json")
    twin.write_bytes(gzip.compress(newest.read_bytes()))
    with pytest.raises(Error, match=f"either {newest.name} or {twin.name}"):
        all_ids(client, at(folder))
    newest.unlink()
    assert all_ids(client, at(folder)) == [1, 2, 3, 4, 5]


def test_a_moved_table_is_read_where_it_lies(anywhere, folder, table):
    iceberg.delete_by_positions(folder, with_ids(2))
    moved = shutil.move(folder, folder.with_name(f"{folder.name} moved é"))
    assert all_ids(anywhere, at(moved)) == [1, 3, 4, 5]


def test_every_type(anywhere, folder):
    nested = pa.list_(pa.struct({"m": pa.map_(pa.string(), pa.list_(pa.int32()))}))
    rows = {
        "b": [True],
        "i": pa.array([1], pa.int32()),
        "f": pa.array([0.5], pa.float32()),
        "d": pa.array([Decimal("1.25")], pa.decimal128(7, 2)),
        "wide": pa.array([Decimal("1.25")], pa.decimal128(38, 2)),
        "day": [date(9999, 12, 31)],
        "t": [time(1, 2, 3, 4)],
        "ts": [datetime(1, 1, 1)],
        "tz": pa.array([datetime(2026, 1, 1, tzinfo=UTC)], pa.timestamp("us", "UTC")),
        "bytes": [b"\xff"],
        "fixed": pa.array([b"ab"], pa.binary(2)),
        "u": pa.array([uuid.UUID(int=7).bytes], pa.uuid()),
        "nested": pa.array([[{"m": [("k", [1, None])]}, None]], nested),
    }
    table = iceberg.create(folder, pa.table(rows).schema)
    table.append(pa.table(rows))
    table.append(pa.table({name: pa.nulls(1, values.type) for name, values in zip(rows, pa.table(rows), strict=True)}))
    expected = pa.table(rows).to_pylist()[0] | {"u": uuid.UUID(int=7).bytes}
    # pyiceberg writes a NULL list of structs as an empty one.
    [nothing] = table.scan(row_filter="i IS NULL").to_arrow().to_pylist()
    assert anywhere.table(f"FROM {at(folder)} ORDER BY i").to_pylist() == [expected, nothing]


@pytest.mark.parametrize(
    "value",
    [True, 0.5, Decimal("-1.25"), date(1969, 1, 2), time(1, 2), datetime(2026, 1, 2, tzinfo=UTC), b"\xff"],
    ids=lambda value: type(value).__name__,
)
def test_a_partition_of_any_type(anywhere, folder, value):
    rows = pa.table({"id": [1, 2], "v": [value, None]})
    table = iceberg.create(folder, rows.schema)
    partition(table, "v")
    table.append(rows)
    assert anywhere.rows(f"FROM {at(folder)} WHERE v IS NOT NULL") == [(1, value)]


def test_a_partition_of_uuids(anywhere, folder):
    value = uuid.UUID(int=32 << 120).bytes
    table = iceberg.create(folder, pa.schema({"id": pa.int64(), "v": pa.uuid()}))
    partition(table, "v")
    # pyiceberg cannot group rows by a UUID.
    parquet.write_table(pa.table([[1]], pa.schema([table.schema().as_arrow().field("id")])), folder / "a.parquet")
    file = iceberg.data_file(table, folder / "a.parquet", (folder / "a.parquet").stat().st_size, 1, value)
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(file)
    assert anywhere.rows(f"FROM {at(folder)}") == [(1, value)]


def test_columns_are_found_by_their_ids(anywhere, folder):
    point = pa.struct({"x": pa.float32(), "y": pa.int32()})
    rows = pa.table({"a": pa.array([1], pa.int32()), "b": pa.array([2], pa.int32()), "c": ["old"]})
    rows = rows.append_column("p", pa.array([(0.5, 9)], point))
    table = iceberg.create(folder, rows.schema)
    table.append(rows)
    first = table.current_snapshot().snapshot_id
    for change in [
        lambda update: update.rename_column("a", "spare").delete_column("c").delete_column("p.y"),
        lambda update: update.rename_column("b", "a").add_column("c", StringType()).add_column(("p", "y"), LongType()),
        lambda update: update.rename_column("spare", "b").update_column("a", LongType()),
        lambda update: update.update_column("p.x", DoubleType()).move_first("p"),
    ]:
        change(table.update_schema()).commit()
    sql = f"FROM {at(folder)} WHERE a = 2 AND b = 1 AND c IS NULL AND p.x = 0.5"
    assert anywhere.table(sql).to_pylist() == [{"p": {"x": 0.5, "y": None}, "b": 1, "a": 2, "c": None}]
    assert anywhere.table(f"FROM {at(folder)} VERSION AS OF {first}").to_pylist() == rows.to_pylist()


def test_files_without_ids_go_by_the_name_mapping_and_their_partition(anywhere, folder):
    table, path = iceberg.create(folder, NAMED), folder / "imported.parquet"
    partition(table, "name")
    parquet.write_table(named(1, 3), path)
    table.add_files([f"file://{path}"])
    table.update_schema().rename_column("id", "key").commit()
    assert anywhere.rows(f"FROM {at(folder)} ORDER BY key") == [(1, "n1"), (3, "n1")]

    # As in a table that came from Hive, the file then lacks its partition's column.
    path = folder / "hive.parquet"
    parquet.write_table(named(1, 3).select(["id"]), path)
    change_files(folder, file_path=f"file://{path}", file_size_in_bytes=path.stat().st_size)
    assert anywhere.rows(f"FROM {at(folder)} ORDER BY key") == [(1, "n1"), (3, "n1")]

    iceberg.edit(folder, lambda metadata: metadata["properties"].pop("schema.name-mapping.default"))
    with pytest.raises(Error, match="no field ids"):
        anywhere.rows(f"FROM {at(folder)}")


def change_files(root, **fields):
    """In copies of the manifests, since a table never changes one."""
    snapshot = iceberg.current_snapshot(root)
    list_schema, list_metadata, manifests = iceberg.read_avro(snapshot["manifest-list"])
    for manifest in manifests:
        schema, metadata, entries = iceberg.read_avro(manifest["manifest_path"])
        for entry in entries:
            entry["data_file"] |= fields
        manifest["manifest_path"] += ".copy"
        iceberg.write_avro(iceberg.local(manifest["manifest_path"]), schema, metadata, entries)
    copy = snapshot["manifest-list"] + ".copy"
    iceberg.write_avro(iceberg.local(copy), list_schema, list_metadata, manifests)
    iceberg.edit(root, lambda metadata: metadata["snapshots"][-1].update({"manifest-list": copy}))


def add_column(root, **column):
    def change(metadata):
        fields = [*metadata["schemas"][-1]["fields"], {"id": 9, "name": "added", "required": False, **column}]
        metadata["schemas"].append({"type": "struct", "schema-id": 9, "fields": fields})
        metadata.update({"current-schema-id": 9, "last-column-id": 9, "format-version": 3, "next-row-id": 0})

    iceberg.edit(root, change)


@pytest.mark.parametrize(
    ("kind", "default", "value"),
    [("string", "it's", "it's"), ("decimal(5,2)", "1.50", Decimal("1.5")), ("date", "2026-01-02", date(2026, 1, 2))],
)
def test_an_older_file_has_a_columns_default(anywhere, folder, table, kind, default, value):
    add_column(folder, type=kind, **{"initial-default": default})
    assert anywhere.column(f"SELECT added FROM {at(folder)} WHERE added IS NOT NULL") == [value] * 5


def test_a_default_is_read_before_version_3_too(anywhere, folder, table):
    add_column(folder, type="long", **{"initial-default": 7})
    iceberg.edit(folder, lambda metadata: metadata.update({"format-version": 2}))
    assert anywhere.column(f"SELECT added FROM {at(folder)}") == [7] * 5


def test_an_upgraded_table_keeps_its_earlier_manifest_list(anywhere, folder):
    iceberg.create(folder, NAMED, 1).append(named(1, 2))
    schema, metadata, manifests = iceberg.read_avro(manifest_list(folder))
    uncounted = [{key: None if key.endswith("_count") else value for key, value in own.items()} for own in manifests]
    iceberg.write_avro(iceberg.local(manifest_list(folder)), schema, metadata, uncounted)

    def upgrade(metadata):
        metadata.update({"format-version": 3, "next-row-id": 0, "last-sequence-number": 0})
        metadata["snapshots"][0]["sequence-number"] = 0

    iceberg.edit(folder, upgrade)
    assert all_ids(anywhere, at(folder)) == [1, 2]


@pytest.mark.parametrize("size", [0, 100, 10**6])
def test_a_file_is_read_whole_whatever_size_its_manifest_states(anywhere, folder, size):
    table = iceberg.create(folder, NAMED)
    table.transaction().set_properties({"write.parquet.row-group-limit": "3"}).commit_transaction()
    table.append(named(*range(20)))
    iceberg.delete_by_positions(folder, with_ids(0))
    change_files(folder, file_size_in_bytes=size)
    split = anywhere.with_headers({"x-qc-set-datafusion.optimizer.repartition_file_min_size": "1"})
    assert all_ids(anywhere, at(folder)) == all_ids(split, at(folder)) == [*range(1, 20)]


TIMES = [datetime(1969, 12, 31, 23, 30), datetime(2024, 2, 29, 1), datetime(2026, 12, 31, 23, 59, 59, 999999)]


@pytest.mark.parametrize(
    ("transform", "values"),
    [
        *[(name, TIMES) for name in ["identity", "year", "month", "day", "hour", "bucket[64]"]],
        *[(name, [time.date() for time in TIMES]) for name in ["year", "day", "bucket[64]"]],
        *[(name, [-11, 3, 26]) for name in ["identity", "truncate[10]", "bucket[64]"]],
        *[(name, ["a/b c", "zz", "é%41"]) for name in ["identity", "truncate[1]", "bucket[64]"]],
        *[(name, [Decimal(text) for text in ["-1.25", "0.50", "3.75"]]) for name in ["truncate[50]", "bucket[64]"]],
    ],
    ids=lambda part: type(part[0]).__name__ if isinstance(part, list) else part,
)
def test_hidden_partitions_skip_files(client, folder, transform, values):
    rows = pa.table({"id": [0, 1, 2, 3], "v": [*values, None]})
    table = iceberg.create(folder, rows.schema)
    # Without these, only the partitions can tell.
    table.transaction().set_properties({"write.metadata.metrics.default": "counts"}).commit_transaction()
    partition(table, "v", transforms.parse_transform(transform))
    table.append(rows[:2])
    table.append(rows[2:])
    for id, value in enumerate(values):
        literal = (
            f"CAST('{value}' AS DECIMAL(3, 2))"
            if isinstance(value, Decimal)
            else repr(value if isinstance(value, int) else str(value))
        )
        assert all_ids(client, at(folder), f"WHERE v = {literal}") == [id]
        assert skipped(client, f"FROM {at(folder)} WHERE v = {literal}") == (3, 4)
        assert all_ids(client, at(folder), f"WHERE v >= {literal}") == list(range(id, 3))
        assert all_ids(client, at(folder), f"WHERE v <> {literal}") == [other for other in range(3) if other != id]
    assert all_ids(client, at(folder), "WHERE v IS NULL") == [3]


@pytest.mark.parametrize("column", ["name", "first name", "1st", "né"])
def test_the_partitions_may_change(anywhere, folder, column):
    table = iceberg.create(folder, named().rename_columns(["id", column]).schema)
    for ids, change in [
        ([1, 2], lambda update: update.add_identity(column)),
        ([3, 4, 5], lambda update: update.remove_field(column).add_field("id", transforms.BucketTransform(2))),
        ([7, 8], lambda update: update),
    ]:
        table.append(named(*ids).rename_columns(["id", column]))
        change(table.update_spec()).commit()
    assert all_ids(anywhere, at(folder), f"WHERE \"{column}\" = 'n1'") == [1, 3, 7]
    assert all_ids(anywhere, at(folder), f'WHERE "{column}" IS NULL OR id = 8') == [5, 8]


@pytest.mark.parametrize("names_its_file", [True, False])
def test_position_deletes_and_then_vectors(anywhere, folder, table, names_its_file):
    iceberg.delete_by_positions(folder, with_ids(1), names_its_file)
    iceberg.delete_by_positions(folder, with_ids(3, 5), names_its_file)
    assert all_ids(anywhere, at(folder)) == sorted(iceberg.load(folder).scan().to_arrow()["id"].to_pylist()) == [2, 4]
    assert anywhere.rows(f"SELECT count(*), min(id), max(id) FROM {at(folder)}") == [(2, 2, 4)]
    iceberg.delete_by_vectors(folder, with_ids(1, 2, 3))
    assert all_ids(anywhere, at(folder)) == [4]


def test_equality_deletes_hold_for_earlier_rows_alone(anywhere, folder, table):
    iceberg.delete_by_keys(folder, {1: ("id", [1, 5, 4]), 2: ("name", ["n1", None, "other"])})
    iceberg.load(folder).append(named(1, 6))
    assert all_ids(anywhere, at(folder)) == [1, 2, 3, 4, 6]
    iceberg.delete_by_keys(folder, {2: ("name", ["n0"])})
    iceberg.load(folder).update_schema().delete_column("name").commit()
    assert anywhere.rows(f"FROM {at(folder)} ORDER BY id") == [(1,), (3,)]


def test_equality_deletes_hold_in_their_partition_alone(anywhere, folder):
    table = iceberg.create(folder, NAMED)
    partition(table, "name")
    table.append(named(1, 2, 3, 4))
    iceberg.delete_by_keys(folder, {1: ("id", [1, 2])}, {"name": "n0"})
    assert all_ids(anywhere, at(folder)) == [1, 3, 4]


def cut(path, bytes):
    path.write_bytes(path.read_bytes()[:bytes])


def emptied(url):
    schema, metadata, _ = iceberg.read_avro(url)
    iceberg.write_avro(iceberg.local(url), schema, metadata, [])


def manifest_list(root):
    return iceberg.current_snapshot(root)["manifest-list"]


def manifest(root):
    return iceberg.read_avro(manifest_list(root))[2][0]["manifest_path"]


def elsewhere(metadata):
    metadata["snapshots"][-1]["manifest-list"] = "file:///etc/passwd"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: iceberg.edit(root, lambda own: own.update({"format-version": 4})), "format version 4"),
        (lambda root: add_column(root, type="geometry"), "the type geometry"),
        (lambda root: add_column(root, type="variant"), "variant"),
        (lambda root: change_files(root, file_format="ORC"), "ORC files"),
        (lambda root: change_files(root, key_metadata=b"key"), "encryption"),
        (lambda root: change_files(root, file_path="s3://elsewhere/a.parquet"), "outside the cluster's storage"),
        (lambda root: change_files(root, file_path=f"file://{root}/../../a.parquet"), "damaged"),
        (lambda root: iceberg.edit(root, elsewhere), "outside the cluster's storage"),
        (lambda root: cut(iceberg.newest(root), -9), "damaged"),
        (lambda root: cut(iceberg.local(manifest_list(root)), -20), "damaged"),
        (lambda root: cut(iceberg.local(manifest(root)), -20), "damaged"),
        (lambda root: cut(next(root.glob("data/*.parquet")), -9), "bytes, where its table's metadata says"),
        (lambda root: emptied(manifest_list(root)), "has 0 data files"),
        (lambda root: emptied(manifest(root)), "has 0 files"),
        (lambda root: iceberg.local(manifest(root)).unlink(), "not found"),
        (lambda root: next(root.glob("data/*.parquet")).unlink(), "not found"),
        (lambda root: iceberg.delete_by_positions(root, lambda _: [7]), "fewer rows"),
    ],
)
def test_a_table_is_never_read_in_part(anywhere, folder, table, damage, message):
    damage(folder)
    with pytest.raises(Error, match=message):
        all_ids(anywhere, at(folder))
