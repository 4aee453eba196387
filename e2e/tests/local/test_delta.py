"""Delta tables, by their path. `deltalake` writes what it can."""

import json
import re
import shutil
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from deltalake import DeltaTable, write_deltalake
from pyarrow import compute, parquet

from lake import delta
from lake.delta import add, commit, field, metadata, protocol, struct

ID = field("id", "long")


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def at(root):
    return f"'{root.as_uri()}/'"


def all_ids(client, table, rest=""):
    return client.column(f"SELECT id FROM {table} {rest} ORDER BY id")


def skipped(client, sql):
    [counts] = set(re.findall(r"files_skipped=(\d+) of (\d+)", str(client.rows(f"EXPLAIN {sql}"))))
    return tuple(map(int, counts))


def every(step):
    return lambda rows: [at for at, id in enumerate(rows["id"].to_pylist()) if id % step == 0]


@pytest.fixture
def edited(folder):
    """Its versions have 1 to 3, 1 to 5, and those without 2."""
    write_deltalake(folder, ids(1, 2, 3))
    write_deltalake(folder, ids(4, 5), mode="append")
    DeltaTable(folder).delete("id = 2")
    return folder


def test_a_directory_is_read_by_its_log(anywhere, edited):
    for table in [at(edited), f"delta_scan({at(edited)})", f"delta.`{edited.as_uri()}`"]:
        assert all_ids(anywhere, table) == [1, 3, 4, 5]
    assert anywhere.value(f"CREATE EXTERNAL TABLE d STORED AS DELTA LOCATION {at(edited)}; SELECT sum(id) FROM d") == 13


def test_parquet_means_every_file_and_a_parent_directory_is_refused(client, edited):
    assert all_ids(client, f"read_parquet({at(edited)})") == [1, 1, 2, 3, 3, 4, 5]
    shutil.copytree(edited, edited / "../parent/inner")
    with pytest.raises(Error, match="parent/inner is a Delta table"):
        all_ids(client, at(edited.parent / "parent"))


@pytest.mark.parametrize("part", ["t/day=1/", "t/day=1", "t/*/*.parquet", "*/"])
def test_a_part_of_a_table_is_not_taken_for_plain_files(client, folder, part):
    write_deltalake(folder / "t", pa.table({"id": [1, 2], "day": [1, 1]}), partition_by=["day"])
    (folder / "beside.csv").write_text("id\n7\n")
    with pytest.raises(Error, match="include deleted rows"):
        client.rows(f"FROM '{folder.as_uri()}/{part}'")
    assert client.rows(f"FROM '{folder.as_uri()}/*.csv'") == [(7,)]


@pytest.mark.parametrize("pushdown", ["false", "true"])
def test_a_condition_on_a_structs_field_holds(anywhere, folder, pushdown):
    write_deltalake(folder, pa.table({"id": [1, 2], "s": [{"x": 1}, {"x": 2}]}))
    client = anywhere.with_headers({"x-qc-set-datafusion.execution.parquet.pushdown_filters": pushdown})
    assert client.column(f"SELECT id FROM {at(folder)} WHERE s.x = 2") == [2]


def test_a_location_may_change_its_kind_and_its_table(client, folder):
    parquet.write_table(ids(7), folder / "plain.parquet")
    assert all_ids(client, at(folder)) == [7]
    for rows in [[1, 2], [3, 4]]:
        write_deltalake(folder, ids(*rows))
        assert all_ids(client, at(folder)) == rows
        shutil.rmtree(folder / "_delta_log")
    assert all_ids(client, at(folder)) == [1, 2, 3, 4, 7]


def test_earlier_versions_and_the_history(anywhere, client, edited):
    table = at(edited)
    history = client.rows(f"DESCRIBE HISTORY {table}")
    assert [(version, operation) for version, _, operation in history] == [(2, "DELETE"), (1, "WRITE"), (0, "WRITE")]
    assert all_ids(anywhere, table, "VERSION AS OF 0") == [1, 2, 3]
    assert all_ids(anywhere, table, f"FOR TIMESTAMP AS OF '{history[1][1]}' AS t") == [1, 2, 3, 4, 5]
    assert all_ids(anywhere, table, "TIMESTAMP AS OF now() + INTERVAL '1' DAY") == [1, 3, 4, 5]
    assert anywhere.column(f"SELECT id FROM {table} VERSION AS OF 1 EXCEPT SELECT id FROM {table}") == [2]


