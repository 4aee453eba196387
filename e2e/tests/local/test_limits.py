from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from harness import greedy, local
from harness.gate import ENDLESS
from harness.local import resource, secret, user
from harness.sql import message, statement
from harness.system import until

FLOOD = "SELECT value FROM generate_series(1, 1000000000000)"
UNENDED = "state IN ('queued', 'running')"


@contextmanager
def limited(share=None, **limits):
    """The admin, two users, and threads to wait for their queries in. The first user's profile has the `share`."""
    users, profiles = [user("a", "team"), user("b")], {"team": {"limits": share or {}}}
    cluster = resource("QueryCluster", "limited", limits=limits, users=users, profiles=profiles)
    with ThreadPoolExecutor(8) as pool, local.serve(cluster, secret("tokens", {"a": "a", "b": "b"})) as admin:
        try:
            yield admin, admin.with_token("a"), admin.with_token("b"), pool
        finally:
            for query_id in admin.column(f"SELECT query_id FROM system.queries WHERE sql LIKE '/* %' AND {UNENDED}"):
                admin.rows(f"CALL system.cancel_query('{query_id}')")


def entry(client, marker, column="state"):
    return client.value(f"SELECT {column} FROM system.queries WHERE starts_with(sql, '/* {marker} */')")


def submit(pool, client, marker, sql, state):
    query = pool.submit(client.value, f"/* {marker} */ {sql}")
    until(f"{marker} to be {state}", lambda: entry(client, marker) == state)
    return query


def cancel(client, query_id):
    client.rows(f"CALL system.cancel_query('{query_id}')")


def test_the_queue_is_bounded_and_fair():
    with limited(maxConcurrentQueries=1, maxQueuedQueries=3) as (admin, a, b, pool):
        first = submit(pool, a, "a0", ENDLESS, "running")
        waiting = [submit(pool, a, f"a{n}", ENDLESS, "queued") for n in (1, 2, 3)]
        with pytest.raises(Error, match="the queue is full: 1 queries may run.*ResourceExhausted"):
            a.rows("SELECT 1")

        last = submit(pool, b, "b", "SELECT 1", "queued")
        assert "made room for a user who had fewer" in str(waiting[2].exception())
        cancel(a, entry(a, "a0", "query_id"))
        assert "cancelled by its id" in str(first.exception())
        assert last.result() == 1
        until("a1 to run", lambda: entry(admin, "a1") == "running")
        assert [entry(admin, marker) for marker in ["a0", "a2", "a3"]] == ["cancelled", "queued", "failed"]


def test_a_profile_waits_for_its_own_share_of_the_slots():
    with limited({"maxConcurrentQueries": 1}, maxConcurrentQueries=3) as (admin, a, b, pool):
        first = submit(pool, a, "a0", ENDLESS, "running")
        second = submit(pool, a, "a1", "SELECT 1", "queued")
        assert b.value("SELECT 1") == 1 and entry(admin, "a1") == "queued"
        cancel(a, entry(a, "a0", "query_id"))
        assert first.exception() and second.result() == 1


def test_the_shorter_of_a_profiles_and_the_clusters_time_limit_holds():
    with limited({"queryTimeout": "1s"}, queryTimeout="3s") as (_, a, b, _):
        assert "within its profile's limits.queryTimeout (1s)" in a.refusal(ENDLESS)
        assert "within limits.queryTimeout (3s)" in b.refusal(ENDLESS)
    with limited({"queryTimeout": "1h"}, queryTimeout="1s") as (_, a, _, _):
        assert "within limits.queryTimeout (1s)" in a.refusal(ENDLESS)


def test_planning_and_metadata_calls_need_a_place_in_the_queue():
    list_tables = flight.Ticket(message("CommandGetDbSchemas", b"main"))
    with limited(maxConcurrentQueries=1, maxQueuedQueries=1) as (_, a, _, pool), flight.connect(a.url) as connection:
        calls = [
            lambda: connection.get_flight_info(statement("SELECT 1"), a.call_options()),
            lambda: connection.do_get(list_tables, a.call_options()).read_all(),
        ]
        submit(pool, a, "a0", ENDLESS, "running")
        assert all(call() for call in calls)
        submit(pool, a, "a1", ENDLESS, "queued")
        for call in calls:
            with pytest.raises(pa.ArrowException, match="the queue is full"):
                call()


