import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from pyarrow import flight

from harness import components, s3, tpch
from harness.gate import ENDLESS
from harness.local import resource, secret, user
from harness.node import STATE_VARIABLE
from harness.sql import rows_of, statement
from harness.system import CommandFailed, http_get, until
from harness.traffic import SHORT, Traffic, go_through, long_query, terminating, traffic


def run_endless(client):
    """Not prepared, so that there is nothing to close once the coordinator has gone."""
    with client.stream(ENDLESS) as rows:
        rows.read_all()


@pytest.fixture
def start(k, lake):
    def start(**spec):
        tables = [table for table in tpch.tables("s3://lake") if table["name"] in ("orders", "lineitem")]
        k.apply(s3.keys_secret(), resource("QueryCluster", "c", storage=[lake.storage("lake")], tables=tables, **spec))
        return k.ready("c").distributed()

    return start


def test_no_query_fails_through_scaling_eviction_deletion_and_upgrade(k, start):
    client = start(workers={"replicas": 2})
    before = k.get("qc/c")["status"]["revision"]
    go_through(k, "c", client, Traffic.goes_on)
    revision = k.get("qc/c")["status"]["revision"]
    assert revision != before and all(revision in worker for worker in client.column("SELECT name FROM system.workers"))


def test_removing_a_pool_and_suspending_let_queries_end(k, start):
    client = start(workers={"replicas": 1}, workerPools=[{"name": "spot", "replicas": 1}])
    with traffic(client) as seen, long_query(client):
        k.patch("qc/c", spec={"workerPools": None})
        until("the pool's worker to be stopping", lambda: terminating(k))
        seen.goes_on()
    k.settled("c")
    [coordinator] = k.pods("coordinator")
    with long_query(client):
        k.patch("qc/c", spec={"suspend": True})
        k.condition("qc/c", "Ready", "False", "Suspended")
        until("the coordinator to be stopping", lambda: coordinator in terminating(k))
        k.kubectl("wait", "--for=condition=Ready=False", "--timeout=90s", "pod", coordinator)
    k.condition("qc/c", "Progressing", "False", "Suspended")

    asleep = {"replicas": None, "autoscaling": {"max": 1}}
    k.patch("qc/c", spec={"suspend": False, "workers": asleep, "session": {"settings": {"a": ["list"]}}})
    assert until("the last good config", lambda: client.value("SELECT node_name()")).startswith("c-worker-")


