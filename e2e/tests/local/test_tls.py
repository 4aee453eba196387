from contextlib import ExitStack
from dataclasses import replace
from http.client import HTTPException

import pytest
from adbc_driver_manager import Error

from harness import certificates, local, workers
from harness.local import resource, secret
from harness.system import PROGRAMS, CommandFailed, free_port, http_get, run, until

INTERNAL = "querycluster.internal"
SECURED = resource("QueryCluster", "secured", tls={"secretName": "tls"})


@pytest.mark.parametrize("algorithm", ["EC", "RSA"])
def test_both_client_ports_speak_only_tls(tmp_path, algorithm):
    keys, port = certificates.issue(algorithm=algorithm), free_port()
    with local.serve(SECURED, secret("tls", keys), arguments=(f"--http-port={port}",)) as client:
        assert replace(client, authority=keys["ca.crt"]).value("SELECT 1") == 1
        assert http_get(f"127.0.0.1:{port}", "/api/v1/report", client.token, keys["ca.crt"])[0] == 200
        with pytest.raises(Error):
            replace(client, url=client.url.replace("+tls", "")).rows("SELECT 1")
        with pytest.raises((OSError, HTTPException)):
            http_get(f"127.0.0.1:{port}", "/healthz")

        qc = [PROGRAMS / "qc", "sql", f"--token={client.token}", "--format=csv", "-cSELECT 1 AS n"]
        trusting = f"--ca-cert={certificates.write(tmp_path, keys)}/ca.crt"
        assert run(*qc, f"--url={client.url}", trusting, "--tls-server-name=localhost") == "n\n1\n"
        for flags, why in [([trusting], "not valid for name"), (["--tls-server-name=localhost"], "UnknownIssuer")]:
            with pytest.raises(CommandFailed, match=why):
                run(*qc, f"--url={client.url}", *flags)


@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        ("tls.key", None, "there is no tls.key"),
        ("tls.key", "-----BEGIN marker", "tls.key is not an unencrypted private key in PEM"),
        ("tls.crt", "", "tls.crt is not a certificate"),
        ("tls.crt", "another", "are not a usable pair"),
    ],
)
def test_an_unusable_certificate_is_refused_with_the_cause(tmp_path, key, value, problem):
    keys = certificates.issue() | {key: certificates.issue()[key] if value == "another" else value}
    manifests = local.write(tmp_path / "m.yaml", SECURED, secret("tls", keys))
    with pytest.raises(CommandFailed, match=f"spec.tls: Secret/tls: .*{problem}") as refusal:
        run(PROGRAMS / "querycluster", "local", "--port=0", manifests)
    assert "marker" not in str(refusal.value)


def test_a_worker_takes_plans_only_from_its_own_cluster(tmp_path):
    ours, theirs = certificates.issue(INTERNAL), certificates.issue(INTERNAL)
    # It trusts the worker, so it is the worker that has to refuse.
    stranger = theirs | {"ca.crt": ours["ca.crt"]}
    flags = {
        name: f"--mutual-tls-dir={certificates.write(tmp_path / name, keys)}"
        for name, keys in [("ours", ours), ("stranger", stranger), ("deceived", ours | {"ca.crt": theirs["ca.crt"]})]
    }
    with ExitStack() as stack:
        worker = stack.enter_context(workers.start(tmp_path / "spill", flags["ours"], "--name=w"))

        def coordinator(*arguments):
            return workers.on(stack.enter_context(local.serve(arguments=arguments)), [worker])

        own = coordinator(flags["ours"])
        assert own.value("SELECT node_name()") == "w"
        for other in [coordinator(), coordinator(flags["stranger"]), coordinator(flags["deceived"])]:
            with pytest.raises(Error, match=f"worker {worker.address} cannot be reached"):
                other.rows("SELECT node_name()")

        moved = coordinator(f"--mutual-tls-dir={certificates.write(tmp_path / 'theirs', theirs)}")
        certificates.write(tmp_path / "ours", theirs)
        for client in [moved, own]:
            until("the new authority", lambda client=client: client.value("SELECT node_name()") == "w")
