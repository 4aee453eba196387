"""Where queries run, and the plans that the stock engine gets wrong."""

import re
import select
import socket

import duckdb
import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import parquet

from harness import local, tpch
from harness.local import resource


@pytest.fixture(scope="module")
def eager(cluster_spec):
    """On `auto`, with every input large enough."""
    session = {"settings": {"distributed.file_scan_config_bytes_per_partition": 1000}}
    with local.serve(
        resource("QueryCluster", "eager", **cluster_spec | {"session": session, "profiles": {}})
    ) as client:
        yield client


@pytest.fixture(scope="module")
def reference(tpch_data):
    with duckdb.connect() as database:
        for name in tpch.TABLES:
            database.read_parquet(f"{tpch_data}/{name}/*.parquet").create_view(name)
        yield lambda sql: database.execute(sql).fetchall()


def placement(client, sql):
    return client.column(f"EXPLAIN {sql}")[0]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM lineitem WHERE l_orderkey = (SELECT o_orderkey FROM orders WHERE o_orderkey < 2)",
        "SELECT count(*) FROM lineitem WHERE l_orderkey = (SELECT o_orderkey FROM orders WHERE o_orderkey < 0)",
        "SELECT l_returnflag, count(*) FROM lineitem GROUP BY 1"
        " ORDER BY count(*) * (SELECT max(o_shippriority) + 1 FROM orders)",
        "SELECT sum(l_linenumber + (SELECT count(*) FROM orders WHERE o_custkey < (SELECT max(c_nationkey)"
        " FROM customer WHERE c_name > ''))) FROM lineitem",
        "SELECT sum(r)::BIGINT FROM (SELECT row_number() OVER (PARTITION BY o_orderstatus, o_custkey"
        " ORDER BY o_orderkey) r FROM orders WHERE o_orderstatus = 'F')",
        "SELECT sum(r) FROM (SELECT count(*) OVER (PARTITION BY o_orderstatus, o_custkey) r FROM orders"
        " WHERE o_orderstatus = 'F')",
        "SELECT count(DISTINCT o_orderkey), count(DISTINCT l_linenumber + o_orderkey * 10) FROM lineitem,"
        " (SELECT o_orderkey FROM orders WHERE o_comment > '' LIMIT 3)",
        "SELECT count(*) FROM lineitem JOIN information_schema.tables ON l_linenumber = length(table_name)"
        " WHERE table_name IN ('orders', 'part')",
        "WITH RECURSIVE r AS (SELECT max(l_linenumber + l_suppkey) AS n FROM lineitem"
        " UNION ALL SELECT n - 50 FROM r WHERE n > 50) SELECT * FROM r ORDER BY n",
        "SELECT l_orderkey, l_linenumber FROM lineitem ORDER BY 1 DESC, 2",
        "SELECT sum(n) FROM (SELECT count(*) FILTER (WHERE o_orderkey % 2 = 0) OVER (PARTITION BY o_custkey) n"
        " FROM orders)",
        "SELECT count(n) FROM (SELECT lag(nullif(o_orderkey % 2, 0) + 1 IGNORE NULLS) OVER (ORDER BY o_orderkey) n"
        " FROM orders)",
        "SELECT sum(r * n) FROM (SELECT row_number() OVER (PARTITION BY o_custkey ORDER BY o_orderkey DESC)::INT r,"
        " lead(o_orderkey) OVER (PARTITION BY o_custkey ORDER BY o_orderkey) n FROM orders)",
    ],
    ids=range(13),
)
def test_a_plan_that_needs_care_is_distributed_all_the_same(eager, reference, sql):
    assert re.fullmatch(r"distributed: \d+ stages on 2 workers", placement(eager, sql))
    assert eager.rows(sql) == reference(sql)


