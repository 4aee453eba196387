"""An aggregate that a query has several times is computed once, and only where that changes no answer."""

import re

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from harness import local

ROWS = range(4000)
TOTALS = "c AS (SELECT k, kind, sum(v) AS total, count(*) AS n FROM t GROUP BY 1, 2)"
SHARED = {
    f"{TOTALS} SELECT a.k, a.kind, a.total - b.total FROM c a JOIN c b ON a.k = b.k + 1 AND a.kind = b.kind": [2],
    f"{TOTALS} SELECT k, total FROM c WHERE total * 2 > (SELECT max(total) FROM c)": [2],
    f"{TOTALS} SELECT k, total FROM c UNION ALL SELECT NULL, min(total) FROM c UNION ALL SELECT -k, total FROM c": [3],
    f"{TOTALS} SELECT t.id FROM t JOIN c ON t.k = c.k AND t.v < c.n WHERE t.id IN (SELECT n FROM c)": [2],
    # Two columns with one name.
    "c AS (SELECT a.k AS x, b.k AS y, count(*) AS n FROM t a JOIN t b ON a.v = b.id GROUP BY a.k, b.k)"
    " SELECT a.x, a.y, a.n + b.n FROM c a JOIN c b ON a.x = b.y AND a.y = b.x": [2],
    "c AS (SELECT k, sum(v) AS s FROM t WHERE v % 2 = 2 GROUP BY 1) SELECT count(*) FROM (FROM c EXCEPT FROM c)": [2],
    f"{TOTALS}, d AS (SELECT kind, sum(total) AS s FROM c GROUP BY 1)"
    " SELECT k, total, a.s, b.s FROM c JOIN d a USING (kind) JOIN d b ON b.s >= a.s AND b.kind IS NOT NULL": [2],
}
NOT_SHARED = [
    f"{TOTALS} SELECT a.total, b.total FROM c a, c b WHERE a.k = 1 AND b.k = 2",
    "c AS (FROM t) " + " UNION ALL ".join(["SELECT k, count(*) FROM t WHERE random() < 2 GROUP BY 1"] * 2),
    "c AS (SELECT k, count(*) AS n FROM t WHERE v > (SELECT 7 + min(v) FROM t) GROUP BY 1) FROM c UNION ALL FROM c",
]


def write(path, factor=1):
    columns = {
        "id": ROWS,
        "k": [None if n % 41 == 0 else n % 20 for n in ROWS],
        "kind": [None if n % 7 == 0 else f"a text that is not inlined {n % 3}" for n in ROWS],
        "v": [n * 37 % 1000 * factor for n in ROWS],
    }
    parquet.write_table(pa.table(columns), path, row_group_size=1000)
    return path


@pytest.fixture(scope="module")
def file(writable):
    return write(writable / "sharing.parquet")


@pytest.fixture
def sharing(anywhere):
    return anywhere.with_settings({"qc.optimize_from_rows": 0})


def over(file, sql):
    return f"WITH t AS (FROM '{file}'), {sql}"


def uses(client, sql, outcome="computed once"):
    plan = "\n".join(client.column(f"EXPLAIN ANALYZE {sql}"))
    return [int(count) for count in re.findall(rf"^{outcome} for (\d+) uses", plan, re.M)]


def check(client, file, sql):
    assert sorted(client.rows(over(file.as_uri(), sql)), key=repr) == sorted(
        duckdb.sql(over(file, sql)).fetchall(), key=repr
    )


@pytest.mark.parametrize("sql", SHARED)
def test_a_repeated_aggregate_is_computed_once(sharing, file, sql):
    check(sharing, file, sql)
    assert uses(sharing, over(file.as_uri(), sql))[:1] == SHARED[sql]


@pytest.mark.parametrize("sql", NOT_SHARED)
def test_aggregates_that_may_differ_are_each_computed(sharing, file, sql):
    check(sharing, file, sql)
    assert "uses: Aggregate: groupBy=[[t.k" not in "".join(sharing.column(f"EXPLAIN {over(file.as_uri(), sql)}"))


def test_explain_says_what_will_be_shared_and_a_setting_switches_it_off(anywhere, sharing, file):
    sql = over(file.as_uri(), next(iter(SHARED)))
    assert sharing.column(f"EXPLAIN {sql}")[-1].startswith("to be computed once for 2 uses: Aggregate: groupBy=[[t.k")
    assert uses(sharing.with_settings({"qc.share_aggregates": "false"}), sql) == []
    assert uses(anywhere, sql) == []


def test_the_same_aggregate_of_two_files_is_not_taken_for_one(sharing, file, writable):
    doubled = write(writable / "sharing-doubled.parquet", factor=2)
    one, other = (f"SELECT sum(v) FROM read_parquet('{path.as_uri()}') GROUP BY k % 1" for path in [file, doubled])
    assert max(sharing.column(f"{one} UNION ALL {other}")) == 2 * max(sharing.column(one))


def test_a_result_that_turns_out_too_large_is_computed_for_each_use(sharing, file):
    sql = (
        "c AS (SELECT id, max(repeat(kind, 600)) AS long FROM t GROUP BY 1)"
        " SELECT sum(length(long)) FROM (FROM c UNION ALL FROM c)"
    )
    check(sharing, file, sql)
    assert uses(sharing, over(file.as_uri(), sql), "computed but not kept") == [2]


def test_an_error_in_a_shared_aggregate_fails_the_query(sharing, file):
    sql = "c AS (SELECT k, sum(1 / v) FROM t GROUP BY 1) FROM c UNION ALL FROM c"
    assert "zero" in sharing.refusal(over(file.as_uri(), sql))


def test_an_error_in_an_aggregate_that_is_never_needed_does_not(sharing, file):
    totals = "c AS (SELECT k, sum(1 / v) AS s FROM t GROUP BY 1)"
    sql = f"{totals} SELECT id FROM t JOIN c a ON a.s = id JOIN c b ON b.s = t.v WHERE id = 1 AND id + t.v < 0"
    assert uses(sharing, over(file.as_uri(), sql), "computed but not kept") == [2]
    assert sharing.rows(over(file.as_uri(), sql)) == []


def test_aggregates_that_differ_only_in_a_zone_are_not_taken_for_one(file):
    hour = """to_char(arrow_cast(0, 'Timestamp(Second, Some("{}"))'), CASE WHEN v >= 0 THEN '%H' END)"""
    counts = [f"SELECT h, count(*) FROM (SELECT {hour.format(zone)} h FROM t) GROUP BY 1" for zone in ["+01", "+03"]]
    # The other tests' cluster has a time zone, in which both would be shown.
    spec = {"storage": [{"name": "here", "url": file.parent.as_uri()}]}
    with local.serve(local.resource("QueryCluster", "zoneless", **spec)) as client:
        sharing = client.with_settings({"qc.optimize_from_rows": 0})
        rows = sharing.rows(over(file.as_uri(), f"c AS ({' UNION ALL '.join(counts)}) FROM c"))
    assert sorted(rows) == [("01", len(ROWS)), ("03", len(ROWS))]


def test_a_write_shares_too(sharing, file, writable):
    sql, target = next(iter(SHARED)), (writable / "sharing-copy").as_uri()
    sharing.rows(f"COPY ({over(file.as_uri(), sql)}) TO '{target}/' STORED AS PARQUET OPTIONS (mode 'overwrite')")
    written = sharing.rows(f"FROM read_parquet('{target}/')")
    assert sorted(written, key=repr) == sorted(duckdb.sql(over(file, sql)).fetchall(), key=repr)