def test_only_its_user_and_the_admin_cancel_a_query():
    with limited(maxConcurrentQueries=1) as (admin, a, b, pool):
        queries = [submit(pool, a, "a0", ENDLESS, "running"), submit(pool, a, "a1", ENDLESS, "queued")]
        for marker in ["a1", "a0"]:
            with pytest.raises(Error, match="you have no waiting or running query with the id"):
                cancel(b, entry(a, marker, "query_id"))
            cancel(admin, entry(a, marker, "query_id"))
            assert "CANCELLED" in str(queries.pop().exception())
        assert b.value("SELECT 1") == 1


def test_a_costly_query_over_system_tables_holds_up_only_its_user():
    costly = "SELECT count(*) FROM system.extensions, unnest(range(20000)) a(x), unnest(range(20000)) b(y)"
    costly += ", unnest(range(20000)) c(z) WHERE x + y + z < 0"
    with limited() as (admin, a, b, pool):
        for marker, state in [("first", "running"), ("second", "queued")]:
            pool.submit(a.value, f"/* {marker} */ {costly}")
            until(state, lambda marker=marker, state=state: entry(admin, marker) == state)
        assert b.value("SELECT count(*) FROM system.workers") == 0


def test_a_reader_who_stalls_holds_up_nobody_and_can_go_on():
    sql = "SELECT value FROM generate_series(1, 20000000)"
    with limited(maxConcurrentQueries=1) as (_, a, b, _), a.stream(f"/* slow */ {sql}") as rows:
        first = rows.read_next_batch()
        assert b.value("SELECT 1") == 1
        assert entry(a, "slow", "rows") < 20_000_000
        assert first.num_rows + rows.read_all().num_rows == 20_000_000


def test_the_time_limit_ends_a_query_whether_it_runs_or_is_not_read():
    with limited(queryTimeout="3s") as (_, a, _, _), a.stream(f"/* unread */ {FLOOD}") as unread:
        with pytest.raises(Error, match=r"TIMEOUT.*limits.queryTimeout \(3s\)"):
            a.rows(ENDLESS)
        until("the unread query to end", lambda: "limits.queryTimeout" in entry(a, "unread", "error"))
        with pytest.raises(Exception, match="limits.queryTimeout"):
            unread.read_all()


def doubling(levels, first, step, last):
    return (
        first
        + "".join(step.format(this=f"v{n + 1}", earlier=f"v{n}") for n in range(levels))
        + last.format(f"v{levels}")
    )


TWICE = "SELECT * FROM {earlier} UNION ALL SELECT * FROM {earlier}"
TOO_MUCH = {
    "statements": ("SELECT 1;" * 5001, "5001 statements; the limit is 5000"),
    "brackets": (f"SET datafusion.sql_parser.recursion_limit = 1000000; SELECT {'[' * 5000}", "more than 1000 deep"),
    "subqueries": ("SELECT * FROM (" * 900 + "SELECT 1" + ")" * 900, "[Rr]ecursion"),
    **{word: (f"SELECT {word * 45}1", "too many tries") for word in ["CAST(", "POSITION(", "ARRAY["]},
    "columns": (f"SELECT {', '.join(['1'] * 10_001)}", "at most 10000 columns"),
    **{
        f"nested {name}": (f"SELECT {start * 20}id{end * 20} FROM t", "nested too deeply to write out")
        for name, start, end in [
            ("coalesce", "coalesce(", " + 1, 2)"),
            ("BETWEEN", "(", "::INT BETWEEN 0 AND 1)"),
            ("IN", "(", "::INT IN (1, 2, 3))"),
        ]
    },
    "cube": (f"SELECT 1 FROM t GROUP BY CUBE ({', '.join(['id'] * 17)})", "at most 16 columns"),
    "tables": ("SELECT 1 FROM " + ",".join(f"(SELECT 1) t{n}" for n in range(2001)), "more than 2000 tables"),
    "doubling views": (
        doubling(60, "CREATE VIEW v0 AS SELECT 1;", f"CREATE VIEW {{this}} AS {TWICE};", "SELECT * FROM {}"),
        "more than 2000 tables",
    ),
    "chained views": (
        doubling(
            99, "CREATE VIEW v0 AS SELECT 1;", "CREATE VIEW {this} AS SELECT * FROM {earlier};", "SELECT * FROM {}"
        ),
        "nested more than 64 deep",
    ),
    "casts": ("SELECT 1" + "::INT" * 20_000, "longer than 10000 tokens"),
    "unions": ("SELECT 1" + " UNION SELECT 1" * 1001, "more than 1000 joins"),
    "doubling CTEs": (
        doubling(60, "WITH v0 AS (SELECT 1)", f", {{this}} AS ({TWICE})", " SELECT * FROM {}"),
        "more than 2000 tables",
    ),
    "chained CTEs": (
        doubling(15_000, "WITH v0 AS (SELECT 1)", ", {this} AS (SELECT * FROM {earlier})", " SELECT * FROM {}"),
        "more than 2000 tables",
    ),
}


