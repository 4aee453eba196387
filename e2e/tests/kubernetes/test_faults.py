import pytest

from harness import s3
from harness.local import resource
from harness.system import CommandFailed, until


def container(**fields):
    return {"spec": {"containers": [{"name": "querycluster", **fields}]}}


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (resource("QueryCluster", "a.b"), "also names a Service"),
        (resource("QueryCluster", "1st"), "also names a Service"),
        (resource("QueryCluster", "n" * 64), "also names a Service"),
        (resource("QueryCluster", "a", worker={}), 'unknown field "worker"'),
        (resource("QueryCluster", "a", workers={"replicas": -1}), "spec.workers.replicas"),
        (resource("QueryCluster", "a", workerPools=[{"name": "p", "replicas": 1}] * 2), "Duplicate"),
        (resource("QueryCluster", "a", storage=[{"name": "s", "url": "/data"}]), r"spec.storage\[0\].url"),
        (resource("QueryCluster", "a", storage=[{"name": "s", "url": "file:///d", "volume": {}}]), "exactly one"),
        (resource("QueryCluster", "a", plugins=[{"path": "lib.so"}]), r"spec.plugins\[0\].path"),
        (resource("QueryCluster", "a", limits={"workerWaitTimeout": "soon"}), "must be a duration"),
        (resource("QueryCluster", "a", session={"headers": {"Authorization": "x"}}), "reserved"),
        (resource("QueryCluster", "a", profiles={"p": {"session": {"forwardHeaders": ["x-qc-profile"]}}}), "reserved"),
        (resource("QueryDefaults", "a", session={"headers": {"x-datafusion-distributed-config-a": "x"}}), "reserved"),
        (
            resource("QueryDefaults", "a", namespaceSelector={"matchExpressions": [{"key": "k", "operator": "Is"}]}),
            "NotIn",
        ),
        (
            resource("QueryJob", "a", cluster="c", sql="SELECT 1", session={"headers": {"grpc-timeout": "1S"}}),
            "reserved",
        ),
    ],
)
def test_an_invalid_manifest_is_refused_at_apply(shared, manifest, message):
    with pytest.raises(CommandFailed, match=message):
        shared.apply(manifest)


def test_broken_clusters_say_why_and_hold_up_no_other(k):
    k.kubectl("create", "service", "clusterip", "taken", "--tcp=80")
    foreign = k.get("service/taken")
    claim = {"name": "d", "url": "file:///d", "volume": {"persistentVolumeClaim": {"claimName": "absent"}}}
    cases = {
        "taken": ({}, "NameConflict", 'the Service "taken" exists'),
        "nested": ({"session": {"settings": {"a": {"b": 1}}}}, "InvalidSpec", "spec.session.settings.a"),
        "typo": ({"podTemplate": {"spec": {"nodeSelecter": {}}}}, "InvalidSpec", "spec.podTemplate.spec.nodeSelecter"),
        "refused": ({"podTemplate": container(imagePullPolicy="Maybe")}, "InvalidSpec", "imagePullPolicy"),
        "unknown": ({"session": {"extensions": ["jsn"]}}, "InvalidSpec", 'did you mean "json"'),
        "claim": ({"storage": [claim]}, "MissingReference", 'no PersistentVolumeClaim "absent"'),
        "account": ({"serviceAccountName": "absent"}, "MissingReference", "spec.serviceAccountName"),
    }
    k.apply(
        *(resource("QueryCluster", name, **spec) for name, (spec, _, _) in cases.items()),
        resource("QueryCluster", "fine"),
    )
    assert k.ready("fine").value("SELECT 1") == 1
    for name, (_, reason, message) in cases.items():
        assert message in k.condition(f"qc/{name}", "ConfigValid", "False", reason)["message"]
        k.condition(f"qc/{name}", "Ready", "False", reason)
    until("the Event", lambda: "NameConflict" in k.kubectl("events", "--types=Warning", "--for", "querycluster/taken"))
    assert k.get("service/taken") == foreign
    k.kubectl("delete", "service/taken")
    assert k.ready("taken").value("SELECT 1") == 1


def test_a_pod_that_cannot_run_puts_its_cause_in_the_condition(k):
    secret_volume = {"spec": {"volumes": [{"name": "spill", "secret": {"secretName": "absent"}}]}}
    cases = {
        "large": ({"resources": {"requests": {"cpu": 999}}}, "Unschedulable", "Insufficient cpu"),
        "crash": ({"podTemplate": container(args=["--nonsense"])}, "PodCrashed", "unexpected argument '--nonsense'"),
        "mount": ({"podTemplate": secret_volume}, "MountFailed", 'secret "absent" not found'),
        "root": ({"podTemplate": {"spec": {"hostPID": True}}}, "PodRefused", "violates PodSecurity"),
    }
    for name, (workers, _, _) in cases.items():
        k.apply(resource("QueryCluster", name, workers={"replicas": 1, **workers}, limits={"workerWaitTimeout": "1s"}))
    for name, (_, reason, message) in cases.items():
        assert message in k.condition(f"qc/{name}", "WorkersReady", "False", reason)["message"]
        k.condition(f"qc/{name}", "Ready", "False", reason)
    # Only Ready says that the Service answers.
    why = "none of the 1 requested workers was ready within limits.workerWaitTimeout (1s)"
    until("the refusal", lambda: why in k.client("large").distributed().refusal("SELECT 1"))


def test_what_is_missing_is_named_and_waited_for(k, lake):
    table = {"name": "late", "location": f"s3://lake/{k.namespace}/"}
    k.apply(resource("QueryCluster", "patient", storage=[lake.storage("lake")], tables=[table]))
    message = k.condition("qc/patient", "ConfigValid", "False", "MissingReference")["message"]
    assert message.startswith('spec.storage[0].credentialsSecret: there is no Secret "s3-keys"')
    k.apply(s3.keys_secret())
    message = k.condition("qc/patient", "ConfigValid", "False", "InvalidSpec")["message"]
    assert message == f"spec.tables[0]: cannot read late: there are no files at {table['location']}"
    with lake.files.open_output_stream(f"lake/{k.namespace}/a.csv") as file:
        file.write(b"n\n7\n")
    assert k.ready("patient").value("SELECT n FROM late") == 7