@pytest.mark.parametrize("grouping", ["ROLLUP ({})", "CUBE ({})", "GROUPING SETS (({}), (l_linenumber), ())"])
@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("lineitem WHERE l_returnflag = 'R'", "l_linenumber, l_returnflag"),
        ("lineitem WHERE l_linenumber = l_suppkey", "l_linenumber, l_suppkey"),
        ("(SELECT l_linenumber, 'x' AS x FROM lineitem)", "x, l_linenumber"),
        ("(SELECT * FROM lineitem ORDER BY l_linenumber, l_orderkey LIMIT 110000)", "l_linenumber, l_linenumber % 2"),
    ],
    ids=["constant", "equal", "literal", "sorted"],
)
def test_what_holds_for_a_grouping_key_is_not_assumed_of_its_subtotals(anywhere, reference, grouping, source, keys):
    order = "ORDER BY 2 NULLS FIRST, 1 NULLS FIRST, 3"
    sql = f"SELECT {keys}, count(*) FROM {source} GROUP BY {grouping.format(keys)} {order}"
    assert anywhere.rows(sql) == reference(sql)


def test_a_union_with_a_constant_row_is_distributed(eager, folder):
    parquet.write_table(pa.table({"id": [1, None]}), folder / "a.parquet")
    create = f"CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION '{folder.as_uri()}';"
    for constant in ["SELECT -1", "SELECT * FROM generate_series(-1, -1)"]:
        sql = f"SELECT id FROM x UNION ALL {constant} ORDER BY 1"
        assert eager.distributed().column(create + sql) == [-1, 1, None]


def test_a_scalar_subquery_with_two_rows_is_an_error(eager):
    sql = "SELECT count(*) FROM lineitem WHERE l_orderkey = (SELECT o_orderkey FROM orders WHERE o_orderkey < 5)"
    assert placement(eager, sql).startswith("distributed")
    with pytest.raises(Error, match="more than one row"):
        eager.rows(sql)


def test_tables_of_the_coordinator_work_in_a_distributed_query(eager, reference):
    sql = """CREATE TABLE flags AS VALUES ('A'), ('R');
        {} SELECT count(*) FROM lineitem, flags, system.workers WHERE l_returnflag = column1 AND name = 'worker-1'"""
    assert eager.column(sql.format("EXPLAIN"))[0].endswith("on 2 workers")
    assert eager.rows(sql.format("")) == reference("SELECT count(*) FROM lineitem WHERE l_returnflag <> 'N'")


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("generate_series(1, 3)", 3),
        ("range(3, 3)", 0),
        ("range(DATE '2024-01-01', DATE '2024-01-03', INTERVAL '1 day')", 2),
        ("flags", 2),
        ("(SELECT * FROM information_schema.views WHERE table_name = 'named')", 1),
        ("system.workers", 2),
        ("t", 3),
    ],
)
def test_a_source_whose_columns_are_all_unused_keeps_its_rows(eager, source, rows):
    names = eager.distributed().column(f"CREATE TABLE flags AS VALUES ('A'), ('R'); SELECT node_name() FROM {source}")
    assert len(names) == rows and set(names) <= {"worker-0", "worker-1"}


RECURSIVE_SCAN = """WITH RECURSIVE r AS (SELECT 1::BIGINT AS k UNION ALL
    SELECT DISTINCT l_orderkey + 1 FROM r JOIN lineitem ON l_orderkey = k) SELECT max(k) FROM r"""


@pytest.mark.parametrize(
    ("settings", "sql", "reason"),
    [
        ({"qc.distribution": "off"}, "SELECT sum(l_tax) FROM lineitem", "distribution is off"),
        ({"qc.worker_urls": ""}, "SELECT sum(l_tax) FROM lineitem", "no workers are configured"),
        (
            {"qc.preserve_insertion_order": "true"},
            "SELECT l_orderkey FROM lineitem",
            "qc.preserve_insertion_order is true",
        ),
        ({}, "SELECT 1", "the input is too small to gain"),
        ({}, RECURSIVE_SCAN, "a recursive query repeats its steps on the coordinator"),
        ({}, "SELECT sum(l_linenumber) FROM lineitem GROUP BY GROUPING SETS (())", "grouping sets that are all empty"),
    ],
)
def test_a_local_query_says_why(eager, reference, settings, sql, reason):
    client = eager.with_settings(settings)
    assert placement(client, sql).startswith(f"local: {reason}")
    assert client.rows(sql) == reference(sql)
    if "qc.distribution" not in settings and sql != "SELECT 1":
        with pytest.raises(Error, match=f"always, but this query cannot be distributed: {reason}"):
            client.distributed().rows(sql)