def test_a_time_without_a_zone_is_in_the_sessions(client, folder):
    for hour in [10, 11]:
        first = [protocol(), metadata(ID)] if hour == 10 else []
        commit(folder, *first, add(folder, ids(hour)), at=datetime(2026, 1, 31, hour, tzinfo=UTC).timestamp())
    assert all_ids(client, at(folder), "TIMESTAMP AS OF '2026-01-31 11:59:59.999'") == [10]
    assert all_ids(client, at(folder), "TIMESTAMP AS OF '2026-01-31 12:00:00'") == [10, 11]
    assert all_ids(client, at(folder), "TIMESTAMP AS OF '2026-01-31 11:00:00+00:00'") == [10, 11]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT * FROM {} VERSION AS OF 3", "no version 3"),
        ("SELECT * FROM {} TIMESTAMP AS OF '2001-01-01'", "no version as early"),
        ("SELECT * FROM {} TIMESTAMP AS OF (SELECT now() FROM t)", "a constant time"),
        ("SELECT * FROM t VERSION AS OF 0", "only a Delta or Iceberg table has versions"),
        ("DESCRIBE HISTORY named", "only a Delta or Iceberg table has versions"),
        ("COPY t TO {} STORED AS PARQUET OPTIONS (mode 'overwrite')", "which COPY would damage"),
        ("COPY t TO 'ROOT/day=1/a.parquet'", "which COPY would damage"),
        ("COPY t TO 'ROOT/_delta_log/00000000000000000003.json'", "which COPY would damage"),
    ],
)
def test_what_is_refused(client, edited, sql, message):
    with pytest.raises(Error, match=message):
        client.rows(sql.format(at(edited)).replace("ROOT", edited.as_uri()))
    assert all_ids(client, at(edited)) == [1, 3, 4, 5]


def test_an_alias_may_be_a_keyword_of_versions(client):
    assert client.value("SELECT count(before.id) FROM t before") == 3


def test_a_statement_sees_one_version(client, folder):
    commit(folder, protocol(), metadata(ID), add(folder, ids(0)))
    table, is_done = at(folder), threading.Event()

    def append():
        while not is_done.wait(0.02):
            commit(folder, add(folder, ids(1)))

    writer = threading.Thread(target=append)
    writer.start()
    try:
        counts = ", ".join(f"(SELECT count(*) FROM {name})" for name in [table, f"delta_scan({table})"] * 4)
        seen = [set(client.rows(f"SELECT {counts}")[0]) for _ in range(5)]
    finally:
        is_done.set()
        writer.join()
    assert [len(counts) for counts in seen] == [1] * 5
    assert min(seen[-1]) > min(seen[0])
    assert client.value(f"SELECT count(*) FROM {table}") == len(delta.commits(folder))


def test_a_checkpoint_stands_for_the_commits_before_it(anywhere, edited):
    DeltaTable(edited).create_checkpoint()
    write_deltalake(edited, ids(6), mode="append")
    for path in delta.commits(edited)[:2]:
        path.unlink()
    assert all_ids(anywhere, at(edited)) == [1, 3, 4, 5, 6]
    with pytest.raises(Error, match="at version 1"):
        all_ids(anywhere, at(edited), "VERSION AS OF 1")


def checkpoint_of(root):
    """The rows of a checkpoint, which is then removed with the commits."""
    DeltaTable(root).create_checkpoint()
    [path] = (root / "_delta_log").glob("*.checkpoint.parquet")
    rows = parquet.read_table(path)
    shutil.rmtree(root / "_delta_log")
    (root / "_delta_log/_sidecars").mkdir(parents=True)
    return rows


def test_a_checkpoint_in_parts(anywhere, edited):
    rows = checkpoint_of(edited)
    for part, some in enumerate([rows[:2], rows[2:]], 1):
        parquet.write_table(some, edited / f"_delta_log/{2:020}.checkpoint.{part:010}.{2:010}.parquet")
    assert all_ids(anywhere, at(edited)) == [1, 3, 4, 5]


