"""The operator takes over what earlier releases have stored.

Each file of `stored` holds what one release's operator made of a cluster, a job that had ended and one that was
running. The pods run today's program, under the image's name that the cluster had. Tokens are
replaced, and certificates are left out since they expire.
"""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from harness import gate
from harness.local import resource, secret
from harness.system import until

OPERATOR = "querycluster-operator"
RELEASES = sorted(Path(__file__).with_name("stored").iterdir())


def restore(k, stored, uids):
    """Kubernetes gives each object a new UID, which later ones must refer to."""
    text = json.dumps(stored).replace("NAMESPACE", k.namespace)
    for old, new in uids.items():
        text = text.replace(old, new)
    manifest = json.loads(text)
    old, status = manifest["metadata"].pop("uid"), manifest.pop("status", None)
    created = k.kubectl(
        "apply", "--server-side", f"--field-manager={OPERATOR}", "-ojson", "-f-", stdin=json.dumps(manifest)
    )
    uids[old] = json.loads(created)["metadata"]["uid"]
    return status


def add_what_todays_program_needs(k):
    """The first release's program had no users to read."""
    cluster = k.get("qc/c")
    owner = {
        "apiVersion": cluster["apiVersion"],
        "kind": "QueryCluster",
        "name": "c",
        "uid": cluster["metadata"]["uid"],
    }
    roster = secret("c-qc-users", {"roster.json": json.dumps({"signingKey": "0" * 64, "accounts": []})})
    roster["metadata"]["ownerReferences"] = [owner | {"controller": True, "blockOwnerDeletion": True}]
    k.apply(roster)
    k.kubectl("create", "role", "users", "--verb=list,watch", "--resource=secrets")
    k.kubectl("create", "rolebinding", "users", "--role=users", f"--serviceaccount={k.namespace}:c-coordinator")


def set_status(k, name, status):
    k.kubectl("patch", name, "--subresource=status", "--type=merge", "--patch", json.dumps({"status": status}))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_a_cluster_and_its_jobs_keep_running(k, release):
    stored, uids = (
        {f"{one['kind']}/{one['metadata']['name']}": one for one in yaml.safe_load_all(release.read_text())},
        {},
    )
    [runner] = [stored.pop(name) for name in list(stored) if name.startswith("Pod/")]
    is_first = "Secret/c-qc-users" not in stored
    if not is_first:
        k.apply(resource("QueryCluster", "donor", suspend=True))
        stored["Secret/c-qc-mutual-tls"]["data"] = until("certificates", lambda: k.get("secret/donor-qc-mutual-tls"))[
            "data"
        ]
        k.kubectl("delete", "qc/donor", "--cascade=foreground")
    with ExitStack() as blocker:
        with k.operator_down():
            statuses = {name: restore(k, one, uids) for name, one in stored.items()}
            for name in ["QueryCluster/c", "QueryJob/ended"]:
                set_status(k, name, statuses[name])
            if is_first:
                add_what_todays_program_needs(k)
            k.kubectl("rollout", "status", "deployment", "--timeout=90s")
            client, pods = k.client("c"), k.pods("coordinator") + k.pods("worker")
            assert until("an answer", lambda: client.distributed().value("FROM v")) == "Asia/Tokyo"
            # The job's query waits for as long as its only worker is frozen.
            worker = k.get("pod", *k.pods("worker"))
            k.kill(worker, "SIGSTOP")
            blocker.callback(k.kill, worker, "SIGCONT")
            restore(k, runner, uids)
            set_status(
                k, "QueryJob/running", statuses["QueryJob/running"] | {"queryId": uids[runner["metadata"]["uid"]]}
            )
            until("its query", lambda: gate.states(client, "/* running */") == ["running"])
            # Today's program asks for mutual TLS, so the first release's pods are about to be replaced.
            if is_first:
                blocker.close()
                until("its end", lambda: gate.states(client, "/* running */") == ["succeeded"])
        until("the operator", lambda: k.get("service/c-qc-worker"))
        assert is_first or k.get("qjob/running")["status"]["phase"] == "Running"
    k.condition("qjob/running", "Complete")
    if is_first:
        # The stored status may say Settled until the operator has written its own.
        until("the old pods to go", lambda: not set(pods) & set(k.pods("coordinator") + k.pods("worker")))
    k.settled("c")
    assert (k.get("qjob/running")["status"]["attempts"], k.get("qjob/ended")["status"]) == (
        1,
        statuses["QueryJob/ended"],
    )
    assert k.get("qc/c")["status"]["revision"] == statuses["QueryCluster/c"]["revision"]
    assert client.distributed().value("FROM v") == "Asia/Tokyo"
    assert (k.pods("coordinator") + k.pods("worker") == pods) != is_first
