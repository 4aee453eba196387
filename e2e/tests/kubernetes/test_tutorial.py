"""Runs docs/tutorial.md.

Each `sh` block is a step. A `text` block right after it is all that the step prints. A step must fail if that starts
with `error:`, and must succeed otherwise.
"""

import os
import re
import subprocess

import pytest

from harness import images, kube
from harness.system import PROGRAMS, ROOT

STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.S)


@pytest.fixture
def empty(kubernetes):
    """A Kubernetes that has the images, and nothing else of ours."""
    for image in [images.OPERATOR, images.WORKER]:
        kubernetes.another_image("0.1.0", image)
    kubernetes.helm("uninstall", kube.RELEASE, "--wait")
    crds = [name for name in kubernetes.kubectl("get", "crds", "-oname").split() if name.endswith(".querycluster.dev")]
    kubernetes.kubectl("delete", f"namespace/{kube.SYSTEM}", *crds)
    yield kubernetes
    kubernetes.install_chart()
    kubernetes.kubectl("delete", "--ignore-not-found", "namespace/qc-tutorial", "querydefaults/platform")


def test_the_tutorials_commands_print_what_it_shows(empty, tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    steps = STEP.findall(page)
    assert steps and "```" not in STEP.sub("", page), "a block of the page is neither a step nor its output"
    environment = {
        "HOME": str(tmp_path),
        "KUBECONFIG": str(empty.kubeconfig),
        "PATH": f"{PROGRAMS}:{os.environ['PATH']}",
        "REGISTRY": "localhost",
    }
    (tmp_path / "variables").touch()
    for commands, shown in steps:
        # The reader has one shell, so each step gets the variables of the steps before it.
        script = f"exec 2>&1; set -aeuo pipefail; . ~/variables\n{commands}export -p > ~/variables"
        done = subprocess.run(
            ["bash", "-c", script], env=environment, cwd=ROOT, input="", stdout=subprocess.PIPE, text=True
        )
        assert done.returncode == (1 if shown.startswith("error:") else 0), commands + done.stdout
        if shown:
            assert done.stdout == shown, commands