def test_a_type_that_the_network_would_garble_stays_off_it(eager):
    lists = "SELECT arrow_cast([l_linenumber, 9], 'LargeList(Int64)') AS l FROM lineitem WHERE l_orderkey = 2"
    assert placement(eager, lists).startswith('local: the column "l" is a LargeList')
    assert eager.column(lists) == [[1, 9]]
    assert eager.distributed().column(lists.replace("LargeList", "List")) == [[1, 9]]


def test_a_limit_that_the_encoding_would_cut_short_is_kept(eager):
    sql = "SELECT count(*) FROM (SELECT l_tax FROM lineitem WHERE l_tax >= 0 LIMIT 4294967297)"
    assert eager.value(sql) == eager.value("SELECT count(*) FROM lineitem")


def test_one_worker_takes_all_the_work(eager):
    [url, _] = eager.column("SELECT url FROM system.workers ORDER BY name")
    sql = f"""SET qc.worker_urls = ' {url} ';
        {{}} SELECT DISTINCT node_name() FROM lineitem JOIN orders ON l_orderkey = o_orderkey"""
    assert eager.column(sql.format("EXPLAIN"))[0] == "distributed: 1 stages on 1 workers"
    assert eager.column(sql.format("")) == ["worker-0"]
    assert eager.column(f"SET qc.worker_urls = '{url}'; SELECT url FROM system.workers") == [url]


def test_explain_analyze_shows_the_workers_rows_by_stage(eager):
    sql = """SELECT l_linenumber, count(*) FROM lineitem
        WHERE l_suppkey > (SELECT min(s_suppkey - 1) FROM supplier) GROUP BY 1"""
    text = "\n".join(eager.column(f"EXPLAIN ANALYZE {sql}"))
    assert text.startswith("distributed: 3 stages on 2 workers\nScalarSubqueryExec")
    assert len(re.findall(r"Stage \d ── tasks=2", text)) == 3
    assert re.search(r"mode=FinalPartitioned.*output_rows=7,", text)
    assert re.search(r"FilterExec.*output_rows=120\.\d K", text)
    assert eager.column("EXPLAIN ANALYZE SELECT * FROM lineitem LIMIT 1")[0].startswith("distributed")
    join = "EXPLAIN ANALYZE SELECT max(l_tax), max(o_comment) FROM lineitem JOIN orders ON l_orderkey = o_orderkey"
    for place in ["auto", "off"]:
        text = "\n".join(eager.column(f"SET qc.distribution = {place}; {join}"))
        assert re.search(r"HashJoinExec.*output_rows=120\.\d K", text)


def test_only_running_a_distributed_plan_calls_a_worker(eager):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"grpc://127.0.0.1:{listener.getsockname()[1]}"
        prefix = f"SET qc.worker_urls = '{url}';"
        sql = "SELECT sum(l_tax) FROM lineitem WHERE l_suppkey > (SELECT min(s_suppkey - 1) FROM supplier)"
        assert eager.column(f"{prefix} EXPLAIN {sql}")[0].startswith("distributed")
        assert eager.value(prefix + RECURSIVE_SCAN) == 8
        with eager.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_prepare(prefix + sql)
            assert cursor.adbc_execute_schema(prefix + sql).names
        assert select.select([listener], [], [], 0)[0] == []
    with pytest.raises(Error, match=f"worker {url.removeprefix('grpc://')} cannot be reached"):
        eager.rows(prefix + sql)


def test_a_bad_list_of_workers_changes_nothing(eager):
    with eager.connect(cookies=True) as connection, connection.cursor() as cursor:
        with pytest.raises(Error, match='qc.worker_urls: entry 2, "grpc://b", has no port'):
            cursor.execute("SET qc.worker_urls = 'grpc://127.0.0.1:1, grpc://b'")
        cursor.execute("SELECT name FROM system.workers ORDER BY 1")
        assert cursor.fetchall() == [("worker-0",), ("worker-1",)]


@pytest.mark.parametrize("explain", ["EXPLAIN", "EXPLAIN ANALYZE"])
def test_a_plan_that_runs_as_one_task_shows_its_stage(client, explain):
    assert "t.parquet" in "".join(client.distributed().column(f"{explain} SELECT * FROM t"))