@pytest.mark.parametrize("sidecar", ["files.parquet", "http://127.0.0.1:1/files.parquet?X-Amz-Signature=1"])
def test_a_checkpoint_with_sidecars(anywhere, edited, sidecar):
    rows, stored = checkpoint_of(edited), edited / "_delta_log/_sidecars/files.parquet"
    parquet.write_table(rows.filter(compute.is_valid(rows["add"])).select(["add"]), stored)
    actions = [{"checkpointMetadata": {"version": 2}}, protocol("v2Checkpoint"), metadata(ID)]
    actions.append({"sidecar": {"path": sidecar, "sizeInBytes": stored.stat().st_size, "modificationTime": 0}})
    name = f"{2:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
    (edited / "_delta_log" / name).write_text("\n".join(map(json.dumps, actions)))
    if "://" not in sidecar:
        assert all_ids(anywhere, at(edited)) == [1, 3, 4, 5]
        return
    with pytest.raises(Error, match="outside the table"):
        all_ids(anywhere, at(edited))


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("pushdown", ["false", "true"])
def test_deletion_vectors(anywhere, folder, inline, pushdown):
    files = [add(folder, ids(*range(start, start + 3000)), row_group_size=500) for start in [0, 3000]]
    commit(folder, protocol(), metadata(ID), *files)
    delta.delete_by_vectors(folder, every(6), inline)
    delta.delete_by_vectors(folder, lambda rows: sorted({*every(3)(rows), *range(500, 1000)}), inline)
    left = [id for id in range(6000) if id % 3 and not 500 <= id % 3000 < 1000]
    client = anywhere.with_headers({"x-qc-set-datafusion.execution.parquet.pushdown_filters": pushdown})
    table = at(folder)
    assert all_ids(client, table) == left
    assert client.rows(f"SELECT count(*), min(id) FROM {table}") == [(len(left), 1)]
    assert all_ids(client, table, "WHERE id BETWEEN 400 AND 1100") == [id for id in left if 400 <= id <= 1100]
    assert client.column(f"SELECT id FROM {table} ORDER BY id DESC LIMIT 4") == left[:-5:-1]
    assert len(client.column(f"SELECT id FROM {table} WHERE id >= 1000 AND id < 3000 LIMIT 900")) == 900
    assert len(all_ids(client, table, "VERSION AS OF 1")) == 5000


@pytest.mark.parametrize("mode", ["name", "id"])
def test_columns_are_mapped(anywhere, folder, mode):
    def stored(number, kind):
        # By id, the name in a file plays no part.
        return pa.field(f"{'c' if mode == 'name' else 'x'}{number}", kind, metadata={"PARQUET:field_id": str(number)})

    inner = pa.struct([stored(4, pa.string()), stored(5, pa.int32())])
    schema = pa.schema([stored(1, pa.int64()), stored(2, pa.int64()), stored(3, pa.list_(inner))])
    rows = pa.Table.from_arrays([[1], [2], pa.array([[("s", 5)]], pa.list_(inner))], schema=schema)

    def columns(first, second, *fields):
        items = {"type": "array", "elementType": struct(*fields), "containsNull": True}
        own = [field("a", "long", first), field("b", "long", second), field("l", items, 3), field("p", "date", 6)]
        return metadata(*own, partition_by=("p",), mapping=mode)

    earlier = columns(1, 2, field("s", "string", 4), field("n", "integer", 5))
    commit(folder, protocol("columnMapping"), earlier, add(folder, rows, {"c6": "2026-01-02"}))
    commit(folder, columns(2, 7, field("m", "integer", 5), field("s", "string", 8)))
    day = date(2026, 1, 2)
    assert anywhere.rows(f"FROM {at(folder)} VERSION AS OF 0") == [(1, 2, [{"s": "s", "n": 5}], day)]
    assert anywhere.rows(f"FROM {at(folder)} WHERE a = 2 AND b IS NULL") == [(2, None, [{"m": 5, "s": None}], day)]


def test_types_are_widened(anywhere, folder):
    narrow = {"n": "integer", "x": "float", "d": "decimal(4,1)", "t": "date"}
    wide = {"n": "long", "x": "double", "d": "decimal(9,3)", "t": "timestamp_ntz"}
    values = {"n": pa.array([7], pa.int32()), "x": pa.array([0.5], pa.float32()), "d": [Decimal("123.4")]}
    file = add(folder, pa.table(values | {"t": [date(2026, 1, 2)]}))
    commit(folder, protocol("typeWidening", "timestampNtz"), metadata(*map(field, narrow, narrow.values())), file)
    changes = {name: {"delta.typeChanges": [{"fromType": narrow[name], "toType": wide[name]}]} for name in wide}
    commit(folder, metadata(*[field(name, wide[name], **changes[name]) for name in wide]))
    sql = f"FROM {at(folder)} WHERE n < 5000000000 AND d = 123.4 AND t < '2026-01-02 00:00:01'"
    assert anywhere.rows(sql) == [(7, 0.5, Decimal("123.400"), datetime(2026, 1, 2))]


