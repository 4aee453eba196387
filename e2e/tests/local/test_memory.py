"""Queries that outgrow their memory spill, or fail alone. What the processes then hold is measured by `make bench`."""

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from harness import greedy, local, tpch
from harness.local import resource
from harness.system import until

JOINS = {
    **{
        kind: f"SELECT a.id, a.text, b.id AS other FROM a {kind} JOIN b ON {{on}}"
        for kind in ["INNER", "LEFT", "RIGHT", "FULL"]
    },
    "semi": "SELECT id, text FROM a WHERE EXISTS (SELECT 1 FROM b WHERE {on})",
    "anti": "SELECT id FROM b WHERE NOT EXISTS (SELECT 1 FROM a WHERE {on})",
    "mark": "SELECT id FROM a WHERE id % 7 = 0 OR EXISTS (SELECT 1 FROM b WHERE {on})",
}
CONDITIONS = {
    "keys": "a.key = b.key",
    "skewed keys": "a.skewed = b.skewed AND (a.id + b.id) % 301 = 0",
    "equal NULLs": "a.key IS NOT DISTINCT FROM b.key AND (a.id + b.id) % 5 = 0",
    "no key": "a.key + b.key = 77",
}
OTHER_JOINS = [
    "SELECT id FROM a WHERE key NOT IN (SELECT key FROM b WHERE key % 2 = 0)",
    "SELECT id FROM a WHERE key NOT IN (SELECT key FROM b)",
    "SELECT count(*), sum(a.id), max(a.text) FROM a, b",
    "SELECT count(*) FROM (SELECT a.id FROM a JOIN b ON a.key = b.key LIMIT 50)",
]
LIST = "(SELECT array_agg(value ORDER BY value) a FROM range(20000))"


