"""The platform's pod templates and limits, its faulty edits, and its image."""

import pytest

from harness import images
from harness.local import resource
from harness.system import until

ZONE = "datafusion.execution.time_zone"


def defaults(k, name, **spec):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": k.namespace}}
    manifest = resource("QueryDefaults", name, namespaceSelector=selector, **spec)
    manifest["metadata"]["labels"] = {"test": k.namespace}
    return manifest


def tolerating(key, **more):
    return {"spec": {"tolerations": [{"key": key, "operator": "Exists"}], **more}}


def counts(k, name, taken, refused):
    def probe():
        status = k.get(f"querydefaults/{name}")["status"]
        assert (status["takenBy"], status["refusedBy"]) == (taken, refused), status
        return status["conditions"][0]

    return until("the counts", probe)


def test_pod_templates_and_limits_are_merged_locked_and_traced_to_their_layer(k):
    locked = {"limits": ["queryTimeout"], "podTemplate": ["spec.nodeSelector", "spec.priorityClassName"]}
    template = tolerating("platform", nodeSelector={"kubernetes.io/os": "linux"})
    limits = {"queryTimeout": "2s", "maxQueuedQueries": 5}
    k.apply(defaults(k, "base", podTemplate=template, limits=limits, locked=locked))
    workers, jobs = {"replicas": 1, "podTemplate": tolerating("workers")}, {"podTemplate": tolerating("jobs")}
    spec = {"podTemplate": tolerating("cluster"), "workers": workers, "jobs": jobs, "limits": {"maxQueuedQueries": 9}}
    k.apply(resource("QueryCluster", "c", **spec))
    client = k.ready("c")
    assert "limits.queryTimeout (2s)" in client.refusal("SELECT max(value % 7) FROM range(1000000000000)")
    k.patch("qc/c", spec={"jobs": {"podTemplate": {"spec": {"schedulerName": "none"}}}})
    # The operator must have seen the edit before it sees the job.
    k.condition("qc/c", "Ready")
    k.apply(resource("QueryJob", "j", cluster="c", sql="SELECT 1"))
    until("the job's pod", lambda: k.pods("job"))
    for component, own in [("coordinator", []), ("worker", ["workers"]), ("job", ["jobs"])]:
        pod = k.get("pod", *k.pods(component))["spec"]
        keys = [toleration["key"] for toleration in pod["tolerations"] if "/" not in toleration["key"]]
        assert (keys, pod["nodeSelector"]) == (["platform", "cluster", *own], template["spec"]["nodeSelector"])
    status = k.get("qc/c")["status"]
    assert status["effectiveLimits"] == [
        {"name": "maxQueuedQueries", "value": "9", "source": "cluster", "sourceName": "c"},
        {"name": "queryTimeout", "value": "2s", "source": "platform", "sourceName": "base", "lockedBy": "base"},
    ]
    assert {field["name"]: field.get("sourceName") for field in status["effectivePodTemplate"]} == {
        "spec.nodeSelector.kubernetes.io/os": "base",
        "spec.priorityClassName": None,
        "spec.tolerations.cluster.operator": "c",
        "spec.tolerations.platform.operator": "base",
    }
    counts(k, "base", 1, 0)

    for edit, path in [
        ({"limits": {"queryTimeout": "1h"}}, "spec.limits.queryTimeout"),
        (
            {"limits": {"queryTimeout": "2s"}, "jobs": {"podTemplate": {"spec": {"priorityClassName": "high"}}}},
            "spec.jobs.podTemplate.spec.priorityClassName",
        ),
        (
            {"jobs": None, "workers": {"podTemplate": {"spec": {"nodeSelector": {"a": "b"}}}}},
            "spec.workers.podTemplate.spec.nodeSelector.a",
        ),
    ]:
        k.patch("qc/c", spec=edit)
        message = k.condition("qc/c", "ConfigValid", "False")["message"]
        assert message == f'{path}: is locked by the platform layer "base"'
    assert counts(k, "base", 0, 1)["status"] == "True"


def test_a_typo_shows_on_the_defaults_and_clusters_keep_the_last_valid_spec(k):
    session = {"settings": {ZONE: "Asia/Tokyo"}, "locked": {"settings": [ZONE]}}
    k.apply(defaults(k, "typo", session=session), resource("QueryCluster", "old"))
    until("the spec to be proven", lambda: k.get("querydefaults/typo")["status"]["lastValidSpec"])
    k.apply(defaults(k, "typo", session=session | {"settings": {ZONE: "UTC", "qc.retrys": 1}}))
    assert 'did you mean "qc.retries"' in k.condition("querydefaults/typo", "Valid", "False")["message"]
    k.apply(resource("QueryCluster", "new"))
    assert "clusters that take it: 0; that refuse it: 2" in counts(k, "typo", 0, 2)["message"]
    for name in ["old", "new"]:
        assert k.ready(name).value(f"SELECT setting('{ZONE}')") == "Asia/Tokyo"
        assert k.condition(f"qc/{name}", "ConfigValid", "False")["message"].startswith(
            "QueryDefaults/typo spec.session"
        )

    k.apply(defaults(k, "typo", session=session | {"settings": {ZONE: "UTC"}}))
    assert counts(k, "typo", 2, 0)["status"] == "True"
    assert k.ready("new").value(f"SELECT setting('{ZONE}')") == "UTC"
    k.apply(defaults(k, "z-later", session={"settings": {ZONE: "Europe/Paris"}}))
    assert 'is locked by the platform layer "typo"' in counts(k, "z-later", 0, 2)["message"]
    k.condition("querydefaults/z-later", "Valid", "False")
    k.condition("qc/new", "Ready")


