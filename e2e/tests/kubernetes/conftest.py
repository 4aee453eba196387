import secrets

import pytest

from harness import kube, s3
from harness.system import until


@pytest.fixture(scope="session")
def kubernetes():
    with kube.connect() as kubernetes:
        kubernetes.install_chart()
        yield kubernetes
        kubernetes.helm("uninstall", kube.RELEASE, "--ignore-not-found")
        crds = kubernetes.kubectl("get", "crds", "-oname").split()
        kubernetes.kubectl(
            "delete", "--wait=false", f"namespace/{kube.SYSTEM}", *[c for c in crds if "querycluster" in c]
        )


@pytest.fixture(scope="session")
def lake(kubernetes, tpch_data):
    with s3.serve(kubernetes.host_address()) as store:
        store.upload(tpch_data, "lake")
        yield store


def throw_away_namespace(kubernetes):
    name = f"test-{secrets.token_hex(3)}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kubernetes.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    k = kubernetes.within(name)
    until("the default account", lambda: k.get("serviceaccount/default"))
    yield k
    k.kubectl("delete", "queryschedules,queryjobs,queryclusters", "--all")
    k.kubectl("delete", "querydefaults", "-l", f"test={name}")
    k.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")


@pytest.fixture
def k(kubernetes):
    """A namespace that admits only pods of the restricted level."""
    yield from throw_away_namespace(kubernetes)


@pytest.fixture(scope="module")
def shared(kubernetes):
    yield from throw_away_namespace(kubernetes)