def ordered(rows):
    return sorted(rows, key=repr)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sides")
    for name, rows, step in [("a", 700, 3), ("b", 900, 7)]:
        ids = range(rows)
        columns = {
            "id": ids,
            "key": [None if n % 50 == 0 else n * step % 1000 for n in ids],
            "skewed": [n if n % 10 == 0 else 1 for n in ids],
            "text": [None if n % 9 == 0 else f"a text that is not inlined {n * 31 % 100}" for n in ids],
        }
        (directory / name).mkdir()
        for half in range(2):
            part = pa.table(columns).slice(half * rows // 2, rows // 2)
            parquet.write_table(part, directory / name / f"{half}.parquet")
    return directory


@pytest.fixture(scope="module")
def oracle(files, tpch_data):
    with duckdb.connect() as database:
        for directory in [files / "a", files / "b", tpch_data / "lineitem", tpch_data / "nation"]:
            database.read_parquet(f"{directory}/*.parquet").create_view(directory.name)
        yield lambda sql: database.execute(sql).fetchall()


@pytest.fixture(scope="module")
def small(files, tpch_data):
    """A profile has far less than the processes, which also count freed memory that they cannot give back yet."""
    cluster = resource(
        "QueryCluster",
        "small",
        workers={"replicas": 2},
        storage=[{"name": "sides", "url": files.as_uri()}, {"name": "tpch", "url": tpch_data.as_uri()}],
        tables=[*tpch.tables(tpch_data.as_uri()), *({"name": n, "location": f"{files.as_uri()}/{n}/"} for n in "ab")],
        profiles={"tight": {"limits": {"queryMemory": "32Mi"}}},
    )
    with local.serve(cluster, arguments=("--memory-bytes=400000000", "--spill-bytes=300000000")) as client:
        yield client


@pytest.fixture(params=["local", "distributed"])
def placed(request, small):
    return small.distributed() if request.param == "distributed" else small


@pytest.fixture
def tight(placed):
    return placed.with_settings({"datafusion.execution.batch_size": 1024}).with_headers({"x-qc-profile": "tight"})


def has_spilled(client, sql, operator):
    lines = "\n".join(client.column(f"EXPLAIN ANALYZE {sql}")).splitlines()
    return any(operator in line and "spill_count=" in line and "spill_count=0" not in line for line in lines)


@pytest.mark.parametrize("threshold", [0, 1 << 20], ids=["partitioned", "shared build"])
def test_a_join_that_spills_gives_the_same_rows(placed, oracle, threshold):
    client = placed.with_settings(
        {
            "qc.max_join_bytes": 6000,
            "datafusion.execution.batch_size": 200,
            "datafusion.optimizer.hash_join_single_partition_threshold": threshold,
            "datafusion.optimizer.hash_join_single_partition_threshold_rows": threshold,
        },
    )
    for sql in [sql.format(on=on) for sql in JOINS.values() for on in CONDITIONS.values()] + OTHER_JOINS:
        assert ordered(client.rows(sql)) == ordered(oracle(sql)), sql
    for on in CONDITIONS.values():
        assert has_spilled(client, JOINS["FULL"].format(on=on), "JoinExec"), on


def test_a_join_that_spills_keeps_the_order_that_its_plan_counts_on(small, oracle):
    settings = {"qc.max_join_bytes": 6000, "datafusion.execution.target_partitions": 1}
    client = small.with_settings(settings | {"datafusion.optimizer.join_reordering": "false"})
    sql = "SELECT s.value FROM a JOIN generate_series(1, 1000) s ON a.key = s.value ORDER BY s.value"
    assert "SortExec" not in "\n".join(client.column(f"EXPLAIN {sql}")) and has_spilled(client, sql, "JoinExec")
    assert client.rows(sql) == oracle("SELECT key FROM a WHERE key > 0 ORDER BY key")


def test_a_join_larger_than_its_memory_spills(tight, oracle):
    wide = "(SELECT l_orderkey o, l_linenumber n, repeat(l_comment, 12) c FROM lineitem)"
    sql = f"SELECT count(*), max(a.c), min(b.c) FROM {wide} a JOIN {wide} b ON a.o = b.o AND a.n = b.n"
    tight = tight.with_settings(
        {f"datafusion.optimizer.hash_join_single_partition_threshold{end}": 0 for end in ["", "_rows"]}
    )
    assert tight.rows(sql) == oracle(sql)
    assert has_spilled(tight, sql, "HashJoinExec")


def test_a_side_that_is_too_large_to_broadcast_is_joined_without(small, oracle):
    wide = "(SELECT l_orderkey o, l_linenumber n, repeat(l_comment, 12) c FROM lineitem)"
    sql = f"SELECT count(*), max(a.c), min(b.c) FROM {wide} a JOIN {wide} b ON a.o = b.o AND a.n = b.n"
    tight = small.distributed().with_settings({"datafusion.execution.batch_size": 1024})
    tight = tight.with_headers({"x-qc-profile": "tight"})
    assert "BroadcastExec" in "\n".join(tight.column(f"EXPLAIN {sql}"))
    assert tight.rows(sql) == oracle(sql)


def test_the_rows_of_a_large_window_wait_on_disk(tight, oracle):
    sql = """SELECT max(total), sum(total), max(c), min(c) FROM (
        SELECT sum(l_linenumber) OVER () total, c FROM (SELECT l_linenumber, repeat(l_comment, 12) c FROM lineitem))"""
    assert tight.rows(sql) == oracle(sql)
    assert has_spilled(tight, sql, "WindowAggExec")


@pytest.mark.parametrize("key", ["skewed", "key", "text", "id > 200"])
def test_a_windows_partitions_may_span_batches(placed, oracle, key):
    whole = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    sql = f"""SELECT id, count(text) OVER w, sum(id) FILTER (WHERE key > 9) OVER w, ntile(3) OVER by_id,
        cume_dist() OVER by_id, nth_value(text, 2) OVER (by_id {whole}), array_agg(id) OVER (by_id {whole})
        FROM a WINDOW w AS (PARTITION BY {key}), by_id AS (PARTITION BY {key} ORDER BY id) ORDER BY id"""
    assert placed.with_settings({"datafusion.execution.batch_size": 37}).rows(sql) == oracle(sql)


def test_ordered_aggregates_spill(tight, oracle):
    lists = """SELECT skewed, array_agg(text ORDER BY key DESC NULLS FIRST, id), string_agg(text, '|' ORDER BY id DESC),
        array_agg(id ORDER BY id) FILTER (WHERE key > 500), array_sort(array_agg(id)) FROM a GROUP BY 1 ORDER BY 1"""
    assert tight.rows(lists) == oracle(lists)
    large = """SELECT count(*), max(a[1]), min(a[2]) FROM (
        SELECT array_agg(repeat(l_comment, 12) ORDER BY l_linenumber DESC) a FROM lineitem GROUP BY l_orderkey)"""
    assert tight.rows(large) == oracle(large)
    assert has_spilled(tight, large, "AggregateExec")


def test_a_sort_with_a_large_limit_spills(tight, oracle):
    sql = """SELECT count(*), sum(l_orderkey), max(c) FROM (
        SELECT l_orderkey, repeat(l_comment, 12) c FROM lineitem ORDER BY c, l_orderkey LIMIT 100000)"""
    assert tight.with_settings({"datafusion.execution.batch_size": 256}).rows(sql) == oracle(sql)


def test_a_function_that_makes_much_of_a_batch_gets_fewer_rows(placed):
    rows = "(SELECT value FROM generate_series(1, 4000))"
    assert placed.value(f"SELECT count(*) FROM (SELECT unnest(range(value, value + 10000)) FROM {rows})") == 40_000_000
    assert placed.value(f"SELECT count(*) FROM {rows} WHERE octet_length(repeat('ab', value)) > 10") == 3995


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT length(repeat('abc', 500000000))",
        "SELECT lpad(n_name, 2000000000) FROM nation",
        "SELECT format_string('%2000000000s', n_name) FROM nation",
        "SELECT printf('%1$s and %1$-2000000000s', n_name) FROM nation",
        "SELECT cardinality(range(n_nationkey * 1000000000)) FROM nation",
        "SELECT array_repeat(n_name, 1000000000) FROM nation",
        "SELECT array_replace_all(array_repeat('a', 40000), 'a', repeat('b', 40000))",
        "SELECT array_to_string(array_repeat(NULL::TEXT, 40000), ',', repeat('b', 40000))",
        "SELECT damerau_levenshtein(repeat('a', 40000), repeat('b', 40000))",
        """SELECT max(f[value + 1]) FROM (SELECT value, first_value(a) OVER (ORDER BY value) f
        FROM (SELECT value, CASE WHEN value = 0 THEN range(value + 20000) END a FROM range(4000)))""",
        *greedy.WIDE_VALUES.values(),
        f"SELECT sum(x / cardinality(a)) FROM (SELECT a, unnest(a) x FROM {LIST})",
        f"SELECT cardinality(array_filter(a, x -> x > a[1])) FROM {LIST}",
        "SELECT generate_series(timestamp '2000-01-01', timestamp '2100-01-01', interval '1 second')",
        "SELECT replace(repeat('a', 100000), 'a', repeat(n_name, 10000)) FROM nation",
        f"{greedy.chained(40, 'a || a', 'SELECT n_name a FROM nation')} SELECT a FROM last",
        "WITH RECURSIVE r AS (SELECT 'a' s UNION ALL SELECT s || s FROM r) SELECT count(s) FROM r",
    ],
    ids=lambda sql: sql[:40],
)
def test_a_value_that_cannot_fit_is_refused(small, sql):
    assert "ResourceExhausted" in small.refusal(sql)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"SELECT count(*) FROM range(4000) WHERE array_position({LIST}, value) = value + 1", 4000),
        ("SELECT sum(array_element(range(20000), value + 1)) FROM range(4000)", sum(range(4000))),
        ("SELECT value FROM range(1, 4000) ORDER BY value::TEXT || repeat('x', 200000) LIMIT 1", 1000),
        ("SELECT length(reduce(range(12000), '', (text, _) -> text || 'abcdefgh'))", 96000),
        (
            """SELECT max(a[n.value + 1]) FROM range(4000) n
            JOIN (SELECT value % 2 g, array_agg(7) a FROM range(40000) GROUP BY 1) w ON n.value % 2 = w.g""",
            7,
        ),
        (
            f"SELECT max(n) FROM (SELECT sum(length({greedy.WIDE})) OVER () n FROM {greedy.NUMBERS.format(900)})",
            180_028_800,
        ),
        ("SELECT DISTINCT value % 1 k FROM range(9) ORDER BY k LIMIT 999999999999999", 0),
    ],
    ids=["subquery", "aggregate", "sort", "reduce", "join", "window", "limit"],
)
def test_what_would_be_repeated_for_a_whole_batch_is_not(small, sql, expected):
    assert small.value(sql) == expected


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT approx_percentile_cont(value, 0.5, 1000000000000000) FROM range(9)", "centroids"),
        (f"SELECT arrow_cast(NULL, '{'List(' * 50_000}Int8{')' * 50_000}')", "nested 100 deep"),
        ("SELECT arrow_cast(NULL, 'FixedSizeList(20000 x FixedSizeList(20000 x Int64))')", "of fixed size"),
        ("SELECT NULL::BIGINT[2000000000]", "of fixed size"),
    ],
    ids=range(4),
)
def test_a_constant_that_sizes_an_allocation_is_bounded(small, sql, cause):
    assert cause in small.refusal(sql)


