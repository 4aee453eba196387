from harness.local import resource
from harness.system import until

ZONE = "datafusion.execution.time_zone"


def defaults(k, name, **session):
    manifest = resource(
        "QueryDefaults", name, namespaceSelector={"matchLabels": {"tier": k.namespace}}, session=session
    )
    manifest["metadata"]["labels"] = {"test": k.namespace}
    return manifest


def extensions(client):
    return client.column("SELECT name FROM system.session WHERE kind = 'extension' ORDER BY position")


def test_edits_take_effect_without_a_restart(k):
    k.apply(defaults(k, "b", extensions=["json"]), defaults(k, "a", extensions=["guardrails"], headers={"X-N": 1}))
    k.apply(resource("QueryCluster", "live", workers={"replicas": 1}, session={"extensions": ["spark", "json"]}))
    client = k.ready("live").distributed()
    pods = k.get("pods")["items"]
    assert extensions(client) == ["spark", "json"]

    k.kubectl("label", "namespace", k.namespace, f"tier={k.namespace}")
    until("the defaults to apply", lambda: extensions(client) == ["guardrails", "json", "spark"])
    session = until("the status", lambda: (s := k.get("qc/live")["status"]["effectiveSession"]).get("headers") and s)
    assert (session["extensions"], session["headers"]) == (["guardrails", "json", "spark"], {"x-n": "1"})
    assert {"kind": "extension", "name": "json", "source": "platform", "sourceName": "b"} in session["sources"]

    with client.connect() as connection, connection.cursor() as running:
        running.execute("SELECT request_header('x-n') FROM generate_series(1, 20000000)")
        k.apply(defaults(k, "a", extensions=["guardrails"], headers={"x-n": 2}))
        until("the new header", lambda: client.value("SELECT request_header('x-n')") == "2")
        assert running.fetch_arrow_table().column(0).unique().to_pylist() == ["1"]

    profiles = {"tokyo": {"session": {"settings": {ZONE: "Asia/Tokyo"}}}}
    k.patch("qc/live", spec={"views": [{"name": "zone", "sql": f"SELECT setting('{ZONE}')"}], "profiles": profiles})
    k.ready("live")
    assert client.with_headers({"x-qc-profile": "tokyo"}).value("SELECT * FROM zone") == "Asia/Tokyo"
    k.kubectl("delete", "querydefaults/a", "querydefaults/b")
    until("the defaults to go", lambda: extensions(client) == ["spark", "json"])
    assert k.get("pods")["items"] == pods


def test_a_bad_edit_leaves_the_last_good_config_serving(k):
    k.kubectl("label", "namespace", k.namespace, f"tier={k.namespace}")
    k.apply(defaults(k, "locks", settings={ZONE: "UTC"}, locked={"settings": [ZONE]}))
    k.apply(resource("QueryCluster", "live", workers={"replicas": 0}, views=[{"name": "v", "sql": "SELECT 1"}]))
    k.ready("live")

    k.patch("qc/live", spec={"views": [{"name": "v", "sql": "SELECT nope"}]})
    assert "spec.views[0]" in k.condition("qc/live", "ConfigValid", "False")["message"]
    k.condition("qc/live", "Ready", "False", "ServingLastGoodConfig")
    k.kubectl("delete", "pods", "--all")
    assert until("the new pod", lambda: k.client("live").value("SELECT * FROM v")) == 1

    # The operator refuses this one by itself. Scaling goes on all the same.
    k.patch("qc/live", spec={"views": None, "session": {"settings": {ZONE: "Asia/Tokyo"}}, "workers": {"replicas": 1}})
    message = k.condition("qc/live", "ConfigValid", "False")["message"]
    assert message == f'spec.session.settings: setting "{ZONE}" is locked by the platform layer "locks"'
    k.condition("qc/live", "WorkersReady", "True", "Available")
    assert k.client("live").distributed().value("SELECT * FROM v") == 1

    k.kubectl("delete", "querydefaults/locks")
    assert k.ready("live").value(f"SELECT setting('{ZONE}')") == "Asia/Tokyo"


def test_broken_defaults_say_so_and_touch_only_their_namespaces(k):
    k.apply(defaults(k, "broken", extensions=["json"], withoutExtensions=["json"]), defaults(k, "sound"))
    assert "both added and left out" in k.condition("querydefaults/broken", "Valid", "False")["message"]
    k.condition("querydefaults/sound", "Valid")
    k.apply(resource("QueryCluster", "live"))
    k.ready("live")
    k.kubectl("label", "namespace", k.namespace, f"tier={k.namespace}")
    assert k.condition("qc/live", "ConfigValid", "False")["message"].startswith("QueryDefaults/broken spec.session")


def test_a_worker_that_cannot_start_holds_up_no_edit(k):
    k.apply(resource("QueryCluster", "live", workers={"replicas": 1}))
    k.ready("live")
    nowhere = {"name": "spot", "replicas": 1, "podTemplate": {"spec": {"nodeSelector": {"spot": "yes"}}}}
    k.patch("qc/live", spec={"workerPools": [nowhere], "views": [{"name": "v", "sql": "SELECT 1"}]})
    k.condition("qc/live", "WorkersReady", "False", "Unschedulable")
    assert k.ready("live").distributed().value("SELECT * FROM v") == 1
