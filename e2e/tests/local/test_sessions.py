from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from adbc_driver_manager import Error

from harness import local
from harness.local import resource

EXTENSIONS = "SELECT name, source FROM system.session WHERE kind = 'extension' ORDER BY position"
ZONE = "datafusion.execution.time_zone"
FREE_TEXT = "datafusion.format.null"
# One function of each extension, on a column, so that it is the workers who call it.
JSON = "SELECT DISTINCT json_get_int('{\"a\": ' || o_shippriority || '}', 'a') FROM orders"
SPARK = "SELECT DISTINCT coalesce(length(concat(o_shippriority::TEXT, NULL)), 10) FROM orders"


def test_a_jobs_extensions_are_merged_with_the_platforms(client):
    job = client.distributed().with_headers({"x-qc-extensions": " spark , json,"})
    assert job.rows(EXTENSIONS) == [("guardrails", "platform"), ("json", "platform"), ("spark", "job")]
    assert (job.value(JSON), job.value(SPARK)) == (0, 10)
    assert client.distributed().value(JSON) == 0
    assert client.distributed().value(SPARK) == 1


def test_without_defaults_a_job_has_only_its_own(cluster_spec):
    with local.serve(resource("QueryCluster", "bare", **cluster_spec | {"profiles": {}, "session": {}})) as bare:
        assert bare.rows("SELECT * FROM system.session") == []
        job = bare.distributed().with_headers({"x-qc-extensions": "spark"})
        assert (job.rows(EXTENSIONS), job.value(SPARK)) == ([("spark", "job")], 10)
        with pytest.raises(Error, match="Invalid function 'json_get_int'"):
            job.rows(JSON)
        with pytest.raises(Error, match="not active"):
            bare.rows("SET guardrails.max_result_rows = 1; SELECT 1")


def test_an_opt_out_is_explicit(client):
    job = client.with_headers({"x-qc-without-extensions": "json"})
    assert job.rows(EXTENSIONS) == [("guardrails", "platform")]
    with pytest.raises(Error, match="Invalid function 'json_get_int'"):
        job.distributed().rows(JSON)


def test_each_entry_tells_its_layer(client):
    job = client.with_headers({"x-qc-profile": "acme", "x-priority": "low", f"x-qc-set-{ZONE}": "Asia%2FTokyo"})
    assert job.rows(
        "SELECT name, value, source, source_name, locked FROM system.session WHERE kind <> 'extension'"
    ) == [
        ("datafusion.execution.batch_size", "4096", "platform", "platform", False),
        (ZONE, "Asia/Tokyo", "job", "request", False),
        ("guardrails.max_result_rows", "10", "profile", "acme", False),
        ("guardrails.max_scan_bytes", "500Gi", "platform", "platform", True),
        ("x-priority", "low", "job", "request", False),
        ("x-region", "eu-1", "platform", "platform", True),
        ("x-tenant", "acme", "profile", "acme", True),
    ]
    options = "SELECT option, option_type FROM system.extensions WHERE active AND option_value IS NOT NULL"
    assert job.rows(options) == [("guardrails.max_scan_bytes", "bytes"), ("guardrails.max_result_rows", "integer")]


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"x-qc-extensions": "sprak"}, 'unknown extension "sprak"; did you mean "spark"'),
        ({"x-qc-without-extensions": "jsn"}, 'unknown extension "jsn"; did you mean "json"'),
        ({"x-qc-profile": "acne"}, 'unknown profile "acne"; did you mean "acme"'),
        ({"x-qc-extension": "json"}, 'did you mean "x-qc-extensions"'),
        ({"x-qc-set-batch_size": "1"}, 'did you mean "datafusion.execution.batch_size"'),
        ({f"x-qc-set-{ZONE}.x": "UTC"}, "unknown setting"),
        ({f"x-qc-set-{ZONE}": "Mars/Olympus"}, "expected a time zone"),
        ({"x-qc-set-datafusion.execution.batch_size": "0"}, "from 1 to"),
        ({"x-qc-set-guardrails.allow_cross_join": "maybe"}, 'cannot be "maybe"'),
        ({"x-qc-set-qc.distribution": "sometimes"}, "expected off, auto or always"),
        ({"x-qc-set-guardrails.max_scan_bytes": "1Ti"}, 'max_scan_bytes" is locked by the platform layer "platform"'),
        ({"x-region": "us-1"}, '"x-region" is locked by the platform layer'),
        ({"x-qc-profile": "acme", "x-tenant": "other"}, '"x-tenant" is locked by the profile layer "acme"'),
        ({"x-qc-profile": "strict", "x-qc-without-extensions": "guardrails"}, "is locked by the profile"),
        ({"x-qc-profile": "strict", "x-qc-extensions": "spark"}, "is locked off by the profile"),
        ({"x-qc-profile": "strict", "x-qc-set-guardrails.max_result_rows": "1"}, "is locked by the profile"),
        ({"x-qc-without-extensions": "guardrails"}, 'setting "guardrails.max_scan_bytes" is locked by the platform'),
        ({"x-qc-set-datafusion.runtime.memory_limit": "1Ti"}, "cannot be set by a job"),
        ({"x-qc-set-distributed.max_tasks_per_stage": "99"}, "cannot be set by a job"),
    ],
)
def test_a_bad_layer_is_refused_by_name(client, headers, message):
    with pytest.raises(Error, match=message):
        client.with_headers(headers).rows("SELECT 1")