def test_a_revision_whose_workers_never_start_takes_nothing_over(k, start):
    client = start(workers={"replicas": 1})
    [old] = k.pods("worker")
    nowhere = {"podTemplate": {"spec": {"nodeSelector": {"no": "such"}}}}
    with traffic(client) as seen:
        k.patch("qc/c", spec={"image": k.another_image("next"), "workers": nowhere})
        k.condition("qc/c", "Progressing", "True", "Unschedulable")
        k.condition("qc/c", "ConfigValid")
        seen.goes_on(50)
        assert client.value("SELECT node_name()") == old and not terminating(k)

        revision = k.get(f"pod/{old}")["metadata"]["labels"]["querycluster.dev/revision"]
        k.kubectl(
            "delete", "pod", "-l", f"querycluster.dev/revision={revision},app.kubernetes.io/component=coordinator"
        )
        seen.goes_on()
        refused = {"podTemplate": None, "resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}
        k.patch("qc/c", spec={"image": k.another_image("later"), "workers": refused})
        assert "Kubernetes refused" in k.condition("qc/c", "ConfigValid", "False")["message"]
        written = k.get("configmap/c-config")
        seen.goes_on(50)
        assert client.value("SELECT node_name()") == old and k.get("configmap/c-config") == written
        k.patch("qc/c", spec={"image": None, "workers": {"resources": None}})
        k.settled("c")
    assert k.pods("worker") == [old]


def test_any_coordinator_serves_and_shows_what_another_began(k, start):
    k.apply(secret("tokens", {"a": "a", "b": "b"}))
    admin = start(workers={"replicas": 1}, coordinator={"replicas": 2}, users=[user("a"), user("b")])
    k.settled("c")
    pods = k.pods("coordinator")
    first, second = (replace(admin, url=f"grpc://{k.forward(f'pod/{pod}')}", token="a") for pod in pods)
    ticket = flight.connect(first.url).get_flight_info(statement(SHORT), first.call_options()).endpoints[0].ticket
    assert rows_of(flight.connect(second.url).do_get(ticket, second.call_options()).read_all()) == admin.rows(SHORT)

    endless = "SELECT query_id, coordinator FROM system.queries WHERE state = 'running' AND sql LIKE 'SELECT max%'"
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(run_endless, first)
        [(query_id, coordinator)] = until("the query to show", lambda: second.rows(endless))
        assert coordinator == pods[0] and second.with_token("b").rows(endless) == []
        k.kubectl("delete", "--wait=false", "pod", pods[0])
        k.kubectl("wait", "--for=condition=Ready=False", "--timeout=90s", "pod", pods[0])
        with pytest.raises(Exception, match="you have no waiting or running query"):
            second.with_token("b").rows(f"CALL system.cancel_query('{query_id}')")
        second.rows(f"CALL system.cancel_query('{query_id}')")
        assert "cancelled by its id" in str(query.exception())
    until("the pod to go", lambda: second.rows(endless) == [] and not terminating(k))


def test_a_budget_protects_the_workers_and_gives_way_to_a_drain_that_has_nowhere_to_go(k, start):
    start(workers={"replicas": 2})
    pods, [node] = k.get("pods", "-l", "app.kubernetes.io/component=worker")["items"], k.get("nodes")["items"]
    assert pods[0]["spec"]["topologySpreadConstraints"][0]["topologyKey"] == "kubernetes.io/hostname"
    first, second = (pod["metadata"]["name"] for pod in pods)
    until("the budget", lambda: k.get("pdb/c-qc-worker")["status"]["disruptionsAllowed"] == 1)
    k.kubectl("cordon", node["metadata"]["name"])
    try:
        k.evict(first)
        with pytest.raises(CommandFailed, match="disruption budget"):
            k.evict(second)
        until("the budget to give way", lambda: k.evict(second) is None, pause=1)
    finally:
        k.kubectl("uncordon", node["metadata"]["name"])
    until("the budget to hold again", lambda: k.get("pdb/c-qc-worker")["spec"]["maxUnavailable"] == "25%")
    k.patch("qc/c", spec={"disruptionBudgets": False})
    until("the budgets to go", lambda: not k.get("pdb")["items"])


def test_a_cluster_sleeps_wakes_and_grows_without_its_spec_being_written(k, start):
    client = start(workers={"autoscaling": {"max": 2, "idleTimeout": "4s"}})
    k.condition("qc/c", "WorkersReady", "True", "Asleep")
    assert client.column("EXPLAIN SELECT 1")[0].startswith("distributed") and k.pods("worker") == []
    since = k.condition("qc/c", "Ready")["lastTransitionTime"]
    assert client.value("SELECT node_name()").startswith("c-worker-")
    with long_query(client), long_query(client), long_query(client):
        until("two workers", lambda: client.value("SELECT count(*) FROM system.workers") == 2)
        # One that fell idle between the queries may still be stopping.
        until("two pods", lambda: len(k.pods("worker")) == 2)
    until("sleep", lambda: k.pods("worker") == [])
    assert k.condition("qc/c", "Ready")["lastTransitionTime"] == since
    assert k.get("qc/c")["metadata"]["generation"] == 1
    with pytest.raises(CommandFailed, match="never both"):
        k.kubectl("scale", "qc/c", "--replicas=1")

    k.patch("qc/c", spec={"image": k.another_image("next")})
    k.ready("c")
    k.patch("qc/c", spec={"session": {"settings": {"a": ["list"]}}})
    k.condition("qc/c", "ConfigValid", "False")
    until("sleep", lambda: k.pods("worker") == [])
    assert k.get("qc/c")["status"]["revision"] in client.value("SELECT node_name()")


def test_one_large_query_wakes_as_many_workers_as_its_scan_calls_for(k, start):
    session = {"settings": {"distributed.file_scan_config_bytes_per_partition": 500_000}}
    client = start(workers={"autoscaling": {"max": 3}}, session=session)
    assert client.value("SELECT count(DISTINCT node_name()) FROM lineitem WHERE l_quantity > 1") == 3
    assert len(k.pods("worker")) == 3


def test_an_hpa_scales_a_cluster_and_is_not_fought(k, start):
    start(workers={"replicas": 1})
    k.kubectl("autoscale", "qc/c", "--min=2", "--max=2")
    until("the second worker", lambda: k.get("qc/c")["status"]["workers"] == "2/2")
    writers = k.get("qc/c", "--show-managed-fields")["metadata"]["managedFields"]
    assert {tuple(entry["fieldsV1"]) for entry in writers if entry["manager"] == "querycluster-operator"} == {
        ("f:status",)
    }


@pytest.mark.parametrize("what", ["cluster", "namespace"])
def test_deleting_waits_for_no_query(k, start, what):
    client = start(workers={"replicas": 1})
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(run_endless, client)
        until("the query", lambda: client.value("SELECT count(*) FROM system.queries WHERE sql LIKE 'SELECT max%'"))
        k.kubectl("delete", "--wait=false", "qc/c" if what == "cluster" else f"namespace/{k.namespace}")
        until("the pods to go", lambda: not k.names("pods", "querycluster.dev/cluster"))
        assert query.exception()
    # Kubernetes may not look at a namespace again for five minutes.
    until("the rest to go", lambda: not k.names("all,secrets,cm,pdb,roles,sa", "querycluster.dev/cluster"), 400)
    if what == "namespace":
        k.kubectl("wait", "--for=delete", "--timeout=90s", f"namespace/{k.namespace}")


def test_queries_go_on_without_the_api_server_and_the_operator_picks_up(k, start):
    if k.kind_cluster:
        pytest.skip("only the test node's API server can be stopped")
    client = start(workers={"replicas": 1})
    [operator] = k.operator_pods()
    with traffic(client) as seen:
        with components.api_server_down(Path(os.environ[STATE_VARIABLE])):
            metrics = f"{operator['status']['podIP']}:8080"
            until("the operator to step down", lambda: "operator_leader 0" in http_get(metrics, "/metrics")[1])
            seen.goes_on()
        k.kubectl("scale", "qc/c", "--replicas=2")
        until("the second worker", lambda: k.get("qc/c")["status"]["workers"] == "2/2")
    assert k.operator_pods()[0]["status"]["containerStatuses"] == operator["status"]["containerStatuses"]