@pytest.mark.parametrize(("name", "line"), [("wide.csv", "{},{}\n"), ("wide.json", '{{"id": {}, "text": "{}"}}\n')])
def test_a_text_files_batch_ends_early_if_its_rows_are_wide(small, files, name, line):
    header = "id,text\n" if name.endswith("csv") else ""
    (files / name).write_text(header + "".join(line.format(n, "a" * 50_000) for n in range(400)))
    client = small.with_settings({"datafusion.execution.target_partitions": 1})
    with client.stream(f"SELECT id FROM '{files.as_uri()}/{name}'") as rows:
        batches = [batch["id"].to_pylist() for batch in rows]
    assert len(batches) > 1 and sum(batches, []) == [*range(400)]


def test_a_row_that_never_ends_is_refused_before_it_fills_the_process(small, files):
    with pa.output_stream(files / "open.csv.zst", compression="zstd") as file:
        for text in [b'id,text\n1,"', *[b"a" * 10_000_000] * 60]:
            file.write(text)
    refusal = small.refusal(f"SELECT count(*) FROM '{files.as_uri()}/open.csv.zst'")
    assert "ResourceExhausted" in refusal and "open.csv.zst" in refusal


def test_a_file_of_very_wide_rows_needs_smaller_batches(placed, files):
    path, rows = files / "wide.parquet", pa.table({"text": pa.repeat("a" * 100_000, 100)})
    options = {"compression": "zstd", "use_dictionary": False, "write_batch_size": 10}
    parquet.write_table(pa.concat_tables([rows] * 40), path, **options)
    sql = f"SELECT sum(octet_length(text)) FROM read_parquet('{path.as_uri()}')"
    assert "lower datafusion.execution.batch_size" in placed.refusal(sql)
    assert placed.with_settings({"datafusion.execution.batch_size": 20}).value(sql) == 400_000_000


