"""What each package is built from, and the build without networking."""

import pytest

from harness import local
from harness.local import resource
from harness.system import PROGRAMS, ROOT, CommandFailed, run

NETWORK = {"tonic", "arrow-flight", "datafusion-distributed", "kube", "kube-client"}
NO_NETWORK = PROGRAMS / "querycluster-no-network"


def dependencies(*selection):
    manifest = f"--manifest-path={ROOT}/Cargo.toml"
    tree = run("cargo", "tree", "--locked", manifest, "--edges=normal", "--prefix=none", "--package", *selection)
    return {line.split()[0] for line in tree.splitlines()}


@pytest.mark.parametrize(
    ("selection", "unwanted"),
    [
        ("querycluster --no-default-features", NETWORK),
        ("querycluster-engine", NETWORK),
        ("querycluster-plugin-sdk", NETWORK),
        ("querycluster-config", {"kube", "datafusion"}),
        ("querycluster-api", {"kube-client", "datafusion"}),
        ("querycluster-operator", {"datafusion"}),
        ("querycluster-cli", {"datafusion"}),
    ],
)
def test_a_package_holds_only_what_it_needs(selection, unwanted):
    assert unwanted <= dependencies("querycluster")
    assert unwanted & dependencies(*selection.split()) == set()


def test_the_build_without_networking_runs_sql_and_refuses_to_distribute(cluster_spec, tmp_path):
    manifest = local.write(tmp_path / "a.yaml", resource("QueryCluster", "a", **cluster_spec | {"profiles": {}}))
    assert run(NO_NETWORK, "exec", manifest, "--format=csv", "-c", "SELECT sum(id) AS n FROM t") == "n\n6\n"
    for sql in ["SET qc.distribution = always; SELECT 1", "SET qc.worker_urls = 'grpc://127.0.0.1:1'; SELECT 1"]:
        with pytest.raises(CommandFailed, match="exec.* no workers"):
            run(NO_NETWORK, "exec", "-c", sql)
    with pytest.raises(CommandFailed, match="this build has no networking"):
        run(NO_NETWORK, "local")
