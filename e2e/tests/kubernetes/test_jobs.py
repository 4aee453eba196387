import pytest

from harness import gate, kube, s3, tpch
from harness.gate import ENDLESS
from harness.local import resource
from harness.system import CommandFailed, until


@pytest.fixture(scope="module")
def client(shared, lake):
    spec = {
        "workers": {"replicas": 1},
        "storage": [lake.storage("lake", writable=True)],
        "tables": tpch.tables("s3://lake"),
        "session": {"extensions": ["guardrails", "json"], "locked": {"extensions": ["guardrails"]}},
        "profiles": {"acme": {"session": {"headers": {"x-tenant": "acme"}}}},
    }
    shared.apply(s3.keys_secret(), resource("QueryCluster", "jobs", **spec))
    return shared.ready("jobs")


def job(name, sql, **spec):
    return resource("QueryJob", name, cluster="jobs", sql=sql, **spec)


def ended(k, name, condition, reason=None):
    k.condition(f"qjob/{name}", condition, reason=reason)
    return k.get(f"qjob/{name}")["status"]


def states(client, marker):
    return gate.states(client, f"/* {marker} */")


def start_endless(k, client, name, **spec):
    k.apply(job(name, f"/* {name} */ {ENDLESS}", **spec))
    until("the job's query", lambda: states(client, name) == ["running"])


def test_a_script_runs_with_its_layer_and_parameters(shared, client):
    sql = """
        SET qc.distribution = always;
        COPY (SELECT * FROM orders WHERE o_orderdate = $day) TO 's3://lake/out/${day}/'
            STORED AS PARQUET OPTIONS (mode 'overwrite');
        CREATE EXTERNAL TABLE written STORED AS PARQUET LOCATION 's3://lake/out/1995-03-15/';
        SELECT DISTINCT o_orderdate AS day, $text AS text, $n + 1 AS n, size(split('a,b;c d', '\\W')) AS spark,
            NULL AS nothing, request_header('x-tenant') || request_header('x-priority') AS headers,
            node_name() AS node
        FROM written"""
    parameters = {"day": "1995-03-15", "text": "'; $(HOME) é\n", "n": 41}
    session = {"extensions": ["spark", "json"], "headers": {"X-Priority": "low"}}
    shared.apply(job("script", sql, profile="acme", session=session, parameters=parameters, previewRows=5))
    shared.kubectl("wait", "--for=condition=Complete", "--timeout=90s", "qjob/script")
    status = shared.get("qjob/script")["status"]
    expected = parameters | {"n": "42", "spark": "4", "headers": "acmelow", "node": shared.pods("worker")[0]}
    assert (status["phase"], status["rows"], status["preview"]) == ("Succeeded", 1, [expected])
    assert status["effectiveSession"]["extensions"] == ["guardrails", "json", "spark"]
    assert status["duration"]
    assert client.value(f"SELECT state FROM system.queries WHERE query_id = '{status['queryId']}'") == "succeeded"


def test_only_cancel_can_be_changed(shared):
    spec = {"cluster": "absent", "sql": "SELECT 1", "parameters": {"a": 1}, "session": {"settings": {"a": 1}}}
    shared.apply(resource("QueryJob", "fixed", **spec))
    for change in [{"sql": "SELECT 2"}, {"parameters": {"a": 2}}, {"session": {"settings": {"a": 2}}}, {"retries": 1}]:
        with pytest.raises(CommandFailed, match="immutable"):
            shared.patch("qjob/fixed", spec=change)
    shared.patch("qjob/fixed", spec={"cancel": True})
    assert ended(shared, "fixed", "Failed", "Cancelled")["attempts"] == 0


def test_a_job_waits_for_its_cluster(k):
    k.apply(
        job("early", "SELECT * FROM generate_series(1, 300)", previewRows=2), job("impatient", "SELECT 1", timeout="1s")
    )
    assert 'no QueryCluster "jobs"' in k.condition("qjob/early", "Complete", "False", "WaitingForCluster")["message"]
    ended(k, "impatient", "Failed", "TimedOut")
    k.apply(resource("QueryCluster", "jobs"))
    status = ended(k, "early", "Complete")
    assert (status["rows"], status["preview"]) == (300, [{"value": "1"}, {"value": "2"}])


def test_a_failure_is_reported_and_retried_only_as_often_as_asked(shared, client):
    shared.apply(
        job("once", "/* once */ SELECT nope"),
        job("twice", "/* twice */ SELECT nope", retries=1),
        job("locked", "SELECT 1", session={"withoutExtensions": ["guardrails"]}),
        job("escape", "COPY nation TO 's3://lake/out/${d}/' STORED AS CSV", parameters={"d": "../nation"}),
    )
    for name, attempts in [("once", 1), ("twice", 2)]:
        status = ended(shared, name, "Failed", "QueryFailed")
        assert "nope" in status["error"] and status["attempts"] == attempts
        assert states(client, name) == ["failed"] * attempts
    assert 'is locked by the cluster layer "jobs"' in ended(shared, "locked", "Failed")["error"]
    assert "cannot be part of a file name" in ended(shared, "escape", "Failed")["error"]


def test_cancel_timeout_and_deletion_stop_the_query(shared, client):
    start_endless(shared, client, "cancelled")
    shared.patch("qjob/cancelled", spec={"cancel": True})
    ended(shared, "cancelled", "Failed", "Cancelled")
    start_endless(shared, client, "deleted")
    shared.kubectl("delete", "qjob/deleted")
    # The time includes its pod's start.
    start_endless(shared, client, "slow", timeout="25s")
    ended(shared, "slow", "Failed", "TimedOut")
    for name in ["cancelled", "deleted", "slow"]:
        until("the query to stop", lambda name=name: states(client, name) == ["cancelled"])


def test_a_job_runs_at_most_once(shared, client):
    start_endless(shared, client, "single")
    with shared.operator_down():
        shared.kubectl("delete", "pods", "--grace-period=1", "-l", "querycluster.dev/job=single")
    assert ended(shared, "single", "Failed", "OutcomeUnknown")["attempts"] == 1
    assert states(client, "single") == ["cancelled"]


def test_a_job_outlives_an_operator_restart_and_retries_a_lost_pod(shared, client):
    start_endless(shared, client, "durable", retries=1)
    operator = shared.within(kube.SYSTEM)
    operator.kubectl("delete", "pods", "--all")
    shared.apply(job("after", "SELECT 1"))
    ended(shared, "after", "Complete")
    assert states(client, "durable") == ["running"]
    shared.kubectl("delete", "pods", "--force", "-l", "querycluster.dev/job=durable")
    until("the second attempt", lambda: states(client, "durable") == ["cancelled", "running"])
    shared.kubectl("delete", "qjob/durable")


def test_an_ended_job_is_deleted_after_its_ttl(shared, client):
    shared.apply(job("brief", "/* brief */ SELECT 1", ttlAfterFinished="1s"))
    shared.kubectl("wait", "--for=delete", "--timeout=60s", "qjob/brief")
    assert states(client, "brief") == ["succeeded"]
