import base64
from functools import partial

import pytest
from adbc_driver_manager import Error

from harness import certificates, kube, local, s3
from harness.local import resource, secret, user
from harness.rotation import NAME, READ, Tenants, fails
from harness.system import until

CLUSTER = f"qc/{NAME}"
OWN_ROWS = "SELECT count(*) AS n FROM own"
# Left to itself, the kubelet takes a minute or more.
soon = partial(until, timeout=25)


@pytest.fixture(scope="module")
def tenants(shared, lake):
    return Tenants.start(shared, lake)


def containers(k):
    pods = k.get("pods", "-l", "app.kubernetes.io/component!=job")["items"]
    return [pod["status"]["containerStatuses"][0]["containerID"] for pod in pods]


def test_a_job_runs_as_its_user_over_tls(shared, tenants):
    assert shared.get(CLUSTER)["status"]["endpoint"].startswith("grpc+tls://")
    job = partial(resource, "QueryJob", cluster=NAME, previewRows=1)
    escape = {"sql": "COPY own TO 's3://lake/acme/${day}/' STORED AS CSV", "parameters": {"day": "../nation"}}
    shared.apply(
        job("own", user="acme", sql=OWN_ROWS),
        job("nameless", sql=OWN_ROWS, profile="acme"),
        job("escape", user="acme", **escape),
    )
    shared.condition("qjob/own", "Complete")
    status = shared.get("qjob/own")["status"]
    assert (status["preview"], status["effectiveSession"]["headers"]) == ([{"n": "5"}], {"x-region": "1"})
    assert status["queryId"] in tenants.acme.column("SELECT query_id FROM system.queries")
    assert "must name one with allowJobs" in shared.condition("qjob/nameless", "Failed")["message"]
    assert "effectiveSession" not in shared.get("qjob/nameless")["status"]
    assert "cannot be part of a file name" in shared.condition("qjob/escape", "Failed")["message"]


def test_a_worker_pod_takes_no_plan_from_outside_its_cluster(shared, tenants, tmp_path):
    shared.apply(resource("QueryCluster", "other", suspend=True))
    own, other = (until(name, partial(shared.secret, f"{name}-qc-mutual-tls")) for name in [NAME, "other"])
    [worker] = shared.pods("worker")
    assert "ca.key" not in shared.kubectl("exec", worker, "--", "ls", "-R", "/var/lib/querycluster")

    def send_plan(keys):
        flags = [f"--worker-urls=grpc://{shared.forward(f'pod/{worker}')}"]
        flags += [f"--mutual-tls-dir={certificates.write(tmp_path, keys)}"] if keys else []
        with local.serve(arguments=tuple(flags)) as client:
            return client.distributed().value("SELECT node_name()")

    assert send_plan(own) == worker
    for keys in [None, other | {"ca.crt": own["ca.crt"]}]:
        with pytest.raises(Error, match="cannot be reached"):
            send_plan(keys)
    shared.kubectl("delete", "qc/other")


def test_the_clusters_certificate_is_renewed_under_its_queries(shared, tenants):
    name, running = f"{NAME}-qc-mutual-tls", containers(shared)
    before = shared.secret(name)
    shared.patch(f"secret/{name}", stringData={"issued": "2020-01-01T00:00:00Z"})
    renewed = until("a renewal", lambda: (now := shared.secret(name)["tls.crt"]) != before["tls.crt"] and now)
    answers = []

    def mounted(pod):
        answers.append(not fails(tenants.acme, "", OWN_ROWS))
        return shared.kubectl("exec", pod, "--", "cat", "/var/lib/querycluster/querycluster-mutual-tls/tls.crt")

    for pod in shared.pods("coordinator") + shared.pods("worker"):
        soon("the pod to have it", lambda pod=pod: mounted(pod) == renewed)
    assert all(answers) and tenants.acme.value(OWN_ROWS) == 5

    shared.kubectl("delete", f"secret/{name}")
    until("a new authority", lambda: shared.secret(name)["ca.key"] != before["ca.key"])
    for pod in shared.pods("coordinator") + shared.pods("worker"):
        soon("the pod to have it", lambda pod=pod: mounted(pod) == shared.secret(name)["tls.crt"])
    soon("queries", lambda: tenants.acme.value(OWN_ROWS) == 5)
    assert containers(shared) == running