def test_restating_a_locked_value_is_fine(client):
    assert (
        client.with_headers({"x-qc-set-guardrails.max_scan_bytes": "500Gi", "x-region": "eu-1"}).value("SELECT 1") == 1
    )


def test_settings_change_what_workers_compute(anywhere):
    noon = "SELECT max(to_unixtime(to_timestamp('2026-01-01 12:00:0' || o_shippriority))) FROM orders"
    assert anywhere.value(noon) == 1767265200
    assert anywhere.value(f"SET {ZONE} = 'Asia/Tokyo'; {noon}") == 1767236400


@pytest.mark.parametrize("call", ["({})", "_seconds({})", "_millis({})", "_micros({})", "_nanos({}, '%F %T')"])
def test_a_timestamp_from_a_column_is_in_the_sessions_zone(anywhere, call):
    noon = "to_timestamp" + call.format("'2026-01-01 12:00:0' || o_shippriority")
    [(instant, hour)] = anywhere.rows(f"SELECT DISTINCT {noon}, date_part('hour', {noon}) FROM orders")
    assert (instant.isoformat(), hour) == ("2026-01-01T12:00:00+01:00", 12)


@pytest.mark.parametrize("value", ["", "Zürich\r\n東京 100%", " padded "])
def test_values_reach_workers_exactly(client, value):
    job = client.distributed().with_headers({f"x-qc-set-{FREE_TEXT}": quote(value)})
    assert job.column(f"SELECT DISTINCT setting('{FREE_TEXT}') FROM orders") == [value]


def test_a_session_too_large_for_metadata_is_refused(client):
    with pytest.raises(Error, match=r"takes \d+ bytes as gRPC metadata, and the limit is 65536"):
        client.distributed().rows(f"SET {FREE_TEXT} = '{'x' * 60_000}'; SELECT count(o_comment || '') FROM orders")


@pytest.mark.parametrize(
    ("expression", "built_in", "spark"),
    [
        ("concat('a', nullif(o_shippriority, 0)::TEXT)", "a", None),
        ("substring('abc' || o_shippriority, -2, 2)", "", "c0"),
        # Spark's function becomes a call of the one that it shadows.
        ("date_part('dow', DATE '2026-01-04' + o_shippriority)", 0, 1),
    ],
)
def test_a_later_function_shadows_an_earlier_one(anywhere, expression, built_in, spark):
    sql = f"SELECT DISTINCT {expression} FROM orders"
    assert (anywhere.value(sql), anywhere.with_headers({"x-qc-extensions": "spark"}).value(sql)) == (built_in, spark)


