"""`kubectl qc`, and the README's commands."""

import os
import re
import socket
import subprocess

import pytest

from harness import certificates, images, kube, s3
from harness.local import resource, secret, write
from harness.sql import Client
from harness.system import PROGRAMS, ROOT, free_port, until


def shell(k, script, **variables):
    """As a user whose kubeconfig's context names the namespace."""
    config = k.scratch / f"{k.namespace}.kubeconfig"
    config.write_text(k.kubeconfig.read_text())
    environment = {"KUBECONFIG": str(config), "HOME": str(k.scratch), "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    script = f"kubectl config set-context --current --namespace={k.namespace} >/dev/null\n{script}"
    return subprocess.run(
        ["bash", "-ec", script], env=environment | variables, cwd=ROOT, input="", capture_output=True, text=True
    )


def output(k, script, **variables):
    done = shell(k, script, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def failure(k, script):
    done = shell(k, script)
    assert done.returncode == 1, done
    return done.stderr


@pytest.fixture(scope="module")
def analytics(shared):
    session = {"extensions": ["json"], "settings": {"qc.retries": 2}, "locked": {"settings": ["qc.retries"]}}
    shared.apply(resource("QueryCluster", "analytics", workers={"replicas": 1}, session=session))
    shared.ready("analytics")
    return shared


def test_sql_finds_the_cluster_and_its_token(analytics):
    k, where = analytics, "SET qc.distribution = always; SELECT node_name() AS n"
    assert output(k, f"kubectl qc sql analytics --format csv -c '{where}'").split() == ["n", *k.pods("worker")]
    assert output(k, "qc sql analytics --format csv -c 'FROM range(300000)'").count("\n") == 300_001
    assert where in output(k, "qc queries analytics --format csv")
    assert 'did you mean "analytics"' in failure(k, "qc sql analytic -c 'SELECT 1'")
    assert 'in the namespace "default"' in failure(k, "qc sql analytics -n default -c 'SELECT 1'")
    assert "token" in failure(k, "qc sql analytics --token wrong -c 'SELECT 1'")
    forwarded = Client(f"grpc://{k.forward('service/analytics')}", k.client("analytics").token)
    assert forwarded.value("SELECT 1") == 1


def test_status_shows_conditions_workers_and_the_session(analytics):
    text = output(analytics, "qc status analytics")
    for row in [
        r"Ready +\| True",
        rf"{analytics.pods('worker')[0]} +\| Ready",
        r"qc.retries +\| 2 +\| cluster analytics",
    ]:
        assert re.search(row, text), text
    assert "Locked: qc.retries" in text


def test_run_follows_a_job_to_its_end(analytics, tmp_path):
    k, sql = analytics, tmp_path / "a.sql"
    sql.write_text("SELECT 6 * 7 AS answer")
    assert "| 42 " in output(k, f"qc run {sql} --cluster analytics")
    assert "give --cluster" in failure(k, f"qc run {sql}")
    job = write(tmp_path / "job.yaml", resource("QueryJob", "broken", cluster="analytics", sql="SELECT 1 / 0"))
    assert re.search("broken failed: .*Divide by zero", failure(k, f"qc run {job}"))
    assert "already exists" in failure(k, f"qc run {job}")
    write(job, resource("QueryJob", "misspelt", cluster="analytics", sql="SELECT 1", retrys=1))
    assert "retrys" in failure(k, f"qc run {job}")


def test_a_cluster_with_tls_is_reached_and_a_suspended_one_says_so(k):
    k.apply(secret("tls", certificates.issue(f"safe.{k.namespace}.svc")))
    k.apply(resource("QueryCluster", "safe", tls={"secretName": "tls"}))
    k.kubectl("wait", "--for=condition=Ready", "--timeout=90s", "qc/safe")
    assert "| 1 " in output(k, "qc sql safe -c 'SELECT 1'")
    k.patch("qc/safe", spec={"suspend": True})
    k.condition("qc/safe", "CoordinatorReady", "False")
    # Its pod answers for a moment longer.
    k.condition("qc/safe", "Progressing", "False", "Suspended")
    assert "not Ready" in failure(k, "qc status safe")
    assert "suspend" in failure(k, "qc sql safe -c 'SELECT 1'")


@pytest.fixture
def proxy(k, tmp_path):
    """Its address, and a function that lists the tunnels that it has been asked for."""
    port, log = free_port(), tmp_path / "proxy.log"
    (tmp_path / "proxy.conf").write_text(f'Listen 127.0.0.1\nPort {port}\nLogFile "{log}"\nBasicAuth me secret\n')
    with subprocess.Popen(["tinyproxy", "-d", "-c", tmp_path / "proxy.conf"]) as process:
        until("the proxy", lambda: socket.create_connection(("127.0.0.1", port))).close()
        yield f"me:secret@127.0.0.1:{port}", lambda: re.findall(r"CONNECT (\S+) HTTP", log.read_text())
        process.kill()


def test_a_proxy_is_used_as_kubectl_uses_it(k, proxy, tmp_path):
    if k.kind_cluster:
        pytest.skip("kind's API server is on loopback, for which no proxy is used")
    (address, tunnels), keys = proxy, certificates.issue()
    k.apply(
        secret("tls", keys), resource("QueryCluster", "c"), resource("QueryCluster", "safe", tls={"secretName": "tls"})
    )
    safe, by_name = k.ready("safe"), "qc sql c -c 'SELECT 1'"
    k.ready("c")
    authority = certificates.write(tmp_path / "tls", keys) / "ca.crt"
    by_url = (
        f"qc sql --url {safe.url} --token {safe.token} --ca-cert {authority} --tls-server-name localhost -c 'SELECT 1'"
    )
    configure = "kubectl config set-cluster test"
    for script, variables, is_proxied in [
        (by_name, {"HTTPS_PROXY": f"http://{address}"}, True),
        (by_name, {"https_proxy": address}, True),
        (by_name, {"HTTPS_PROXY": f"http://{address}", "NO_PROXY": "10.0.0.0/8"}, False),
        (f"{configure} --server=https://127.0.0.1:6443; {by_name}", {"HTTPS_PROXY": f"http://{address}"}, False),
        (f"{configure} --proxy-url=http://{address}; {by_name}", {}, True),
        (by_url, {"HTTPS_PROXY": f"http://{address}"}, True),
        (by_url, {"HTTPS_PROXY": f"http://{address}", "NO_PROXY": "10.0.0.0/8"}, False),
    ]:
        before = len(tunnels())
        assert "| 1 " in output(k, script, **variables)
        assert (len(tunnels()) > before) == is_proxied, (script, variables)


def test_a_kubeconfigs_oidc_user_signs_in_with_its_token(analytics):
    k = analytics
    k.kubectl("create", "serviceaccount", "person")
    k.kubectl("create", "rolebinding", "person", "--clusterrole=admin", f"--serviceaccount={k.namespace}:person")
    # The API server is its own issuer, so a token of that one stands in for a provider's.
    token = k.kubectl("create", "token", "person").strip()
    script = f"""
        kubectl config set-credentials person --auth-provider=oidc --auth-provider-arg=id-token={token}
        kubectl config set-context --current --user=person
        qc sql analytics -c 'SELECT 1'"""
    assert "| 1 " in output(k, script)


def test_the_readmes_commands_give_an_answer(k, lake):
    [script] = re.findall(r"```sh\n(helm .*?)```", (ROOT / "README.md").read_text(), re.S)
    keys = s3.keys_secret()
    keys["stringData"] |= {"AWS_ENDPOINT": lake.endpoint, "AWS_ALLOW_HTTP": "true"}
    k.apply(keys | {"metadata": {"name": "lake-keys"}})
    for image in [images.OPERATOR, images.WORKER]:
        k.another_image("0.1.0", image)
    k.helm("uninstall", kube.RELEASE, "--wait")
    try:
        assert "| 30000 " in output(k, script, REGISTRY="localhost")
    finally:
        k.install_chart()
