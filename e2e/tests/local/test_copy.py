import csv
import json
import threading

import pytest
from adbc_driver_manager import Error
from pyarrow import dataset

from harness import local
from harness.files import table
from harness.local import resource
from harness.system import PROGRAMS, run, until

PARQUET_BY_K = "STORED AS PARQUET PARTITIONED BY (k)"
HIVE_NAMES = {
    "München": "München",
    "日本": "日本",
    "x=y": "x%3Dy",
    "10:00": "10%3A00",
    "a b+c": "a b+c",
    "a/b": "a%2Fb",
    "%41": "%2541",
    "it's": "it%27s",
    "#?*[]{}^~|": "%23%3F%2A%5B%5D%7B}%5E~|",
}
EARLIER_NAMES = HIVE_NAMES | {
    "München": "M%C3%BCnchen",
    "日本": "%E6%97%A5%E6%9C%AC",
    "x=y": "x=y",
    "10:00": "10:00",
    "it's": "it's",
    "#?*[]{}^~|": "%23%3F%2A%5B%5D%7B%7D%5E%7E%7C",
}


def copy(client, query, target, mode=None, more="STORED AS PARQUET"):
    options = f"OPTIONS (mode '{mode}')" if mode else ""
    return client.value(f"COPY ({query}) TO '{target}' {more} {options}")


def read(client, target, sql="SELECT id FROM x ORDER BY id", kind="PARQUET"):
    return client.column(f"CREATE EXTERNAL TABLE x STORED AS {kind} LOCATION '{target}'; {sql}")