def test_set_holds_across_requests_for_a_client_with_cookies(client):
    with client.connect(cookies=True) as connection, connection.cursor() as cursor:

        def ask(sql):
            cursor.execute(sql)
            return cursor.fetchall()

        ask("SET TIME ZONE 'Asia/Tokyo'")
        with pytest.raises(Error, match="does not keep the cookie of an update"):
            cursor.executescript("SET qc.extensions = 'json'")
        ask("SET qc.extensions = 'spark'")
        with pytest.raises(Error, match='unknown extension "nope"'):
            ask("SET qc.extensions = 'nope'")
        assert ask("SHOW timezone") + ask("SHOW qc.extensions") == [
            (ZONE, "Asia/Tokyo"),
            ("qc.extensions", "guardrails,json,spark"),
        ]
        assert client.rows(f"SHOW {ZONE}") == [(ZONE, "Europe/Paris")]
        ask(f"RESET {ZONE}")
        assert ask(f"SHOW {ZONE}") == [(ZONE, "Europe/Paris")]


def test_set_is_never_a_silent_no_op(client):
    with pytest.raises(Error, match="only for a client that returns cookies"):
        client.rows(f"SET {ZONE} = 'UTC'")


def test_guardrails_name_the_limit_and_its_layer(anywhere):
    acme = anywhere.with_headers({"x-qc-profile": "acme"})
    assert len(acme.rows("SELECT o_orderkey FROM orders LIMIT 10")) == 10
    with pytest.raises(Error, match='guardrails.max_result_rows = 10, set by the profile layer "acme"'):
        acme.rows("SELECT o_orderkey FROM orders LIMIT 11")
    careful = anywhere.with_headers({"x-qc-set-guardrails.allow_cross_join": "false"})
    for sql in [
        "SELECT count(*) FROM nation, region",
        "SELECT (SELECT max(r_name) FROM nation JOIN region ON true)",
        "SELECT count(*) FROM nation FULL JOIN region ON n_name > '' AND r_name > ''",
    ]:
        with pytest.raises(Error, match="allow_cross_join = false, set by the job layer"):
            careful.rows(sql)
    assert careful.value("SELECT count(*) FROM nation, region WHERE n_regionkey = r_regionkey") == 25
    assert careful.value("SELECT count(*) FROM nation, (SELECT max(r_name) FROM region)") == 25


def test_a_scan_limit_binds_every_kind_of_statement(cluster_spec, folder):
    session = {"extensions": ["guardrails"], "settings": {"guardrails.max_scan_bytes": "1Mi"}}
    with local.serve(resource("QueryCluster", "small", **cluster_spec | {"session": session})) as small:
        assert small.value("SELECT max(length(n_name)) FROM nation") == 14
        large = "SELECT sum(l_tax) AS tax FROM lineitem"
        for sql in [
            large,
            f"EXPLAIN ANALYZE {large}",
            f"CREATE TABLE x AS {large}",
            f"COPY ({large}) TO '{folder.as_uri()}/x.csv'",
        ]:
            with pytest.raises(Error, match='max_scan_bytes = 1Mi, set by the cluster layer "small"'):
                small.rows(sql)


def test_200_interleaved_jobs_each_see_only_their_own_session(client):
    # Each level groups by what its own stage sees, and `concat` of a NULL tells whether spark is active.
    seen = f"coalesce(concat(request_header('x-request-id'), setting('{FREE_TEXT}'), nullif(k, k)::TEXT), 'spark')"
    seen += " || request_header('x-request-id')"
    at_scan = seen.replace("(k, k)", "(s_suppkey, s_suppkey)")
    sql = f"""
        WITH scanned AS (SELECT s_nationkey AS k, {at_scan} AS a FROM supplier GROUP BY 1, 2),
        shuffled AS (SELECT k % 5 AS k, a, {seen} AS b FROM scanned GROUP BY 1, 2, 3)
        SELECT DISTINCT a, b, {seen} FROM shuffled"""
    assert client.distributed().column(f"EXPLAIN {sql}")[0] == "distributed: 4 stages on 2 workers"

    def run(number):
        spark = number % 2
        layer = {
            "x-request-id": f"r{number}",
            f"x-qc-set-{FREE_TEXT}": f"s{number}",
            "x-qc-extensions": "spark" * spark,
        }
        expected = ("spark" if spark else f"r{number}s{number}") + f"r{number}"
        assert client.distributed().with_headers(layer).rows(sql) == [(expected,) * 3]

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(run, range(200)))) == 200
