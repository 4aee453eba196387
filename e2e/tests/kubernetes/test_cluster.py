import json

import pytest
from adbc_driver_manager import Error

from harness import images, s3, tpch
from harness.local import resource
from harness.system import PROGRAMS, ROOT, CommandFailed, run, until

CHILDREN = "deployments,services,configmaps,secrets,serviceaccounts,roles,rolebindings,pdb"
OURS = "querycluster.dev/cluster"


def cluster(**spec):
    return resource("QueryCluster", "analytics", **spec)


def test_two_worker_pods_give_duckdbs_answers_from_s3(k, lake, tpch_answers):
    k.apply(
        s3.keys_secret(),
        cluster(workers={"replicas": 2}, storage=[lake.storage("lake")], tables=tpch.tables("s3://lake")),
    )
    client = k.ready("analytics").distributed()
    assert client.column("SELECT DISTINCT node_name() FROM lineitem ORDER BY 1") == k.pods("worker")
    for number, (sql, reference) in enumerate(zip(tpch.QUERIES, tpch_answers, strict=True), 1):
        assert tpch.same_answer(client.rows(sql), reference), number
    assert k.kubectl("get", "qc", "--no-headers").split()[:4] == ["analytics", "True", "Available", "2/2"]
    until("the Event", lambda: "Available" in k.kubectl("events", "--for", "querycluster/analytics"))
    assert s3.SECRET not in k.kubectl("get", "-oyaml", "qc,configmaps,deployments,events")
    assert "| 1 " in run(
        PROGRAMS / "qc",
        "sql",
        f"--url=grpc://{k.forward('service/analytics')}",
        f"--token={client.token}",
        "-cSELECT 1",
    )


