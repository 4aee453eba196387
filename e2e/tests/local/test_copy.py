import json
import threading

import pytest
from adbc_driver_manager import Error

from harness.system import until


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
    until("the staging directory to go", lambda: [path.name for path in folder.iterdir()] == [name])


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
    before = until("the staging directory to go", lambda: not list(folder.glob("_*")) and entries(folder))
    with pytest.raises(Error, match="Divide by zero"):
        copy(anywhere, "SELECT 1 / (l_orderkey - 100001) AS id FROM lineitem", f"{folder.as_uri()}/", "overwrite")
    until("the write to be cleaned up", lambda: entries(folder) == before)


def test_a_cancelled_write_leaves_the_earlier_data_whole(client, folder):
    target = f"{folder.as_uri()}/"
    copy(client, "SELECT id FROM t", target, more="STORED AS CSV")
    before = until("the staging directory to go", lambda: not list(folder.glob("_*")) and entries(folder))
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