def entries(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def test_the_three_modes(anywhere, folder):
    target = f"{folder.as_uri()}/out/"
    assert copy(anywhere, "SELECT id FROM t", target) == 3
    with pytest.raises(Error, match="already holds data"):
        copy(anywhere, "SELECT id FROM t", target)
    with pytest.raises(Error, match="unknown mode"):
        copy(anywhere, "SELECT id FROM t", target, "replace")
    copy(anywhere, "SELECT id + 3 AS id FROM t WHERE id = 1", target, "append")
    assert read(anywhere, target) == [1, 2, 3, 4]
    rewrite = f"COPY (SELECT id * 2 AS id FROM x) TO '{target}' STORED AS PARQUET OPTIONS (mode 'overwrite')"
    assert read(anywhere, target, f"{rewrite}; SELECT id FROM x ORDER BY id") == [2, 4, 6, 8]
    assert copy(anywhere, "SELECT id FROM t WHERE id > 9", target, "overwrite") == 0
    assert read(anywhere, target) == []


@pytest.mark.parametrize(("name", "kind"), [("a b.parquet", "PARQUET"), ("a.tsv.gz", "CSV"), ("a.json", "JSON")])
def test_a_single_file_is_what_its_name_says(client, folder, name, kind):
    target = f"{folder.as_uri()}/{name}"
    copy(client, "SELECT * FROM t", target, more="")
    copy(client, "SELECT * FROM t WHERE id < 3", target, "overwrite", more="")
    assert read(client, target, kind=kind) == [1, 2]
    assert [path.name for path in folder.iterdir()] == [name]


def test_partitions_are_written_and_all_overwritten(anywhere, folder):
    target, by = f"{folder.as_uri()}/out", "STORED AS PARQUET PARTITIONED BY (s)"
    copy(anywhere, "SELECT * FROM t", target, more=by)
    assert read(anywhere, target, "SELECT s FROM x ORDER BY id") == ["a", "b", None]
    copy(anywhere, "SELECT id, nullif(id - 1, 2) AS s FROM t", target, "overwrite", more=by)
    assert read(anywhere, target, "SELECT s FROM x ORDER BY id") == ["0", "1", None]
    copy(anywhere, "SELECT 7 AS id, 'é/=%41' AS s", target, "overwrite", more=by)
    assert read(anywhere, target, "SELECT s FROM x") == ["é/=%41"]
    copy(anywhere, "SELECT * FROM t WHERE id > 9", target, "overwrite", more=by)
    assert read(anywhere, target, "SELECT id || s FROM x") == []


def test_a_write_that_would_spoil_other_files_is_refused(client, folder):
    target = f"{folder.as_uri()}/out/"
    copy(client, "SELECT id FROM t", target)
    with pytest.raises(Error, match="cannot append csv files beside"):
        copy(client, "SELECT id FROM t", target, "append", "STORED AS CSV")
    with pytest.raises(Error, match="not the name of a csv file"):
        copy(client, "SELECT id FROM t", f"{target}a.parquet", more="STORED AS CSV")
    (folder / "linking").mkdir()
    (folder / "linking/old").symlink_to(folder / "out")
    with pytest.raises(Error, match="linking/old is a link out of it"):
        copy(client, "SELECT id FROM t", f"{folder.as_uri()}/linking/", "overwrite")
    assert read(client, target) == [1, 2, 3]


def test_a_failed_write_leaves_the_earlier_data_whole(anywhere, folder):
    copy(anywhere, "SELECT id FROM t", f"{folder.as_uri()}/")
    before = entries(folder)
    with pytest.raises(Error, match="Divide by zero"):
        copy(anywhere, "SELECT 1 / (l_orderkey - 100001) AS id FROM lineitem", f"{folder.as_uri()}/", "overwrite")
    until("the write to be cleaned up", lambda: entries(folder) == before)


def test_a_cancelled_write_leaves_the_earlier_data_whole(client, folder):
    target = f"{folder.as_uri()}/"
    copy(client, "SELECT id FROM t", target, more="STORED AS CSV")
    before = entries(folder)
    endless = "SELECT value AS id FROM generate_series(1, 1000000000000)"
    with client.connect() as connection, connection.cursor() as cursor:

        def cancel_once_writing():
            until("the write to begin", lambda: list(folder.glob("_qc-staging-*/*")))
            seen_meanwhile.extend(read(client, target, kind="CSV"))
            cursor.adbc_cancel()

        seen_meanwhile = []
        threading.Thread(target=cancel_once_writing).start()
        with pytest.raises(Error, match="CANCELLED"):
            cursor.execute(f"COPY ({endless}) TO '{target}' STORED AS CSV OPTIONS (mode 'overwrite')")
    assert seen_meanwhile == [1, 2, 3]
    until("the write to be cleaned up", lambda: entries(folder) == before)


def test_a_swap_that_was_cut_short_shows_one_side_of_it(client, folder):
    (folder / "old.csv").write_text("id\n1\n")
    (folder / "new.csv").write_text("id\n2\n")
    for hidden, expected in [("new.csv", [1]), ("old.csv", [2])]:
        (folder / "_qc-swap-1").write_text(json.dumps([hidden]))
        assert read(client, folder.as_uri(), kind="CSV") == expected


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def one_row_for_each(keys):
    return f"SELECT 2 AS id, unnest([{', '.join(map(quoted, keys))}]) AS k"


def test_csv_keeps_the_empty_text_apart_from_null(anywhere, folder):
    rows = "SELECT * FROM (VALUES (1, '', 1.5), (2, NULL, NULL), (3, 'a \"b\", c', 2.5)) v(id, s, n) ORDER BY id"
    for name in ["a.csv", "a.tsv.gz", "out/"]:
        target = f"{folder.as_uri()}/{name}"
        copy(anywhere, rows, target, more="STORED AS CSV")
        assert read(anywhere, target, "SELECT s FROM x ORDER BY id", "CSV") == ["", None, 'a "b", c']
    lines = (folder / "a.csv").read_text().splitlines()
    assert lines[:3] == ["id,s,n", '1,"",1.5', "2,,"]
    assert list(csv.reader(lines))[3] == ["3", 'a "b", c', "2.5"]


@pytest.mark.parametrize("first", ["id", "a name, in quotes"])
def test_a_csv_column_of_only_empty_texts_reads_back(client, folder, first):
    target = f"{folder.as_uri()}/a.csv"
    copy(client, f"SELECT id AS \"{first}\", '' AS s FROM t", target, more="")
    assert read(client, target, "SELECT s FROM x", "CSV") == [""] * 3


@pytest.mark.parametrize(("columns", "options"), [("s", ""), ("id, s", "OPTIONS ('format.quote_style' 'always')")])
def test_csv_that_cannot_hold_the_empty_text_refuses_it(client, folder, columns, options):
    def write(text):
        query = f"SELECT {columns} FROM (VALUES (1, {text}), (2, NULL)) v(id, s)"
        return copy(client, query, f"{folder.as_uri()}/a.csv", more=options)

    with pytest.raises(Error, match="cannot tell the empty text from NULL.*null_value"):
        write("''")
    until("the write to be cleaned up", lambda: entries(folder) == {})
    assert write("'a'") == 2
    assert read(client, folder.as_uri(), "SELECT s FROM x", "CSV") == ["a", None]


def test_partition_directories_are_named_as_hive_names_them(anywhere, folder):
    copy(anywhere, one_row_for_each(HIVE_NAMES), f"{folder.as_uri()}/", more=PARQUET_BY_K)
    assert {path.name for path in folder.iterdir()} == {f"k={name}" for name in HIVE_NAMES.values()}
    assert sorted(read(anywhere, folder.as_uri(), "SELECT k FROM x")) == sorted(HIVE_NAMES)
    assert sorted(dataset.dataset(folder, partitioning="hive").to_table()["k"].to_pylist()) == sorted(HIVE_NAMES)


def test_directories_of_earlier_versions_read_the_same_beside_new_ones(anywhere, folder):
    create = table(folder, {f"k={name}/a.csv": "id\n1\n" for name in EARLIER_NAMES.values()})
    assert sorted(anywhere.column(f"{create} SELECT k FROM x")) == sorted(HIVE_NAMES)
    target, by = f"{folder.as_uri()}/", "STORED AS CSV PARTITIONED BY (k)"
    copy(anywhere, one_row_for_each(HIVE_NAMES), target, "append", by)
    assert dict(anywhere.rows(f"{create} SELECT k, sum(id) FROM x GROUP BY k")) == dict.fromkeys(HIVE_NAMES, 3)
    for key in ["München", "x=y", "%41"]:
        assert anywhere.column(f"{create} SELECT id FROM x WHERE k = {quoted(key)} ORDER BY id") == [1, 2]
    copy(anywhere, one_row_for_each(["München"]), target, "overwrite", by)
    assert anywhere.rows(f"{create} SELECT * FROM x") == [(2, "München")]


@pytest.mark.parametrize(
    ("kind", "columns", "by", "message"),
    [
        ("PARQUET", "'two' AS amount, 'b' AS k", "k", "amount"),
        ("PARQUET", "[2] AS amount, 'b' AS k", "k", "amount"),
        ("PARQUET", "2 AS \"Amount\", 'b' AS k", "k", "Amount"),
        ("PARQUET", "2 AS amount, 'b' AS k", "", "(?i)partition"),
        ("PARQUET", "2 AS amount, 'b' AS other", "other", "(?i)partition"),
        ("PARQUET", "2 AS amount, 'b' AS k, 'c' AS other", "k, other", "(?i)partition"),
        ("JSON", "{a: 2} AS amount, 'b' AS k", "k", "amount"),
        ("CSV", "2 AS \"Amount\", 'b' AS k", "k", "Amount"),
        ("CSV", "'two' AS amount, 'b' AS k", "k", "amount"),
        ("CSV", "'1,5' AS amount, 'b' AS k", "k", "amount"),
    ],
    ids=range(10),
)
def test_an_append_that_does_not_fit_changes_nothing(client, folder, kind, columns, by, message):
    target = f"{folder.as_uri()}/"
    copy(client, "SELECT 1 AS amount, 'a' AS k", target, more=f"STORED AS {kind} PARTITIONED BY (k)")
    before = entries(folder)
    with pytest.raises(Error, match=message):
        copy(client, f"SELECT {columns}", target, "append", f"STORED AS {kind} {by and f'PARTITIONED BY ({by})'}")
    assert entries(folder) == before
    assert read(client, target, "SELECT amount FROM x", kind) == [1]


def test_directories_are_not_appended_to_a_table_without_them(client, folder):
    target = f"{folder.as_uri()}/"
    copy(client, "SELECT 1 AS id, 'a' AS k", target)
    with pytest.raises(Error, match="(?i)partition"):
        copy(client, "SELECT 2 AS id, 'b' AS k", target, "append", PARQUET_BY_K)
    assert read(client, target) == [1]


@pytest.mark.parametrize("kind", ["PARQUET", "CSV", "JSON"])
def test_an_append_may_narrow_reorder_and_add_columns(client, folder, kind):
    target, stored = f"{folder.as_uri()}/", f"STORED AS {kind}"
    copy(client, "SELECT 1 AS id, '7' AS code, DATE '2026-01-01' AS day", target, more=stored)
    copy(client, "SELECT DATE '2026-01-02' AS day, '8' AS code, 2::INT AS id, true AS new", target, "append", stored)
    assert read(client, target, "SELECT new FROM x ORDER BY id", kind) == [None, True]


def test_a_process_that_ends_with_its_write_leaves_no_staging_directory(folder, tmp_path):
    storage = [{"name": "here", "url": folder.as_uri(), "writable": True}]
    manifest = local.write(tmp_path / "cluster.yaml", resource("QueryCluster", "once", storage=storage))
    for target, more in [("a.csv", ""), ("out/", PARQUET_BY_K)]:
        sql = f"COPY (SELECT 1 AS id, 'a' AS k) TO '{folder.as_uri()}/{target}' {more}"
        run(PROGRAMS / "querycluster", "exec", manifest, "-c", sql)
    assert sorted(path.suffix for path in folder.rglob("*") if path.is_file()) == [".csv", ".parquet"]
    assert list(folder.rglob("_*")) == []
