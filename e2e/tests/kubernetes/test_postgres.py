"""The Postgres port, single sign-on and the audit trail, in pods."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from harness import images, pgwire
from harness.local import resource, secret, user
from harness.system import until

ENDLESS = "SELECT sum(value) FROM range(1000000000000)"


def connect(address, name, token):
    return psycopg.connect(f"postgresql://{address}/main", user=name, password=token, autocommit=True)


def value(connection, sql):
    return connection.execute(sql).fetchone()[0]


def test_connections_follow_edits_cancels_and_drains_across_coordinators(k):
    spec = {"coordinator": {"replicas": 2}, "users": [user("acme")]}
    k.apply(secret("tokens", {"acme": "acme-token"}), resource("QueryCluster", "pg", **spec))
    admin = k.ready("pg")
    k.settled("pg")
    pods = k.pods("coordinator")
    k.patch("qc/pg", spec={"postgres": {}, "audit": True})
    k.settled("pg")
    assert k.pods("coordinator") == pods
    service = k.forward("service/pg", 5432) if k.kind_cluster else f"{k.get('service/pg')['spec']['clusterIP']}:5432"
    until("the Service's port", lambda: connect(service, "admin", admin.token)).close()

    def address_of(pod):
        address = k.forward(f"pod/{pod}", 5432)
        connect(address, "admin", admin.token).close()
        return address

    first, second = (until("the pod's port", lambda pod=pod: address_of(pod)) for pod in pods)
    with closing(pgwire.Socket(int(first.split(":")[1]))) as raw, ThreadPoolExecutor() as pool:
        key = raw.sign_in(admin.token)
        running = pool.submit(raw.ask, pgwire.message("Q", ENDLESS))
        until("the query", lambda: admin.column(f"SELECT state FROM system.queries WHERE sql = '{ENDLESS}'"))
        pgwire.cancel(int(second.split(":")[1]), key)
        assert pgwire.codes(running.result()) == ["57014"]

    with connect(first, "acme", "acme-token") as acme:
        acme.execute("SET TIME ZONE 'Asia/Tokyo'; CREATE TEMP VIEW mine AS SELECT request_header('x-n')")
        k.patch("qc/pg", spec={"session": {"headers": {"x-n": "2"}}})
        until("the edit", lambda: value(acme, "TABLE mine") == "2")
        assert value(acme, "SHOW timezone") == "Asia/Tokyo"
        k.apply(secret("tokens", {"acme": "rotated"}))
        with pytest.raises(psycopg.errors.InvalidPassword):
            while True:
                acme.execute("SELECT count(*) FROM range(100000)")
        assert acme.closed

    def last_audited():
        trail = [line for line in map(json.loads, k.kubectl("logs", pods[0]).splitlines()) if "audit" in line]
        return trail[-1]["user"], trail[-1]["outcome"]

    until("the refusal to reach the pod's log", lambda: last_audited() == ("acme", "refused"))

    with connect(second, "admin", admin.token) as idle:
        idle.execute("BEGIN; SELECT 1")
        k.kubectl("delete", f"pod/{pods[1]}", "--timeout=60s")
        with pytest.raises(psycopg.OperationalError):
            idle.execute("SELECT 1")


def test_a_pod_signs_in_with_its_service_accounts_projected_token(k):
    issuer = json.loads(k.kubectl("get", "--raw=/.well-known/openid-configuration"))["issuer"]
    account = f"system:serviceaccount:{k.namespace}:etl"
    oidc = {"issuer": issuer, "audience": "querycluster", "groups": [{"name": account}]}
    k.kubectl("create", "serviceaccount", "etl")
    k.apply(resource("QueryCluster", "sso", oidc=oidc))
    admin = k.ready("sso")

    script = """qc sql --url grpc://sso:50051 --token "$(cat /sso/token)" -c 'SELECT 41 + 1'"""
    restricted = {"runAsNonRoot": True, "runAsUser": 1000, "allowPrivilegeEscalation": False}
    restricted |= {"capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}
    container = {"name": "qc", "image": f"{images.WORKER}:{images.TAG}", "command": ["sh", "-c", script]}
    container |= {"securityContext": restricted, "volumeMounts": [{"name": "sso", "mountPath": "/sso"}]}
    token = {"serviceAccountToken": {"audience": "querycluster", "path": "token"}}
    spec = {"serviceAccountName": "etl", "restartPolicy": "OnFailure", "containers": [container]}
    spec["volumes"] = [{"name": "sso", "projected": {"sources": [token]}}]
    k.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": spec})
    until("the pod to succeed", lambda: k.get("pod/client")["status"]["phase"] == "Succeeded")
    assert admin.column("SELECT user_name FROM system.queries WHERE sql = 'SELECT 41 + 1'") == [account]

    def with_token(name, *flags):
        return admin.with_token(k.kubectl("create", "token", name, *flags).strip())

    assert "another audience" in with_token("etl").refusal("SELECT 1")
    assert "in no group" in with_token("default", "--audience=querycluster").refusal("SELECT 1")
    # Taking a group away does not wait for the rest of the spec to be valid.
    etl = with_token("etl", "--audience=querycluster")
    k.patch("qc/sso", spec={"oidc": {"groups": [{"name": "other", "profiles": ["typo"]}]}})
    assert "spec.oidc.groups[0].profiles" in k.condition("qc/sso", "ConfigValid", "False")["message"]
    until("the refusal", lambda: "in no group" in etl.refusal("SELECT 1"))
