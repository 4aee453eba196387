"""The cache of decoded columns and filters inside a scan change how much is decoded, and never the rows."""

from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet
from pyiceberg.types import LongType

from harness import local, workers
from harness.local import resource
from lake import iceberg

ROWS = range(6000)
COLUMNS = {
    "id": ROWS,
    "far": [None if n % 11 == 0 else (-1) ** n * n**5 for n in ROWS],
    "price": [None if n % 13 == 0 else Decimal(n % 700 - 300) / 100 for n in ROWS],
    "day": [date.fromordinal(738_000 + n % 400) for n in ROWS],
    "kind": [None if n % 7 == 0 else f"a text that is not inlined {n % 5}" for n in ROWS],
    "note": [f"note {n}" for n in ROWS],
    "ratio": [n / 8 for n in ROWS],
    "flag": [None if n % 3 == 0 else n % 2 == 0 for n in ROWS],
    "tags": [[n] * (n % 3) for n in ROWS],
}
QUERIES = [
    "SELECT id, kind FROM {} WHERE id BETWEEN 2100 AND 3900",
    "SELECT * FROM {} WHERE id IN (5, 2500, 2777, 5999)",
    "SELECT * FROM {}",
    "SELECT note, price, id + 1 AS next, tags FROM {} WHERE id > 4321 AND flag",
    "SELECT * FROM {} ORDER BY id DESC LIMIT 3",
    "SELECT count(*) FROM (SELECT far, kind FROM {} LIMIT 1234)",
]


@pytest.fixture
def caching(anywhere):
    return anywhere.with_settings({"qc.optimize_from_rows": 0})


def written(path, columns=COLUMNS):
    options = {"row_group_size": 1000, "write_page_index": True, "data_page_size": 100, "write_batch_size": 50}
    parquet.write_table(pa.table(columns), path, **options)
    return f"read_parquet('{path.as_uri()}')"


def warmed(client, sql):
    """The rows of a run that the cache takes part in."""
    assert any(client.has_counted(sql, "values_from_cache") for _ in range(6))
    return client.rows(sql)


def test_any_mix_of_cached_and_decoded_columns_gives_the_same_rows(caching, folder):
    table = written(folder / "t.parquet")
    for batch_size, pushdown in [(300, False), (300, True), (77, False), (8192, True)]:
        settings = {"batch_size": batch_size, "parquet.pushdown_filters": str(pushdown).lower()}
        client = caching.with_settings({f"datafusion.execution.{key}": value for key, value in settings.items()})
        for sql in QUERIES:
            expected = duckdb.sql(sql.format(f"'{folder}/t.parquet'")).fetchall()
            assert sorted(client.rows(sql.format(table)), key=repr) == sorted(expected, key=repr), sql
    assert caching.has_counted(f"FROM {table}", "values_from_cache")
    assert not caching.with_settings({"qc.cache_columns": "false"}).has_counted(f"FROM {table}", "values_from_cache")


def test_a_replaced_file_is_decoded_again(caching, folder):
    sql = f"SELECT sum(id) FROM {written(folder / 't.parquet', {'id': [1, 2]})}"
    assert warmed(caching, sql) == [(3,)]
    written(folder / "t.parquet", {"id": [3, 4]})
    # The coordinator may still have the listing, and then notices as it does without the cache.
    try:
        assert caching.value(sql) == 7
    except Exception as error:
        assert "has changed" in str(error)
    assert warmed(caching, sql) == [(7,)]


def test_a_column_that_is_read_as_another_type_is_another_column(caching, folder):
    written(folder / "t.parquet", {"n": [1, 2]})
    for kind, expected in [("BIGINT", 2), ("DECIMAL(9, 2)", Decimal("2.00")), ("TEXT", "2")]:
        create = f"CREATE EXTERNAL TABLE x (n {kind}) STORED AS PARQUET LOCATION '{folder.as_uri()}/';"
        assert [caching.value(f"{create} SELECT n FROM x ORDER BY n DESC LIMIT 1") for _ in range(4)] == [expected] * 4


def test_a_lake_tables_deletes_and_new_columns_hold_for_cached_rows(caching, folder):
    rows = pa.table({"id": [1, 2, 3], "n": [10, 20, 30]})
    iceberg.create(folder, rows.schema).append(rows)
    sql = f"SELECT id, n FROM '{folder.as_uri()}/' ORDER BY id"
    assert warmed(caching, sql) == [(1, 10), (2, 20), (3, 30)]
    iceberg.load(folder).update_schema().delete_column("n").commit()
    iceberg.load(folder).update_schema().add_column("n", LongType()).commit()
    assert warmed(caching, sql) == [(1, None), (2, None), (3, None)]
    iceberg.delete_by_keys(folder, {1: ("id", [2])})
    assert [caching.rows(sql) for _ in range(3)] == [[(1, None), (3, None)]] * 3


def test_the_cache_gives_way_to_a_query(folder, tmp_path):
    sql = f"SELECT max(note) FROM {written(folder / 't.parquet')} WHERE note LIKE '%7'"
    cluster = resource("QueryCluster", "c", storage=[{"name": "here", "url": folder.as_uri()}])
    with local.serve(cluster) as served, workers.start(tmp_path / "spill", "--memory-bytes=400000000") as worker:
        client = workers.on(served, [worker], optimize_from_rows=0)
        assert warmed(client, sql) == [("note 997",)] and worker.gauge("column_cache_bytes") > 0
        assert "ResourceExhausted" in client.refusal(sql.replace("max(note)", "lpad(note, 2000000000)"))
        assert worker.gauge("column_cache_bytes") == 0


def test_only_a_wide_scan_filters_its_own_rows(anywhere, folder):
    table = written(folder / "t.parquet", COLUMNS | {f"more{n}": ROWS for n in range(3)})
    wide = f"SELECT * FROM {table} WHERE note LIKE '%777'"
    assert anywhere.has_counted(wide, "pushdown_rows_pruned")
    assert sorted(row[0] for row in anywhere.rows(wide)) == [777, 1777, 2777, 3777, 4777, 5777]
    for other in [wide.replace("*", "id, kind"), f"SELECT * FROM {table} WHERE 6 / (id + 1) = 6"]:
        assert not anywhere.has_counted(other, "pushdown_rows_pruned")
