from harness import images, s3, tpch
from harness.local import resource

IMAGE = f"{images.PLUGIN}:{images.TAG}"
EXAMPLE = {"image": IMAGE, "path": "/libexample_plugin.so"}


def test_a_plugin_arrives_from_its_image_and_the_workers_compute_with_a_jobs_option(k, lake):
    spec = {"workers": {"replicas": 2}, "storage": [lake.storage("lake")], "tables": tpch.tables("s3://lake")}
    k.apply(s3.keys_secret(), resource("QueryCluster", "a", **spec))
    k.ready("a")
    before = k.pods("worker") + k.pods("coordinator")
    k.patch("qc/a", spec={"plugins": [EXAMPLE]})
    k.condition("qc/a", "Progressing", "False", "Settled")
    assert not set(before) & set(k.pods("worker") + k.pods("coordinator"))
    client = k.ready("a")
    assert client.column("SELECT DISTINCT active FROM system.extensions WHERE name = 'example'") == [False]

    selector = {"matchLabels": {"kubernetes.io/metadata.name": k.namespace}}
    defaults = resource("QueryDefaults", k.namespace, namespaceSelector=selector, session={"extensions": ["example"]})
    defaults["metadata"]["labels"] = {"test": k.namespace}
    k.apply(defaults)
    k.kubectl("wait", "--for=jsonpath={.status.effectiveSession.extensions[0]}=example", "--timeout=90s", "qc/a")
    k.ready("a")
    sql = "SELECT DISTINCT example_label(l_orderkey) AS label, node_name() AS pod FROM lineitem ORDER BY 2"
    session = {"settings": {"example.label": "of the job", "qc.distribution": "always"}}
    k.apply(resource("QueryJob", "label", cluster="a", sql=sql, session=session, previewRows=5))
    k.condition("qjob/label", "Complete")
    assert k.get("qjob/label")["status"]["preview"] == [{"label": "of the job", "pod": pod} for pod in k.pods("worker")]


def test_a_plugin_that_cannot_be_used_is_reported_and_restarts_nothing(k):
    k.apply(
        resource("QueryCluster", "a", workers={"replicas": 1}, plugins=[EXAMPLE], session={"extensions": ["example"]})
    )
    client = k.ready("a")
    for plugin, cause in [
        ({"image": IMAGE, "path": "/$(HOME).so"}, "/$(HOME).so cannot be copied from its image: No such file"),
        ({"path": "/usr/local/bin/qc"}, "/usr/local/bin/qc: it is not a QueryCluster plugin"),
    ]:
        k.patch("qc/a", spec={"plugins": [EXAMPLE, plugin]})
        message = k.condition("qc/a", "ConfigValid", "False", "InvalidSpec")["message"]
        assert message.startswith("spec.plugins[1]: ") and cause in message
        assert client.distributed().value("SELECT example_label(1)") == "example"
        for pod in k.get("pods")["items"]:
            containers = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
            assert not any(container["restartCount"] for container in containers)
    k.patch("qc/a", spec={"plugins": [EXAMPLE]})
    k.ready("a")