def test_a_template_that_kubernetes_refuses_shows_on_the_defaults(k):
    k.apply(defaults(k, "pods", podTemplate=tolerating("a")), resource("QueryCluster", "old"))
    until("the spec to be proven", lambda: k.get("querydefaults/pods")["status"]["lastValidSpec"])
    k.apply(defaults(k, "pods", podTemplate={"spec": {"tolerations": [{"key": "b", "operator": "Exist"}]}}))
    own_fault = {"spec": {"dnsPolicy": "Nonsense"}}
    k.apply(resource("QueryCluster", "new"))
    assert 'Unsupported value: "Exist"' in counts(k, "pods", 0, 2)["message"]
    k.ready("old"), k.ready("new")
    assert [k.get("pod", name)["spec"]["tolerations"][0]["key"] for name in k.pods("coordinator")] == ["a", "a"]

    k.apply(defaults(k, "pods", podTemplate={"spec": {"priorityClassName": "absent"}}))
    until("the cause", lambda: "no PriorityClass" in counts(k, "pods", 0, 2)["message"])
    k.apply(defaults(k, "pods", podTemplate=tolerating("c")), resource("QueryCluster", "own", podTemplate=own_fault))
    k.condition("qc/own", "ConfigValid", "False")
    assert counts(k, "pods", 2, 0)["status"] == "True"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"podTemplate": {"spec": {"nodeSelecter": {}}}}, "spec.podTemplate.spec.nodeSelecter: unknown field"),
        ({"locked": {"podTemplate": ["spec.nodeSelecter"]}}, 'spec.locked.podTemplate: "spec.nodeSelecter" is not'),
        ({"locked": {"podTemplate": ["spec.containers.querycluster.resorces"]}}, "spec.locked.podTemplate"),
        ({"locked": {"limits": ["querytimeout"]}}, 'did you mean "queryTimeout"'),
        ({"limits": {"queryTimeout": "3s"}}, 'spec.limits.queryTimeout: is locked by the platform layer "a-first"'),
    ],
)
def test_a_fault_shows_before_any_cluster_exists(k, spec, message):
    k.apply(defaults(k, "a-first", locked={"limits": ["queryTimeout"]}), defaults(k, "second", **spec))
    assert message in k.condition("querydefaults/second", "Valid", "False")["message"]
    k.condition("querydefaults/a-first", "Valid")


def test_a_new_image_moves_a_few_clusters_at_a_time_and_stops_at_a_failure(k):
    names = ["a", "b", "c"]

    def moved(tag):
        deployments = k.get("deployments")["items"]
        return [one for one in deployments if one["spec"]["template"]["spec"]["containers"][0]["image"].endswith(tag)]

    def reasons():
        conditions = [one["status"]["conditions"] for one in k.get("qc")["items"]]
        return sorted(one["reason"] for own in conditions for one in own if one["type"] == "Progressing")

    k.apply(*(resource("QueryCluster", name) for name in names))
    clients = [k.ready(name) for name in names]
    try:
        k.install_chart(maxConcurrentUpgrades=1, workerImage={"repository": images.WORKER, "tag": "absent"})
        until("the halt", lambda: reasons() == ["ImagePullFailed", "UpgradeHalted", "UpgradeHalted"])
        [failing] = moved(":absent")
        [waiting, _] = [name for name in names if not failing["metadata"]["name"].startswith(name)]
        k.apply(resource("QueryJob", "j", cluster=waiting, sql="SELECT 1"))
        k.condition("qjob/j", "Complete")
        assert [client.value("SELECT 1") for client in clients] == [1] * 3

        k.another_image("next")
        k.install_chart(maxConcurrentUpgrades=1, workerImage={"repository": images.WORKER, "tag": "next"})

        def all_have_moved():
            moving.add(sum(one["status"].get("upgradingTo", "").endswith(":next") for one in k.get("qc")["items"]))
            return len(moved(":next")) == 3 and reasons() == ["Settled"] * 3

        moving = set()
        until("the upgrade", all_have_moved, timeout=180)
        assert max(moving) == 1
    finally:
        k.kubectl("delete", "qc", "--all")
        k.install_chart()