@pytest.mark.parametrize("shape", TOO_MUCH)
def test_sql_past_a_limit_is_refused(client, shape):
    sql, why = TOO_MUCH[shape]
    with pytest.raises(Error, match=f"(?s)INVALID_ARGUMENT.*{why}"):
        client.rows(sql)
    assert client.value("SELECT 1") == 1


def test_deep_nesting_without_a_slip_works(client):
    assert client.value("SELECT " + "CAST(" * 40 + "1" + " AS INT)" * 40) == 1


@pytest.mark.parametrize("step", [greedy.CASE, "a + a - a", "coalesce(nullif(a, 1), a, 0)"])
def test_a_chain_of_ctes_is_not_written_out(client, step):
    chain = greedy.chained(30, step)
    assert client.column(f"{chain} SELECT a FROM last WHERE a > 3 ORDER BY a LIMIT 3") == [4, 5, 6]
    assert client.value(f"{chain} SELECT count(*) FROM last JOIN region ON a = r_regionkey + 10") == 5


def test_planning_has_a_time_limit(client):
    assert "(qc.max_planning_seconds)" in client.refusal("SET qc.max_planning_seconds = 0; SELECT count(*) FROM t")


def test_a_long_chain_of_or_keeps_its_meaning_and_its_name(anywhere):
    terms = " OR ".join(f"(id = {n} AND s = 'b')" for n in range(100))
    assert anywhere.column(f"SELECT {terms} FROM t ORDER BY id") == [False, True, None]
    [short, long] = [anywhere.table(f"SELECT {' OR '.join(['id = 1'] * n)} FROM t").column_names[0] for n in [1, 99]]
    assert long == " OR ".join([short] * 99)


@pytest.mark.parametrize(("column", "value"), [("o_orderkey", int), ("o_clerk", "Clerk#{:09}".format)])
def test_a_list_takes_ten_thousand_parameters(anywhere, column, value):
    values = tuple(value(n * 3) for n in range(10_000))
    count = f"SELECT count(*) FROM orders WHERE {column} IN"
    [(found,)] = anywhere.rows(f"{count} ({', '.join('?' * len(values))})", values)
    assert found == sum(map({*values}.__contains__, anywhere.column(f"SELECT {column} FROM orders"))) > 0


def test_headers_and_parameters_past_their_limits_are_refused(client):
    padded = client.with_headers({"x-padding": "x" * 300_000}).call_options()
    with pytest.raises(pa.ArrowInvalid, match="headers take 300... bytes; the limit is 262144"):
        flight.connect(client.url).get_flight_info(statement("SELECT 1"), padded)
    with pytest.raises(Error, match="parameters may take at most 1048576 bytes"):
        client.rows("SELECT ?", ("x" * (1 << 20),))
    with (
        client.connect() as connection,
        connection.cursor() as cursor,
        pytest.raises(Error, match="at most 10000 rows"),
    ):
        cursor.executemany("SELECT ?", pa.table({"n": pa.nulls(1_000_000_000)}))
