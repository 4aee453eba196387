import re

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import parquet

from harness import local
from harness.local import resource
from harness.system import PROGRAMS, CommandFailed, run

PUSHDOWN = (
    "SET datafusion.execution.parquet.pushdown_filters = true; SET datafusion.execution.parquet.reorder_filters = true"
)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*), min(amount), max(amount) FROM orders", [(9, 1, 9)]),
        ("SELECT count(*) FROM orders WHERE tenant <> 'acme' OR true", [(9,)]),
        ("SELECT * FROM totals", [("acme", 45)]),
        ("CREATE VIEW v AS SELECT * FROM orders; SELECT max(amount) FROM v", [(9,)]),
        ("CREATE TABLE c AS SELECT * FROM orders; SELECT max(amount) FROM c", [(9,)]),
        ("SELECT (SELECT max(amount) FROM orders), 1 WHERE 7770 NOT IN (SELECT amount FROM orders)", [(9, 1)]),
        ("SELECT count(*) FROM orders a JOIN orders b USING (note)", [(27,)]),
        ("SELECT count(o.amount) FROM (VALUES (1), (7770)) v(n) LEFT JOIN orders o ON n = amount", [(1,)]),
        ("WITH orders AS (SELECT * FROM public.orders) SELECT amount FROM orders ORDER BY 1 DESC LIMIT 1", [(9,)]),
        ("SELECT count(*) FROM (SELECT 1 FROM orders LIMIT 100)", [(9,)]),
        ("PREPARE p(TEXT) AS SELECT count(*) FROM orders WHERE tenant = $1; EXECUTE p('globex')", [(0,)]),
        ("SELECT count(*), max(tenant), sum(n) FROM events", [(2, "acme", 3)]),
        ("SELECT n FROM events WHERE day = '1' OR tenant = 'hidden'", [(1,)]),
    ],
)
def test_the_filter_holds(anywhere, sql, expected):
    assert anywhere.rows(sql) == expected


def test_the_filter_binds_everyone_and_needs_its_header(admin, acme, globex):
    count = "SELECT count(*) FROM orders"
    assert acme.rows(f"{count} WHERE tenant = ? OR amount = ?", ("globex", 1)) == [(1,)]
    assert globex.value(count) == 3702
    assert admin.with_headers({"x-qc-profile": "acme"}).value(count) == 9
    for client in [admin, admin.with_token("plain-token").with_headers({"x-tenant": "globex"})]:
        for sql in [count, "SELECT * FROM totals", f"EXPLAIN {count}"]:
            with pytest.raises(Error, match="orders has a rowFilter: it needs the header x-tenant"):
                client.rows(sql)


@pytest.mark.parametrize("settings", ["SET qc.retries = 0", PUSHDOWN], ids=["default", "pushdown"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT amount FROM orders WHERE CAST(note AS INT) > 0",
        "SELECT amount FROM orders WHERE 1 / (amount - 7770) < 1",
        "SELECT amount FROM orders WHERE CAST(kind AS INT) > 0",
        "SELECT amount FROM orders WHERE CAST(nested['kind'] AS INT) > 0",
        "SELECT tenant, CAST(note AS INT) FROM orders",
        "SELECT amount FROM orders ORDER BY CAST(note AS INT) LIMIT 9",
        "SELECT amount FROM (VALUES (1), (2), (3)) v(n) JOIN orders ON n = CAST(note AS INT)",
        "SELECT amount FROM orders, totals WHERE 1 / (total - 9588180) < 1",
        "SELECT amount FROM orders WHERE EXISTS (SELECT 1 FROM events WHERE CAST(substr(tenant, 5) || '1' AS INT) = 1)",
    ],
)
def test_a_users_expression_never_meets_a_hidden_row(anywhere, settings, sql):
    assert len(anywhere.rows(f"{settings}; {sql}")) == 9


def test_no_setting_that_a_job_may_change_lifts_the_filter(acme):
    flipped = {"true": "false", "false": "true"}
    changes = [(name, flipped[value]) for name, value in acme.rows("SHOW ALL") if value in flipped]
    changes += [("datafusion.sql_parser.dialect", dialect) for dialect in ["mysql", "postgresql", "duckdb"]]
    changes += [("datafusion.optimizer.max_passes", "0"), ("qc.extensions", "spark,json")]
    answered = 0
    for name, value in changes:
        try:
            rows = acme.rows(f"SET {name} = '{value}'; SELECT count(*), max(amount) FROM orders WHERE note::INT > 0")
        except Error as error:
            assert f'setting "{name}" cannot be' in str(error)
        else:
            assert rows == [(9, 9)], name
            answered += 1
    assert answered > 60


def test_a_job_cannot_change_what_the_filter_means(anywhere):
    # Spark's concat gives NULL if a part is, and its substr is another function too.
    assert anywhere.value("SET qc.extensions = spark; SELECT count(*) FROM by_prefix") == 9
    assert anywhere.value("SELECT count(*) FROM by_day") == 9
    with pytest.raises(Error, match="its time zone would change"):
        anywhere.rows("SET TIME ZONE 'Asia/Tokyo'; SELECT count(*) FROM by_day")


def test_explain_tells_nothing_of_hidden_rows(anywhere):
    for explain in ["EXPLAIN", "EXPLAIN VERBOSE", "EXPLAIN ANALYZE", "EXPLAIN ANALYZE VERBOSE"]:
        plan = "\n".join(anywhere.column(f"{explain} SELECT count(*) FROM orders, totals WHERE amount > 1"))
        assert "RowFilterExec: orders" in plan
        for leak in ["7770", "globex", "output_rows", ".parquet"]:
            assert leak not in plan, plan


