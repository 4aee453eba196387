"""Files that a query names by their path."""

import contextlib

import pyarrow as pa
import pytest
from adbc_driver_manager import Error

from harness.files import table
from harness.system import PROGRAMS, CommandFailed, run


def test_a_pattern_takes_only_the_files_that_match(anywhere, folder):
    rows = {
        name: pa.table({"n": [n]}) for n, name in enumerate(["a1.parquet", "a2.parquet", "b.parquet", "d/a3.parquet"])
    }
    table(folder, rows | {"notes.csv": "n\n9\n"})
    root = folder.as_uri()
    for source, expected in [
        (f"'{root}/a*.parquet'", [0, 1]),
        (f"'{folder}/a?.parquet' AS x", [0, 1]),
        (f"'{root}/**/a*.parquet'", [0, 1, 3]),
        (f"'{root}/d'", [3]),
        (f'"{root}/notes.csv"', [9]),
        (f"parquet.`{root}/d`", [3]),
        (f"read_parquet(['{root}/b.parquet', '{root}/d/*'], union_by_name = true)", [2, 3]),
    ]:
        assert anywhere.column(f"SELECT n FROM {source} ORDER BY n") == expected, source
    assert anywhere.value(f"SELECT b.n FROM '{root}/b.parquet'") == 2
    with pytest.raises(Error, match=r"no file at .* matches z\*"):
        anywhere.rows(f"FROM '{root}/z*'")


def test_a_reader_takes_duckdbs_options(anywhere, folder):
    table(folder, {"a.txt": "title\n1|NA\n2|x\n", "k=1/b.json": '{"a": 1}\n', "k=2/b.json": '{"a": 2}\n'})
    options = "delim = '|', header = false, skip := 1, nullstr => 'NA', columns = {'n': 'INT', 's': 'TEXT'}"
    assert anywhere.rows(f"SELECT n, s FROM read_csv('{folder}/a.txt', {options}) ORDER BY n") == [(1, None), (2, "x")]
    assert anywhere.rows(f"SELECT a, k FROM read_json('{folder}/*/*.json') ORDER BY a") == [(1, "1"), (2, "2")]
    with pytest.raises(Error, match='unknown option "ignore_errors"'):
        anywhere.rows(f"FROM read_csv('{folder}/a.txt', ignore_errors = true)")


def test_a_path_is_within_the_clusters_storage(client, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    for source in [f"'{tmp_path}/a.csv'", f"read_csv('{tmp_path.as_uri()}/*.csv')"]:
        with pytest.raises(Error, match="outside the cluster's storage"):
            client.rows(f"FROM {source}")


def test_exec_without_a_manifest_reads_the_callers_files(tmp_path):
    table(tmp_path, {"my data/a 100%.csv": "Id\n1\n", "my data/b.csv": "Id\n2\n"})

    def answer(sql):
        return run(PROGRAMS / "querycluster", "exec", "--format=csv", "-c", sql).splitlines()[1]

    with contextlib.chdir(tmp_path / "my data"):
        for source, total in [("a 100%.csv", "1"), ("*.csv", "3"), ("../my data/b.csv", "2"), (f"{tmp_path}/*/", "3")]:
            assert answer(f"SELECT sum(id) FROM '{source}'") == total, source
    with pytest.raises(CommandFailed, match="read-only"):
        answer(f"COPY (SELECT 1) TO '{tmp_path.as_uri()}/out.csv'")