def test_the_examples_work(k, tpch_data):
    k.kubectl("label", "namespace", k.namespace, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
    k.share(tpch_data)
    manifests = "---\n".join(path.read_text() for path in sorted((ROOT / "examples").iterdir()))
    manifests = manifests.replace("path: /tmp/querycluster-demo", f"path: {tpch_data}")
    k.kubectl("apply", "-f-", stdin=manifests)
    k.kubectl("label", "querydefaults/platform", f"test={k.namespace}")
    assert k.ready("analytics").column("SELECT DISTINCT node_name() FROM late_items ORDER BY 1") == k.pods("worker")
    k.condition("qjob/daily", "Complete")
    status = k.get("qjob/daily")["status"]
    assert status["preview"][0]["month_end"] == "1995-03-31"
    assert status["effectiveSession"]["extensions"] == ["guardrails", "json", "spark"]


def test_scaling_pools_and_suspend(k):
    k.apply(cluster(workers={"replicas": 1}, workerPools=[{"name": "spot", "replicas": 1}]))
    client = k.ready("analytics")
    members = "SELECT name FROM system.workers ORDER BY 1"
    assert client.column(members) == k.pods("worker") and len(k.pods("worker")) == 2

    k.kubectl("scale", "qc/analytics", "--replicas=2")
    k.patch("qc/analytics", spec={"workerPools": None})
    k.settled("analytics")
    assert [name for name in k.names("deployments", OURS) if "spot" in name] == []
    assert client.column(members) == k.pods("worker")
    scale = k.get("qc/analytics", "--subresource=scale")["status"]
    assert (scale["replicas"], k.names("pods", scale["selector"])) == (2, k.pods("worker"))

    k.kubectl("scale", "qc/analytics", "--replicas=0")
    k.settled("analytics")
    assert client.column("EXPLAIN SELECT 1")[0] == "local: no workers are configured"

    k.patch("qc/analytics", spec={"suspend": True})
    k.condition("qc/analytics", "Progressing", "False", "Suspended")
    assert k.names("pods", OURS) == []
    k.patch("qc/analytics", spec={"suspend": False})
    assert k.ready("analytics").token == client.token

    k.kubectl("delete", "qc/analytics")
    until("the children to go", lambda: k.names(f"{CHILDREN},pods", OURS) == [])


def test_drift_is_repaired_and_nothing_else_is_written(k):
    k.apply(cluster())
    assert k.ready("analytics").column("EXPLAIN SELECT 1")[0] == "local: distribution is off"
    k.kubectl("delete", "service/analytics", "role/analytics-coordinator", "secret/analytics-admin")
    k.kubectl("label", "rolebinding/analytics-coordinator", "app.kubernetes.io/managed-by-")
    k.patch("configmap/analytics-config", data={"accepted.json": "{}"})
    k.kubectl("scale", "deployment/analytics-coordinator", "--replicas=0")
    until("the repairs", lambda: len(k.names(CHILDREN, "app.kubernetes.io/managed-by")) == 12)
    until("the replica", lambda: k.get("deployment/analytics-coordinator")["spec"]["replicas"] == 1)
    until("an answer", lambda: k.ready("analytics").value("SELECT 1"))
    k.settled("analytics")

    def version(item):
        metadata = item["metadata"]
        if item["kind"] not in ("Deployment", "PodDisruptionBudget"):
            return metadata["resourceVersion"]
        # Kubernetes may still be bringing their status up to date.
        writes = [entry for entry in metadata["managedFields"] if entry.get("subresource") != "status"]
        return metadata["generation"], writes

    def versions():
        items = k.get(f"{CHILDREN},queryclusters,events", "--show-managed-fields")["items"]
        ours = [item for item in items if item.get("reportingComponent", "querycluster").startswith("querycluster")]
        return {item["metadata"]["uid"]: version(item) for item in ours}

    before = versions()
    k.kubectl("rollout", "restart", "deployment", "--namespace=querycluster-system")
    k.kubectl("rollout", "status", "deployment", "--namespace=querycluster-system")
    # By the time that a later cluster is ready, the new operator has been over this one.
    k.apply(resource("QueryCluster", "later"))
    k.ready("later")
    assert before.items() <= versions().items()


def test_the_pods_are_as_the_spec_asks(k):
    k.kubectl("create", "serviceaccount", "cloud")
    k.kubectl("create", "configmap", "rates", "--from-literal=rates.csv=code,rate\nEUR,2\n")
    template = {
        "metadata": {"labels": {"team": "x"}},
        "spec": {"containers": [{"name": "querycluster", "env": [{"name": "A", "value": "b"}]}]},
    }
    k.apply(
        cluster(
            serviceAccountName="cloud",
            podTemplate=template,
            coordinator={
                "resources": {"limits": {"cpu": 3}},
                "service": {"type": "NodePort", "annotations": {"a": "b"}},
            },
            workers={"replicas": 1, "resources": {"limits": {"cpu": 0.5, "memory": "256Mi"}}},
            storage=[{"name": "rates", "url": "file:///data/rates", "volume": {"configMap": {"name": "rates"}}}],
            tables=[{"name": "rates", "location": "file:///data/rates"}],
        )
    )
    client = k.ready("analytics")
    assert client.distributed().rows("SELECT * FROM rates") == [("EUR", 2)]
    with pytest.raises(Error, match="qc.worker_urls cannot be set in Kubernetes"):
        client.rows("SET qc.worker_urls = ''; SELECT 1")
    assert client.value("SELECT setting('datafusion.execution.target_partitions')") == "3"
    with pytest.raises(Error, match="(its limit is 256.0|memory pool of 153.6) MB"):
        client.distributed().rows(
            "SELECT cardinality(array_agg(repeat('x', 10000) || value)) FROM generate_series(1, 20000)"
        )
    service = k.get("service/analytics")
    assert (service["spec"]["type"], service["metadata"]["annotations"]) == ("NodePort", {"a": "b"})
    assert k.names("pods", "team=x") == k.pods("coordinator") + k.pods("worker")

    [worker] = k.pods("worker")
    assert k.kubectl("exec", worker, "--", "sh", "-c", 'id -u; echo $A; touch "$QC_SPILL_DIR/x"').split() == [
        "65532",
        "b",
    ]
    for command, refusal in [("touch /tmp/x", "Read-only"), ("ls /var/run/secrets", "No such file")]:
        with pytest.raises(CommandFailed, match=refusal):
            k.kubectl("exec", worker, "--", *command.split())
    account = f"--as=system:serviceaccount:{k.namespace}:cloud"
    assert k.kubectl("auth", "can-i", "watch", "secret/analytics-admin", account) == "yes\n"
    for request in ["list secrets", "get configmap/rates", "delete pods", "patch configmap/analytics-config"]:
        with pytest.raises(CommandFailed, match="no"):
            k.kubectl("auth", "can-i", *request.split(), account)


def test_a_new_revision_takes_over_only_once_it_works(k):
    k.apply(cluster(workers={"replicas": 1}))
    client = k.ready("analytics").distributed()
    [first] = k.pods("worker")
    k.patch("qc/analytics", spec={"image": "localhost/absent:1"})
    assert "localhost/absent:1" in k.condition("qc/analytics", "Progressing", "True", "ImagePullFailed")["message"]
    assert client.value("SELECT node_name()") == first

    k.kubectl("create", "configmap", "more")
    more = {"name": "more", "url": "file:///more", "volume": {"configMap": {"name": "more"}}}
    k.patch("qc/analytics", spec={"image": f"{images.WORKER}:{images.TAG}", "storage": [more]})
    k.settled("analytics")
    revision = k.get("qc/analytics")["status"]["revision"]
    assert k.names("deployments", OURS) == ["analytics-coordinator", f"analytics-worker-{revision}"]
    assert k.ready("analytics").distributed().value("SELECT node_name()").startswith(f"analytics-worker-{revision}")


def test_the_longest_name_works(k):
    name = "n" * 63
    k.apply(resource("QueryCluster", name, workerPools=[{"name": "p" * 63, "replicas": 1}]))
    k.apply(resource("QueryJob", "j" * 63, cluster=name, sql="SELECT 1"))
    assert [k.ready(name).distributed().value("SELECT node_name()")] == k.pods("worker")
    k.condition(f"qjob/{'j' * 63}", "Complete")


def test_kubectl_explains_the_fields(k):
    assert "scale" in k.kubectl("explain", "qc.spec.workers.replicas")
    assert json.loads(k.kubectl("apply", "--dry-run=server", "-ojson", "-f", ROOT / "crds"))["items"]
