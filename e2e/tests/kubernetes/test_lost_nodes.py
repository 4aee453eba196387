"""Three nodes, of which one is cut off or drained."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from harness import gate, nodes, s3, tpch
from harness.local import resource
from harness.system import http_get, until
from harness.traffic import SHORT, terminating, traffic

HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture(scope="module")
def others(kubernetes):
    if kubernetes.kind_cluster:
        pytest.skip("only the test node can be given more nodes, and cut off")
    with nodes.extra_nodes(kubernetes, 2) as started:
        yield started


def on(node):
    return {"podTemplate": {"spec": {"nodeSelector": {HOSTNAME: node}}}}


def preferring(node):
    term = {"weight": 100, "preference": {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    return {"podTemplate": {"spec": {"affinity": affinity}}}


def over_lake(lake, name, **spec):
    tables = [table for table in tpch.tables("s3://lake") if table["name"] in ("orders", "lineitem")]
    return resource("QueryCluster", name, storage=[lake.storage("lake")], tables=tables, **spec)


def pods_of(k, cluster, component):
    return k.items("pods", f"querycluster.dev/cluster={cluster},app.kubernetes.io/component={component}")


def test_a_node_that_is_cut_off_fails_no_read_and_holds_up_nothing(others, k, lake):
    lost = others[0]
    spot = [{"name": "spot", "replicas": 1, **on(lost.name)}]
    k.apply(
        s3.keys_secret(),
        over_lake(lake, "reads", workers={"replicas": 1}, workerPools=spot, **on("test")),
        resource("QueryCluster", "jobs", limits=gate.ONE_AT_A_TIME, coordinator=on("test"), jobs=on(lost.name)),
        resource("QueryCluster", "moves", coordinator=preferring(lost.name), workers={"replicas": 1, **on("test")}),
        resource("QueryCluster", "stops", coordinator=on(lost.name), workers={"replicas": 1, **on("test")}),
    )
    reads, jobs, moves, _ = (k.ready(name) for name in ["reads", "jobs", "moves", "stops"])
    [stranded] = pods_of(k, "moves", "coordinator")
    assert stranded["spec"]["nodeName"] == lost.name
    with traffic(reads.distributed()) as seen, ExitStack() as blocker:
        blocker.enter_context(gate.closed(jobs))
        for name in ["finishes", "cancelled"]:
            k.apply(resource("QueryJob", name, cluster="jobs", sql=f"/* {name} */ FROM range(7)"))
            gate.has_queued(jobs, f"/* {name} */")
        seen.goes_on()
        with nodes.cut_off(lost):
            # Kubernetes takes most of a minute to notice.
            assert "-spot-" in k.condition("qc/reads", "WorkersReady", "False", "WorkerUnreachable")["message"]
            assert k.get("qc/reads")["status"]["workers"] == "1/2"
            seen.goes_on()

            k.patch("qc/stops", spec={"suspend": True})
            k.patch("qc/moves", spec={"image": k.another_image("next"), "coordinator": on("test")})
            k.patch("qjob/cancelled", spec={"cancel": True})
            until("the job's query to stop", lambda: gate.states(jobs, "/* cancelled */") == ["cancelled"])
            k.condition("qc/stops", "Progressing", "False", "Suspended")
            assert not pods_of(k, "stops", "worker")
            k.settled("moves")
            message = k.condition("qc/moves", "NodesReady", "False", "NodeLost")["message"]
            assert stranded["metadata"]["name"] in message and stranded["metadata"]["name"] in terminating(k)
            assert len(pods_of(k, "moves", "worker")) == 1
            assert moves.value("SELECT count(*) FROM system.queries") == 1
            console = moves.url.removeprefix("grpc://").replace(":50051", ":8080")
            assert http_get(console, "/api/v1/queries", moves.token)[0] == 200

            k.condition("qjob/finishes", "Complete", "False", "NodeLost")
            blocker.close()
            k.condition("qjob/finishes", "Complete")
            assert k.get("qjob/finishes")["status"]["rows"] == 7
            until("the jobs' pods to go", lambda: not k.get("pods", "-l", "querycluster.dev/job")["items"])
            seen.goes_on()
        until("the worker to be back", lambda: k.get("qc/reads")["status"]["workers"] == "2/2")
        seen.goes_on()
    never_again = reads.distributed().with_headers({"x-qc-set-qc.retries": "0"})
    assert never_again.rows(SHORT) == reads.rows(SHORT)
    until("the condition to go", lambda: "NodesReady" not in str(k.get("qc/moves")["status"]["conditions"]))


def test_a_job_and_queries_go_through_a_drain_of_their_node(others, k, lake):
    node = others[1].name
    k.apply(s3.keys_secret(), over_lake(lake, "reads", workers={"replicas": 2}, **preferring(node)))
    k.apply(resource("QueryCluster", "jobs", limits=gate.ONE_AT_A_TIME, **preferring(node)))
    reads, jobs = k.ready("reads"), k.ready("jobs")
    [coordinator] = pods_of(k, "jobs", "coordinator")
    old = replace(jobs, url=f"grpc://{coordinator['status']['podIP']}:50051")
    with traffic(reads.distributed()) as seen, ThreadPoolExecutor(1) as pool:
        with gate.closed(old):
            k.apply(resource("QueryJob", "drained", cluster="jobs", sql="/* drained */ FROM range(7)"))
            gate.has_queued(jobs, "/* drained */")
            [runner] = pods_of(k, "jobs", "job")
            assert {pod["spec"]["nodeName"] for pod in [coordinator, runner]} == {node}
            drained = pool.submit(nodes.drain, k, node)
            k.kubectl("wait", "--for=condition=Ready=False", "--timeout=90s", "pod", coordinator["metadata"]["name"])
            until("the job's pod to be evicted", lambda: runner["metadata"]["name"] in terminating(k))
        drained.result()
        seen.goes_on()
    k.condition("qjob/drained", "Complete")
    assert k.get("qjob/drained")["status"]["attempts"] == 1