def test_secrets_rotate_and_go_without_a_restart_while_an_edit_is_refused(shared, tenants):
    running = containers(shared)
    # The operator cannot even read this spec.
    shared.patch(CLUSTER, spec={"session": {"settings": {"a": ["list"]}}})
    shared.condition(CLUSTER, "Ready", "False", "ServingLastGoodConfig")

    soon("the new token", tenants.rotate_token("marker-next"))
    soon("the wrong key", tenants.rotate_credentials("marker-wrong"))
    soon("the right key", tenants.rotate_credentials(s3.SECRET))
    keys = certificates.issue()
    soon("the new certificate", tenants.rotate_certificate(keys))
    globex = tenants.admin.with_token("marker-globex")
    assert globex.value(READ) == "VIETNAM"
    shared.patch(CLUSTER, spec={"users": [user("acme", "acme", allowJobs=True)]})
    soon("globex to be out", lambda: fails(globex, "UNAUTHENTICATED"))
    assert tenants.acme.value(OWN_ROWS) == 5

    shared.kubectl("delete", "secret/tokens", "secret/s3-keys")
    soon("acme to be out", lambda: fails(tenants.acme, "UNAUTHENTICATED"))
    soon("the key to be gone", lambda: fails(tenants.admin, 'the Secret "s3-keys" is not there', READ))
    shared.apply(s3.keys_secret())
    shared.patch(CLUSTER, spec={"session": None})
    why = until("the cause", lambda: shared.condition(CLUSTER, "ConfigValid", "False", "MissingReference")["message"])
    assert why.startswith('spec.users[0].auth.token: the user "acme" cannot connect')

    shared.apply(secret("tokens", {"acme": tenants.acme.token}), secret("tls", keys | {"tls.key": "marker-broken"}))
    # Until its volumes are rewritten, the coordinator still misses the storage's key.
    invalid = partial(shared.condition, CLUSTER, "ConfigValid", "False", "InvalidSpec")
    soon("the broken key to be named", lambda: "spec.tls.secretName: tls.key" in invalid()["message"])
    soon("the last good certificate", lambda: tenants.acme.value(OWN_ROWS) == 5)
    shared.kubectl("delete", "secret/tls")
    shared.condition(CLUSTER, "CoordinatorReady", "False", "MissingReference")
    shared.apply(secret("tls", keys))
    shared.ready(NAME)
    assert containers(shared) == running


def test_no_secret_shows_anywhere(shared, tenants):
    """It is last, so that it searches all that the others have left."""
    plans = [tenants.acme.rows(f"{explain} {OWN_ROWS}") for explain in ["EXPLAIN VERBOSE", "EXPLAIN ANALYZE"]]
    tables = tenants.admin.column("SELECT table_name FROM information_schema.tables WHERE table_schema = 'system'")
    system = shared.within(kube.SYSTEM)
    places = {
        "objects": shared.kubectl("get", "-ojson", "qc,qjob,configmaps,deployments,pods,services,events"),
        "logs": "".join(shared.kubectl("logs", pod) for pod in shared.pods("coordinator") + shared.pods("worker")),
        "operator": system.kubectl("logs", f"deployment/{kube.RELEASE}"),
        "sql": str(
            [plans, tenants.admin.rows("SHOW ALL"), [tenants.admin.rows(f"SELECT * FROM system.{t}") for t in tables]]
        ),
    }
    internal, own = shared.secret(f"{NAME}-qc-mutual-tls"), shared.secret("tls")
    keys = [pem.splitlines()[2] for pem in [internal["ca.key"], internal["tls.key"], own["tls.key"]]]
    assert len(tables) == 4 and all(places.values())
    for value in ["marker-", s3.SECRET, s3.KEY, tenants.admin.token, *keys]:
        for spelling in [value, base64.b64encode(value.encode()).decode()[:-4]]:
            assert [place for place, text in places.items() if spelling in text] == [], value
