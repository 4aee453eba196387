import json

import pytest
import yaml

from harness import images, kube
from harness.local import resource
from harness.system import CHART, CommandFailed, until

CRD = "crd/queryclusters.querycluster.dev"


@pytest.fixture
def helm(kubernetes):
    yield kubernetes.helm
    kubernetes.install_chart()


def test_lint_is_clean_and_a_misspelt_value_is_refused(kubernetes):
    lint = kubernetes.helm("lint", "--strict", CHART, "--set=watchNamespaces={a,b},defaults.extensions={json}")
    assert "[" not in lint
    with pytest.raises(CommandFailed, match="extension"):
        kubernetes.helm("template", CHART, "--set=defaults.extension={json}")


def test_the_pod_monitors_select_every_pod_that_has_metrics(k):
    k.apply(resource("QueryCluster", "watched", workers={"replicas": 1}))
    k.ready("watched")
    options = ["--set=podMonitor.enabled=true,podMonitor.labels.team=a", "--show-only=templates/pod-monitor.yaml"]
    pods = []
    for monitor in yaml.safe_load_all(k.helm("template", kube.RELEASE, CHART, *options)):
        spec, selector = monitor["spec"], monitor["spec"]["selector"]
        terms = [f"{name}={value}" for name, value in selector["matchLabels"].items()]
        terms += [f"{term['key']} in ({','.join(term['values'])})" for term in selector.get("matchExpressions", [])]
        found = (k if "namespaceSelector" in spec else k.within(kube.SYSTEM)).get("pods", "-l", ",".join(terms))
        pods += [pod for pod in found["items"] if "deletionTimestamp" not in pod["metadata"]]
        assert spec["podMetricsEndpoints"] == [{"port": "http"}] and monitor["metadata"]["labels"]["team"] == "a"
    assert len(pods) == 3
    for pod in pods:
        assert {"name": "http", "containerPort": 8080, "protocol": "TCP"} in pod["spec"]["containers"][0]["ports"]
        assert k.metric(pod, "querycluster_(?:operator_leader|memory_allocated_bytes)") > 0
        log = k.within(pod["metadata"]["namespace"]).kubectl("logs", pod["metadata"]["name"])
        assert all("level" in json.loads(line) for line in log.splitlines())


def test_an_upgrade_updates_the_crds_the_defaults_and_the_scope(k, helm):
    k.patch(CRD, spec={"names": {"shortNames": ["outdated"]}})
    defaults = {"extensions": ["guardrails"], "settings": {"guardrails.max_result_rows": 10_000_000}}
    notes = k.install_chart(watchNamespaces=[k.namespace], defaults=defaults)
    assert f"watches {k.namespace}." in notes
    assert k.get(CRD)["spec"]["names"]["shortNames"] == ["qc"]

    elsewhere = k.within(kube.SYSTEM)
    elsewhere.apply(resource("QueryCluster", "unwatched"))
    k.apply(resource("QueryCluster", "watched"))
    assert k.ready("watched").value("SELECT setting('guardrails.max_result_rows')") == "10000000"
    assert "status" not in elsewhere.get("qc/unwatched")
    elsewhere.kubectl("delete", "qc/unwatched")
    with pytest.raises(CommandFailed, match="no"):
        elsewhere.kubectl("auth", "can-i", "get", "secrets", f"--as=system:serviceaccount:{kube.SYSTEM}:{kube.RELEASE}")


def test_one_operator_leads_another_takes_over_and_a_pinned_cluster_notices_neither(k, helm):
    k.apply(resource("QueryCluster", "pinned", image=f"{images.WORKER}:{images.TAG}", workers={"replicas": 1}))
    k.ready("pinned")
    pods = k.pods("coordinator") + k.pods("worker")
    k.install_chart(replicas=2, workerImage={"repository": images.WORKER, "tag": "absent"})

    def leaders():
        return [pod for pod in k.operator_pods() if k.metric(pod, "querycluster_operator_leader")]

    [leader] = until("a leader", leaders)
    [standby] = [pod for pod in k.operator_pods() if pod["metadata"]["uid"] != leader["metadata"]["uid"]]
    k.patch("qc/pinned", spec={"limits": {"queryTimeout": "10m"}})
    k.settled("pinned")
    assert k.metric(leader, "querycluster_operator_reconciles_total") > 0
    assert k.metric(leader, "querycluster_operator_reconcile_duration_seconds_sum") > 0
    with pytest.raises(AssertionError, match="reconciles_total"):
        k.metric(standby, "querycluster_operator_reconciles_total")

    k.within(kube.SYSTEM).kubectl("delete", "pod", leader["metadata"]["name"])
    k.patch("qc/pinned", spec={"views": [{"name": "v", "sql": "SELECT 1"}]})
    assert k.ready("pinned").value("FROM v") == 1 and len(until("a leader", leaders)) == 1
    assert k.pods("coordinator") + k.pods("worker") == pods


def test_uninstalling_keeps_the_crds_and_the_clusters(k, helm):
    k.apply(resource("QueryCluster", "kept"))
    client = k.ready("kept")
    helm("uninstall", kube.RELEASE, "--wait")
    until("the operator to go", lambda: not k.within(kube.SYSTEM).get("pods")["items"])
    assert k.get("qc/kept")["status"]["endpoint"]
    assert client.value("SELECT 1") == 1