def test_partition_values_of_every_type(anywhere, folder):
    values = {
        "byte": ("-3", -3),
        "long": ("9007199254740993", 9007199254740993),
        "double": ("1.5E10", 1.5e10),
        "decimal(5,2)": ("12.30", Decimal("12.3")),
        "boolean": ("true", True),
        "string": ("a/b=c %20é", "a/b=c %20é"),
        "binary": ("\x01A", b"\x01A"),
        "date": ("9999-12-31", date(9999, 12, 31)),
        "timestamp": ("2026-01-02 03:04:05.000006", datetime(2026, 1, 2, 3, 4, 5, 6, UTC)),
        "timestamp_ntz": ("2026-01-02 03:04:05", datetime(2026, 1, 2, 3, 4, 5)),
    }
    names = tuple(f"p{number}" for number in range(len(values)))
    files = [
        add(folder, ids(1), {name: text for name, (text, _) in zip(names, values.values(), strict=True)}),
        add(folder, ids(2), dict.fromkeys(names)),
        add(folder, ids(3), dict.fromkeys(names, "")),
    ]
    commit(folder, protocol("timestampNtz"), metadata(ID, *map(field, names, values), partition_by=names), *files)
    nulls = [None] * len(names)
    expected = [(1, *(value for _, value in values.values())), (2, *nulls), (3, *nulls)]
    assert anywhere.rows(f"FROM {at(folder)} ORDER BY id") == expected
    for name in names:
        assert all_ids(anywhere, at(folder), f"WHERE {name} IS NULL") == [2, 3]


def test_files_are_skipped_before_they_are_opened(client, folder):
    for n in range(4):
        rows = {"id": [10 * n, 10 * n + 5], "day": [date(2024 + n, 1, 1)] * 2, "x": [float(n), n + 0.5]}
        more = {"s": [f"{n}" * 99] * 2, "ts": [datetime(2026, 1, 1 + n, 0, 0, 0, 999, UTC)] * 2}
        write_deltalake(folder, pa.table(rows | more), mode="append", partition_by=["day"])
    for directory in sorted(folder.glob("day=*"))[1:]:
        shutil.rmtree(directory)
    for condition in [
        "day = '2024-01-01'",
        "year(day) = 2024",
        "id IN (0, 5)",
        "x < 0.7",
        f"s = '{'0' * 99}'",
        "ts > '2026-01-01 00:00:00.0005+00:00' AND ts < '2026-01-01 12:00:00'",
    ]:
        assert skipped(client, f"FROM {at(folder)} WHERE {condition}") == (3, 4), condition
        assert all_ids(client, at(folder), f"WHERE {condition}") == [0, 5], condition
    assert skipped(client, f"FROM {at(folder)} WHERE id < 0") == (4, 4)
    assert all_ids(client.distributed(), at(folder), "WHERE id < 0") == []


def test_no_answer_comes_from_bounds_that_are_not_exact(anywhere, folder):
    wide = Decimal("12345678901234567890.123")
    rows = {"s": ["a" * 200, "z" * 200], "x": [1.0, float("nan")], "d": pa.array([wide] * 2, pa.decimal128(30, 3))}
    write_deltalake(folder, pa.table(rows))
    assert anywhere.value(f"SELECT max(s) FROM {at(folder)}") == "z" * 200
    assert anywhere.value(f"SELECT count(*) FROM {at(folder)} WHERE x > 5") == 1
    assert anywhere.value(f"SELECT count(*) FROM {at(folder)} WHERE d = CAST('{wide}' AS DECIMAL(30, 3))") == 2


def cut(path, bytes):
    path.write_bytes(path.read_bytes()[:bytes])


def data_file(root):
    return root / delta.live_files(root)[0]["path"]


def with_vector(damage):
    return lambda root: (delta.delete_by_vectors(root, every(1)), damage(next(root.glob("deletion_vector*"))))


def flip(path):
    stored = bytearray(path.read_bytes())
    stored[-6] ^= 1
    path.write_bytes(stored)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: commit(root, protocol("timeMachine")), "timeMachine"),
        (lambda root: commit(root, protocol("variantType"), metadata(field("id", "variant"))), "variantType"),
        (lambda root: delta.commits(root)[1].unlink(), "log cannot be read"),
        (lambda root: cut(delta.commits(root)[2], -9), "log cannot be read"),
        (lambda root: cut(delta.commits(root)[2], 0), "it is empty"),
        (lambda root: data_file(root).unlink(), "not found"),
        (lambda root: cut(data_file(root), -9), r"\.parquet"),
        (lambda root: commit(root, delta.added("file:///etc/passwd", 9, {}, {"numRecords": 1})), "outside the cluster"),
        (lambda root: commit(root, delta.added("../../../x.parquet", 9, {}, {"numRecords": 1})), "outside the cluster"),
        (lambda root: commit(root, metadata(field("id", "date"))), "stored as Int64"),
        (with_vector(lambda path: path.unlink()), "not found"),
        (with_vector(lambda path: cut(path, -3)), "cut off"),
        (with_vector(flip), "wrong checksum"),
    ],
)
def test_a_table_is_never_read_in_part(anywhere, edited, damage, message):
    damage(edited)
    with pytest.raises(Error, match=message):
        all_ids(anywhere, at(edited))