@pytest.mark.parametrize(
    "rows",
    [
        "orders JOIN (VALUES (1), (2)) small(n) ON amount = n",
        "(VALUES (1), (2)) small(n) JOIN orders ON amount = n",
        "totals JOIN (VALUES (45)) small(n) ON total = n",
        "(VALUES (1), (2)) small(n) WHERE n < (SELECT max(amount) FROM orders)",
    ],
)
def test_a_join_does_not_tell_how_many_rows_the_others_have(admin, anywhere, rows):
    explain = f"EXPLAIN ANALYZE SELECT count(*) FROM {rows}"
    assert "selectivity=" in "\n".join(admin.with_headers({"x-qc-profile": "acme"}).column(explain))
    plan = "\n".join(anywhere.column(explain))
    for leak in ["selectivity", "output_rows"]:
        assert leak not in plan, plan


def test_a_prepared_explain_tells_no_more(acme):
    for explain in ["EXPLAIN", "EXPLAIN ANALYZE"]:
        script = f"SET datafusion.explain.show_statistics = true; PREPARE p AS {explain} SELECT * FROM orders"
        assert acme.rows(f"{script}; EXECUTE p") == acme.rows(f"{explain} SELECT * FROM orders")


def test_a_users_own_partitions_are_still_pruned(acme):
    limited = "SET qc.extensions = guardrails; SET guardrails.max_scan_bytes = 4"
    assert acme.value(f"{limited}; SELECT n FROM events WHERE day = '2'") == 2
    with pytest.raises(Error, match="would scan 8 bytes"):
        acme.rows(f"{limited}; SELECT n FROM events")


def test_a_users_comparisons_skip_row_groups_and_the_plan_does_not_show_which(admin, anywhere):
    sql = "SELECT sum(amount) FROM orders WHERE amount {}"
    for condition, total in [("= 2", 2), ("IN (1, 9, 7770)", 10), ("BETWEEN 3 AND 4", 7), ("> 7771", None)]:
        assert anywhere.value(sql.format(condition)) == total

    def rows_read(prunes):
        client = admin.with_headers({"x-qc-profile": "acme"}).with_settings({"qc.prune_filtered_tables": prunes})
        plan = "\n".join(client.column(f"EXPLAIN ANALYZE {sql.format('= 2')}"))
        return re.findall(r"DataSourceExec.*?output_rows=([^,]+)", plan)

    assert (rows_read("true"), rows_read("false")) == (["1.24 K"], ["3.71 K"])
    with_estimates = anywhere.with_settings({"datafusion.explain.show_statistics": "true"})
    plans = {
        "\n".join(with_estimates.column(f"EXPLAIN {sql.format(f'> {n}')}")).replace(n, "") for n in ["7771", "7779"]
    }
    assert len(plans) == 1


@pytest.mark.parametrize("setting", [PUSHDOWN, "SET qc.filter_in_scan_from_columns = 0"], ids=["pushdown", "wide"])
def test_whether_a_query_fails_tells_no_value_of_a_hidden_row_that_cannot_be_read(tmp_path, setting):
    rows = {"k": [1, 2, 1], "w": [1, 4242, 9000], "v": ["10", "hidden", "20"]}
    parquet.write_table(pa.table(rows), tmp_path / "t.parquet")
    columns = [{"name": name, "type": "BIGINT"} for name in rows]
    table = {"name": "t", "location": f"{tmp_path.as_uri()}/", "columns": columns, "rowFilter": "k = 1"}
    cluster = resource("QueryCluster", "c", storage=[{"name": "here", "url": tmp_path.as_uri()}], tables=[table])
    with local.serve(cluster) as client:

        def outcome(w):
            try:
                return client.rows(f"{setting}; SELECT v FROM t WHERE w = {w} AND v > 0")
            except Error:
                return "an error"

        assert outcome(4241) == outcome(4242)


def test_a_broken_hidden_row_is_quoted_only_to_the_admin(admin, anywhere):
    with pytest.raises(Error, match="the files of broken cannot be read") as error:
        anywhere.rows("SELECT qty FROM broken")
    assert "hidden" not in str(error.value)
    with pytest.raises(Error, match="hidden"):
        admin.with_headers({"x-qc-profile": "acme"}).rows("SELECT qty FROM broken")


@pytest.mark.parametrize(
    ("row_filter", "problem"),
    [
        ("tenat = 'a'", "tenat"),
        ("amount", "must be true or false"),
        ("amount > 1; SELECT 1", "Expected: EOF"),
        ("amount > max(amount)", "a condition on one row"),
        ("amount > (SELECT 1)", "cannot have a subquery"),
        ("note = request_header(tenant)", "takes a name in single quotes"),
    ],
)
def test_a_filter_that_cannot_work_is_refused(tmp_path, root, row_filter, problem):
    table = {"name": "t", "location": f"{root.as_uri()}/orders/", "rowFilter": row_filter}
    cluster = resource("QueryCluster", "c", storage=[{"name": "lake", "url": root.as_uri()}], tables=[table])
    with pytest.raises(CommandFailed, match=rf"(?s)spec.tables\[0\].*in its rowFilter.*{problem}"):
        run(PROGRAMS / "querycluster", "local", "--port=0", local.write(tmp_path / "m.yaml", cluster))
