"""Real shared libraries, in real coordinator and worker processes."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from adbc_driver_manager import Error
from pyarrow import parquet

from harness import local, tpch, workers
from harness.local import resource
from harness.system import EXAMPLE_PLUGIN, PROGRAMS, TEST_PLUGIN, CommandFailed, run, until

PLUGINS = [{"path": str(EXAMPLE_PLUGIN)}, {"path": str(TEST_PLUGIN)}]
KEYS = "SELECT o_orderkey FROM orders ORDER BY 1"


@pytest.fixture(scope="module")
def client(cluster_spec):
    profiles = {"fixed": {"session": {"settings": {"example.label": "fixed"}, "locked": {"settings": ["example.l*"]}}}}
    platform_layer = resource(
        "QueryDefaults", "platform", session={"extensions": ["example"], "forwardHeaders": ["x-tenant"]}
    )
    spec = cluster_spec | {"plugins": PLUGINS, "profiles": profiles}
    with local.serve(platform_layer, resource("QueryCluster", "plugins", **spec)) as client:
        yield client


def using(client, extensions="probe", **settings):
    headers = {f"x-qc-set-{key.replace('_', '.', 1)}": str(value) for key, value in settings.items()}
    return client.with_headers(headers | {"x-qc-extensions": extensions})


def test_workers_compute_with_the_options_of_each_session(client):
    sql = "SELECT DISTINCT example_label(l_orderkey), node_name() FROM lineitem ORDER BY 2"
    for session, label in [(client, "example"), (using(client, example_label="Z%C3%BCrich"), "Zürich")]:
        assert session.distributed().rows(sql) == [(label, "worker-0"), (label, "worker-1")]


def test_a_function_reads_its_sessions_headers_and_settings(client):
    sql = "SELECT DISTINCT probe_show() FROM lineitem"
    for tenant in ["acme", "other"]:
        shown = using(client).distributed().with_headers({"x-tenant": tenant}).column(sql)
        assert [text.split()[:2] for text in shown] == [[tenant, "Europe/Paris"]] * 2


@pytest.mark.parametrize(
    ("ours", "built_in"),
    [
        ("probe_total(o_custkey) FROM orders", "3 * sum(o_custkey) FROM orders"),
        ("probe_total(o_custkey) FROM orders GROUP BY o_clerk", "3 * sum(o_custkey) FROM orders GROUP BY o_clerk"),
        ("probe_total(o_custkey) OVER w FROM orders {}", "3 * sum(o_custkey) OVER w FROM orders {}"),
        ("probe_number(o_custkey) OVER w FROM orders {}", "3 * (row_number() OVER w)::BIGINT FROM orders {}"),
    ],
)
def test_aggregate_and_window_functions_are_made_for_their_session(anywhere, ours, built_in):
    window = "WHERE o_custkey < 50 WINDOW w AS (PARTITION BY o_orderstatus ORDER BY o_orderkey)"
    ours, built_in = (f"SELECT {sql.format(window)}" for sql in [ours, built_in])
    assert sorted(using(anywhere, probe_factor=3).rows(ours)) == sorted(anywhere.rows(built_in))


def test_a_plugins_functions_take_the_place_of_built_in_ones(anywhere):
    sql = """SELECT md5(o_clerk), sum(o_totalprice), sum(o_custkey) FILTER (WHERE o_orderstatus = 'F')
        FROM orders GROUP BY 1 ORDER BY 1"""
    assert using(anywhere, "copies").rows(sql) == anywhere.rows(sql)
    with pytest.raises(Error, match="FFI error.* 'sum'"):
        using(anywhere, "copies").rows("SELECT sum(o_clerk) FROM orders")


def test_a_plugin_that_is_present_is_listed_and_not_active(client):
    columns = "name, active, option, option_type, option_default, option_value, plugin"
    sql = f"SELECT {columns} FROM system.extensions WHERE option LIKE 'example.%' OR name = 'copies'"
    assert using(client, example_max_rows=9).rows(sql) == [
        ("example", True, "example.label", "text", "example", None, str(EXAMPLE_PLUGIN)),
        ("example", True, "example.max_rows", "integer", "0", "9", str(EXAMPLE_PLUGIN)),
        ("copies", False, None, None, None, None, str(TEST_PLUGIN)),
    ]
    listed = "SELECT count(*) FROM (SELECT * FROM information_schema.routines WHERE routine_name LIKE 'probe_%')"
    assert (client.value(listed), using(client).value(listed)) == (0, 3)
    assert client.distributed().value("SELECT setting('example.max_rows')") == "0"


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"x-qc-set-example.max_rows": "many"}, r'"example.max_rows" cannot be "many"'),
        ({"x-qc-set-example.max_rows": "-1"}, r'"example.max_rows" cannot be "-1"'),
        ({"x-qc-set-example.max_row": "1"}, 'did you mean "example.max_rows"'),
        ({"x-qc-set-example.label.x": "1"}, 'did you mean "example.label"'),
        ({"x-qc-set-exmaple.label": "1"}, 'did you mean "example.label"'),
        ({"x-qc-set-probe.factor": "1"}, 'needs the extension "probe"'),
        ({"x-qc-extensions": "prob"}, 'did you mean "probe"'),
        ({"x-qc-profile": "fixed", "x-qc-set-example.label": "mine"}, "locked by the profile"),
    ],
)
def test_a_wrong_option_is_refused_before_the_query_starts(client, headers, message):
    with pytest.raises(Error, match=message):
        client.with_headers(headers).rows("SELECT 1")


def test_rules_of_two_plugins_run_in_the_order_of_their_extensions(anywhere):
    keys = anywhere.column(KEYS)
    both = using(anywhere, example_max_rows=5, probe_skip=2)
    assert both.column(KEYS) == keys[2:5]
    without_defaults = {"plugins": PLUGINS, "workers": {"replicas": 1}}
    series = "SELECT * FROM generate_series(1, 20) ORDER BY 1"
    with local.serve(resource("QueryCluster", "a", **without_defaults)) as other:
        other = other.with_headers(both.headers)
        assert using(other, "probe,example").column(series) == [3, 4, 5, 6, 7]
        assert using(other, "example,probe").column(series) == [3, 4, 5]


def test_a_rewritten_plan_runs_on_every_worker(client):
    sql = "SELECT node_name(), count(*) FROM lineitem WHERE {} length(l_comment) > 20 GROUP BY 1 ORDER BY 1"
    rewritten = using(client, probe_negate=True, example_max_rows=7).distributed()
    assert re.fullmatch(r"distributed: \d stages on 2 workers", rewritten.column(f"EXPLAIN {sql.format('')}")[0])
    nodes, counts = zip(*rewritten.rows(sql.format("")), strict=True)
    assert (nodes, sum(counts)) == (("worker-0", "worker-1"), client.rows(sql.format("NOT"))[0][1])
    assert len(rewritten.rows("SELECT l_comment FROM lineitem")) == 7


def test_a_rule_can_change_a_node_that_reads_a_subquery(anywhere):
    inner = (
        "(SELECT min(r_regionkey) + 5 FROM region WHERE {0} length(r_name) < (SELECT avg(length(r_name)) FROM region))"
    )
    sql = f"SELECT n_name FROM nation WHERE {{0}} length(n_name) > {inner} ORDER BY 1"
    assert using(anywhere, probe_negate=True).rows(sql.format("")) == anywhere.rows(sql.format("NOT"))


def test_a_rule_can_tell_a_node_that_it_cannot_read_and_is_told_of_a_plan_that_cannot_run(client):
    with pytest.raises(Error, match="probe_rewrite .* a filter cannot be read"):
        using(client, probe_negate=True).rows(f"SELECT * FROM nation WHERE {'n_regionkey + n_nationkey - ' * 40} 1 = 1")
    with pytest.raises(Error, match="probe_rewrite .*: it made a plan that does not satisfy distribution"):
        using(client, probe_skip=1).rows("SELECT o_orderkey FROM orders")


def test_a_rule_loses_nothing_of_the_nodes_that_it_passes_over(anywhere, folder):
    (folder / "t.csv").write_text('a;b\n1;"x\ny"\n2;z\n')
    text = f"CREATE EXTERNAL TABLE c STORED AS CSV LOCATION '{folder.as_uri()}/' OPTIONS (delimiter ';');"
    for sql in [
        *(tpch.QUERIES[number - 1] for number in [3, 11, 13, 22]),
        f"{text} SELECT * FROM c ORDER BY a",
        "SELECT sum(n) FROM (SELECT count(*) FILTER (WHERE o_orderkey % 2 = 0) OVER (PARTITION BY o_custkey) n"
        " FROM orders)",
        "WITH RECURSIVE r AS (SELECT max(o_custkey) AS n FROM orders WHERE o_clerk > ''"
        " UNION ALL SELECT n - 900 FROM r WHERE n > 900) SELECT * FROM r ORDER BY n",
    ]:
        assert using(anywhere, probe_wrap=True).rows(sql) == anywhere.rows(sql), sql


def test_a_rule_for_results_leaves_stored_rows_whole(anywhere, folder):
    capped = using(anywhere, example_max_rows=2)
    assert capped.value("CREATE TABLE kept AS SELECT * FROM nation; SELECT count(*) FROM kept") == 25
    capped.rows(f"COPY nation TO '{folder.as_uri()}/' STORED AS PARQUET")
    assert parquet.read_table(folder).num_rows == 25


def test_what_a_script_has_made_outlasts_activating_a_plugin(anywhere):
    script = """
        CREATE TABLE kept AS VALUES (1), (2);
        CREATE VIEW labelled AS SELECT example_label(column1) AS label, column1 AS n FROM kept;
        PREPARE pick(BIGINT) AS SELECT label, json_get_int('[7]', 0) + n FROM labelled WHERE n = $1;
        SET qc.extensions = 'json,probe';
        SET example.label = 'later';
        EXECUTE pick(2)"""
    assert using(anywhere, "json").rows(script) == [("later", 9)]


def test_a_bundle_that_fails_halfway_leaves_the_session_as_it_was(client):
    with client.connect(cookies=True) as connection, connection.cursor() as cursor:
        cursor.execute("SET qc.extensions = 'json'")
        cause = f'"halfway" of plugin {TEST_PLUGIN}: its aggregate function refuse cannot be made: no licence'
        with pytest.raises(Error, match=cause):
            cursor.execute("SET qc.extensions = 'probe,halfway'")
        cursor.execute("SHOW qc.extensions")
        assert cursor.fetchall() == [("qc.extensions", "example,json")]
        with pytest.raises(Error, match="Invalid function 'probe_show'"):
            cursor.execute("SELECT probe_show()")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("make", "its scalar function functions::show cannot be made: it panicked: fault in make"),
        ("scalar", 'function probe_show of extension "probe": it panicked: fault in scalar'),
        ("type", "it returned Int32, and had declared Utf8"),
        *((place, f"probe_total .* fault in {place}") for place in ["accumulator", "update", "merge", "size"]),
        ("window", "probe_number .* fault in window"),
        ("rule", 'rule probe_rewrite of extension "probe": it panicked: fault in rule'),
        ("columns", "probe_rewrite .* changed the columns"),
    ],
)
def test_a_fault_in_a_plugin_fails_that_query_only(anywhere, fault, message):
    sql = """SELECT max(shown), probe_total(n) FROM (SELECT probe_show() AS shown,
        probe_number(o_custkey) OVER (PARTITION BY o_clerk) AS n FROM orders)"""
    before = using(anywhere).rows(sql)
    with pytest.raises(Error, match=message):
        using(anywhere, probe_fault=fault).rows(sql)
    # The result names the process, so none has been started again.
    assert using(anywhere, probe_fault="drop").rows(sql) == before


def test_a_plugins_panic_is_not_the_users_mistake(anywhere):
    with pytest.raises(Error, match="(?s)INTERNAL.*fault in scalar"):
        using(anywhere, probe_fault="scalar").rows("SELECT max(probe_show()) FROM orders")


def test_a_worker_without_the_coordinators_file_refuses_its_tasks(client, tmp_path):
    file = tmp_path / "lib.so"
    sql = "SELECT example_label(1)"
    with workers.start(tmp_path / "a", f"--plugin={file}") as worker:
        with pytest.raises(Error, match=f"{worker.address}.*{file}: it cannot be read"):
            workers.on(client, [worker]).rows(sql)
        assert "a plugin cannot be loaded" in worker.get("/readyz")
        shutil.copy(EXAMPLE_PLUGIN, file)
        until("the worker to load it", lambda: worker.get("/readyz") == "ready")
        assert workers.on(client, [worker]).value(sql) == "example"
    with file.open("ab") as changed:
        changed.write(b"\0")
    for name, flags, message in [("b", [f"--plugin={file}"], "differs from the coordinator's"), ("c", [], "no plugin")]:
        with workers.start(tmp_path / name, *flags) as worker:
            with pytest.raises(Error, match=f"{worker.address}.*{message}"):
                workers.on(client, [worker]).rows(sql)
            without = client.with_headers({"x-qc-without-extensions": "example"})
            assert workers.on(without, [worker]).value("SELECT 1") == 1


def other_machine(library):
    """ELF has the machine at byte 18."""
    return library[:18] + (b"\x3e\0" if platform.machine() == "aarch64" else b"\xb7\0") + library[20:]


def without_code(library):
    [(start, size)] = re.findall(r"\.text +\w+ +\w+ +(\w+) +(\w+)", run("readelf", "-SW", EXAMPLE_PLUGIN))
    start, size = int(start, 16), int(size, 16)
    return library[:start] + bytes(size) + library[start + size :]


def system_library(_):
    return Path(re.search(r"/\S+/libc\.so\S*", Path("/proc/self/maps").read_text())[0]).read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda good: good.replace(b"SDK 2 and", b"SDK 1 and"), r"for SDK 1 and DataFusion 55\S+, and .* has SDK 2 "),
        (lambda good: good.replace(b"and DataFusion 55", b"and DataFusion 54"), r"DataFusion 54.* has .*DataFusion 55"),
        (other_machine, "built for (aarch64|x86_64), and this process runs on"),
        (lambda good: good[: len(good) // 2], "not a whole shared library"),
        (lambda good: b"version https://git-lfs.github.com/spec/v1\n", "not a whole shared library"),
        (without_code, "it crashes as it is loaded"),
        (lambda good: b"", "not a whole shared library"),
        (system_library, "not a QueryCluster plugin"),
        (lambda good: good.replace(b"libgcc_s.so", b"libabsent.o"), "libabsent.o.*No such file"),
        (lambda good: good, f'prefix "example" is already claimed by plugin {EXAMPLE_PLUGIN}'),
    ],
    ids=["SDK", "DataFusion", "machine", "cut short", "text", "damaged", "empty", "no plugin", "dependency", "twice"],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, change, message):
    file = tmp_path / "lib.so"
    file.write_bytes(change(EXAMPLE_PLUGIN.read_bytes()))
    cluster = resource("QueryCluster", "a", plugins=[PLUGINS[0], {"path": str(file)}])
    with pytest.raises(
        CommandFailed, match=rf"ended with 1:(.|\n)*error: spec.plugins\[1\]: plugin {file}: .*{message}"
    ):
        run(PROGRAMS / "querycluster", "exec", local.write(tmp_path / "a.yaml", cluster), "-c", "SELECT 1")
    file.unlink()