def test_a_temporary_table_counts_for_as_long_as_it_lasts(small):
    fill = "INSERT INTO m SELECT * FROM generate_series(1, 6000000);"
    assert small.value(f"CREATE TABLE m (a BIGINT); {fill * 2} SELECT count(*) FROM m") == 12_000_000
    assert "half of the memory pool" in small.refusal(f"CREATE TABLE m (a BIGINT); {fill * 3} SELECT 1")
    assert small.value(f"CREATE TABLE m (a BIGINT); {fill * 2} DELETE FROM m; {fill} SELECT count(*) FROM m") == 6e6
    assert small.value("CREATE TABLE m AS SELECT * FROM lineitem; SELECT count(*) FROM m") > 100_000


def test_a_profiles_limit_is_named(tight):
    assert "limits.queryMemory is 32.0 MB" in tight.refusal("SELECT median(value) FROM generate_series(1, 9000000)")


def test_a_full_spill_disk_is_named(placed):
    refusal = placed.with_settings({"datafusion.execution.batch_size": 256}).refusal(
        """SELECT max(total), max(c) FROM (SELECT count(*) OVER () total, c
        FROM (SELECT repeat(l_comment, 200) c FROM lineitem))"""
    )
    assert all(part in refusal for part in ["ResourceExhausted", "limits.ephemeral-storage", "--spill-bytes"]), refusal


@pytest.fixture
def pooled():
    settings = {"datafusion.runtime.memory_limit": "120M"}
    with local.serve(resource("QueryCluster", "pooled", session={"settings": settings})) as client:
        yield client


def test_the_largest_query_gives_way_even_while_its_client_does_not_read(pooled):
    # Each function keeps its numbers in memory until all are read.
    numbers = ", ".join(f"ntile({count}) OVER () AS n{count}" for count in range(2, 11))
    error = "SELECT error FROM system.queries WHERE starts_with(sql, '/* stalled */')"
    with pooled.stream(f"/* stalled */ SELECT {numbers} FROM generate_series(1, 1000000) WHERE value > 0") as stalled:
        stalled.read_next_batch()
        smaller = "SELECT max(n) FROM (SELECT ntile(4) OVER () n FROM generate_series(1, 1700000))"
        assert pooled.value(smaller) == 4
        assert "because it was the largest" in until("the stalled query to end", lambda: pooled.value(error))
        with pytest.raises(Exception, match="because it was the largest"):
            stalled.read_all()
