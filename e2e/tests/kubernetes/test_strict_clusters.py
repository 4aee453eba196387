"""OpenShift's rules, a mesh's needs, limits and policies. Neither OpenShift nor a mesh itself runs here."""

import json
import re
import secrets
from contextlib import contextmanager

import pytest
import yaml

from harness import certificates, kube, s3
from harness.local import resource, secret
from harness.system import CHART, CommandFailed, http_get, until

ASSIGNED = 1000680000


@contextmanager
def policy(k, operation, expression):
    """Refuses a pod of the namespace for which the expression is false."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": [operation]}
    probe = rule | {"resources": ["configmaps"], "operations": ["CREATE"], "resourceNames": ["probe"]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": k.namespace}}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule, probe], "namespaceSelector": selector},
            "validations": [{"expression": f"request.resource.resource == 'pods' && {expression}"}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": k.namespace, "validationActions": ["Deny"]},
    }
    version = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": k.namespace}}
    k.apply(*(version | {"kind": kind, "spec": spec} for kind, spec in specs.items()))

    def is_in_force():
        try:
            k.kubectl("create", "configmap", "probe", "--dry-run=server")
        except CommandFailed as refusal:
            return "ValidatingAdmissionPolicy" in str(refusal)

    try:
        until("the policy", is_in_force)
        yield
    finally:
        k.kubectl("delete", ",".join(specs), k.namespace)


def variable(k, component, name):
    return k.kubectl("exec", *k.pods(component), "--", "printenv", name).strip()


def test_where_users_are_assigned_no_pod_names_one_and_any_user_can_run_it(k):
    k.kubectl("annotate", "namespace", k.namespace, f"openshift.io/sa.scc.uid-range={ASSIGNED}/10000")
    fixed = " && ".join(
        f"object.spec.securityContext.?{name}.orValue(0) != 65532" for name in ["runAsUser", "runAsGroup", "fsGroup"]
    )
    # OpenShift's admission would add these.
    assigned = {"spec": {"securityContext": {"runAsUser": ASSIGNED, "fsGroup": ASSIGNED}}}
    with policy(k, "CREATE", fixed):
        k.apply(resource("QueryCluster", "c", workers={"replicas": 1}, podTemplate=assigned))
        k.apply(resource("QueryJob", "j", cluster="c", sql="SET qc.distribution = always; SELECT 1"))
        k.condition("qjob/j", "Complete")
    assert "65532" not in k.kubectl("get", "deployments", "-ojson")
    chart = k.helm("template", CHART, "--api-versions=security.openshift.io/v1")
    assert "65532" not in chart and "--assigned-users" in chart and "65532" in k.helm("template", CHART)


def test_a_spill_volume_on_a_disk_of_roots_is_writable(k, tmp_path):
    if k.kind_cluster:
        pytest.skip("the volume is a directory of the test node")
    size = {"storage": "1Gi"}
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": k.namespace}
    volume = common | {"capacity": size, "local": {"path": str(tmp_path)}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    k.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": k.namespace}, "spec": volume})
    claim = {"volumeClaimTemplate": {"spec": common | {"resources": {"requests": size}}}}
    template = {"spec": {"volumes": [{"name": "spill", "ephemeral": claim}]}}
    k.apply(resource("QueryCluster", "c", workers={"replicas": 1, "podTemplate": template}))
    assert k.ready("c").distributed().value("SELECT 1") == 1
    k.kubectl("exec", *k.pods("worker"), "--", "touch", "/var/lib/querycluster/spill/written")
    assert (tmp_path / "written").exists()
    k.kubectl("delete", "--wait=false", f"pv/{k.namespace}")


def test_a_mesh_is_told_of_every_port_and_address(k):
    name = "n" * 63
    k.apply(
        secret("tls", certificates.issue()), resource("QueryCluster", "plain", workers={"replicas": 1}, postgres={})
    )
    k.apply(resource("QueryCluster", name, tls={"secretName": "tls"}))
    k.ready("plain"), k.ready(name)
    services = {service["metadata"]["name"]: service["spec"] for service in k.get("services")["items"]}
    protocols = {name: [port.get("appProtocol") for port in spec["ports"]] for name, spec in services.items()}
    assert len(services) == 6
    assert (protocols["plain"], protocols[name]) == (["kubernetes.io/h2c", "http", "tcp"], ["tls", "https"])
    assert (protocols["plain-qc-worker"], services["plain-qc-worker"]["clusterIP"]) == (["tls", "http"], "None")
    address = k.get("pod", *k.pods("worker"))["status"]["podIP"]
    slices = ["endpointslices", "-l", "kubernetes.io/service-name=plain-qc-worker"]
    until("the worker's address", lambda: address in json.dumps(k.get(*slices)))


def test_the_operator_answers_on_loopback_and_its_hook_takes_no_sidecar(k):
    [operator] = k.operator_pods()
    address = k.within(kube.SYSTEM).forward(f"pod/{operator['metadata']['name']}", 8080)
    assert http_get(address, "/healthz")[0] == 200
    [hook] = [one for one in yaml.safe_load_all(k.helm("template", CHART)) if one and one["kind"] == "Job"]
    assert hook["spec"]["template"]["metadata"] == {
        "labels": {"sidecar.istio.io/inject": "false"},
        "annotations": {"linkerd.io/inject": "disabled"},
    }


def test_spilling_stops_short_of_a_limit_ranges_limit_and_holds_no_node(k):
    limit = {"type": "Container", "default": {"ephemeral-storage": "20Mi"}}
    k.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "disk"}, "spec": {"limits": [limit]}})
    workers = {"replicas": 1, "resources": {"limits": {"memory": "300Mi"}}}
    small = {"podTemplate": {"spec": {"volumes": [{"name": "spill", "emptyDir": {"sizeLimit": "10Mi"}}]}}}
    k.apply(resource("QueryCluster", "c", workers=workers, coordinator=small))
    client = k.ready("c").distributed().with_headers({"x-qc-set-datafusion.execution.batch_size": "256"})
    assert [variable(k, one, "QC_SPILL_BYTES") for one in ["worker", "coordinator"]] == [f"{20 << 20}", f"{10 << 20}"]
    sort = """SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY value % 7 ORDER BY wide) AS r
        FROM (SELECT value, repeat(md5(value::TEXT), 30) AS wide FROM range(400000)))"""
    assert "the disk for spill files is full" in client.refusal(sort)
    [worker] = k.get("pods", "-l", "app.kubernetes.io/component=worker")["items"]
    assert worker["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"] == "spill"
    assert [volume["name"] for volume in worker["spec"]["volumes"] if "emptyDir" in volume] == ["spill"]


def test_a_policy_that_refuses_our_annotation_holds_up_nothing(k):
    with policy(k, "UPDATE", "!request.userInfo.username.endsWith(':querycluster')"):
        k.apply(resource("QueryCluster", "c", workers={"replicas": 1}))
        assert k.ready("c").distributed().value("SELECT 1") == 1
        assert "querycluster.dev/secrets" not in json.dumps(k.get("pod", *k.pods("worker")))


def test_an_account_from_a_pod_template_gets_the_coordinators_rights(k):
    k.kubectl("create", "serviceaccount", "own")
    k.apply(resource("QueryCluster", "c", coordinator={"podTemplate": {"spec": {"serviceAccountName": "own"}}}))
    assert k.ready("c").value("SELECT 1") == 1


def test_a_change_to_another_namespace_reconciles_no_cluster(k):
    def reconciles():
        address = f"{k.operator_pods()[0]['status']['podIP']}:8080"
        return int(re.findall(r'reconciles_total{kind="QueryCluster"} (\d+)', http_get(address, "/metrics")[1])[0])

    k.apply(resource("QueryCluster", "c", suspend=True))
    k.condition("qc/c", "Progressing", "False", "Suspended")
    before = reconciles()
    for number in range(30):
        k.kubectl("label", "--overwrite", "namespace", "default", f"edit={number}")
    k.patch("qc/c", spec={"audit": True})
    k.condition("qc/c", "Progressing", "False", "Suspended")
    assert reconciles() - before < 20


def test_ten_thousand_tables_are_served_and_a_config_too_large_is_refused_by_name(k, lake):
    region = {"location": "s3://lake/region/"}
    columns = [{"name": f"column_number_{n}", "type": "BIGINT"} for n in range(25)]
    tables = [region | {"name": f"t{n}"} for n in range(9400)]
    tables += [region | {"name": f"typed{n}", "columns": columns} for n in range(600)]
    k.apply(s3.keys_secret())
    k.kubectl(
        "create", "-f-", stdin=json.dumps(resource("QueryCluster", "c", storage=[lake.storage("lake")], tables=tables))
    )
    k.kubectl("wait", "--for=condition=Ready", "--timeout=5m", "qc/c")
    assert k.client("c").value("SELECT count(*) FROM t9399") == 5
    noise = [{"name": "v", "sql": f"SELECT '{secrets.token_urlsafe(600_000)}'"}]
    k.kubectl(
        "patch",
        "qc/c",
        "--type=merge",
        "--patch-file=/dev/stdin",
        stdin=json.dumps({"spec": {"tables": None, "views": noise}}),
    )
    message = k.condition("qc/c", "ConfigValid", "False")["message"]
    assert message.startswith("spec.views: the config takes") and "the limit is 500 KiB" in message


def test_a_profiles_share_reaches_its_pods(k):
    limits = {"queryMemory": "32Mi", "queryTimeout": "1m", "maxConcurrentQueries": 1}
    k.apply(resource("QueryCluster", "c", workers={"replicas": 1}, profiles={"tight": {"limits": limits}}))
    client, sql = k.ready("c").distributed(), "SELECT octet_length(repeat(node_name(), 1000000))"
    assert client.value(sql) > 10_000_000
    refusal = client.with_headers({"x-qc-profile": "tight"}).refusal(sql)
    assert "on worker " in refusal and "limits.queryMemory is 32.0 MB" in refusal
