"""`make install-check`: each thing that `make dist` has made is installed outside the checkout, and gives an answer.

The last step builds what is committed with `cargo install --git`, unoptimized. Cargo's work is kept for the next time.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from dist import DIST, MACHINE
from harness import kube, local, node
from harness.system import PROGRAMS, ROOT, free_port, http_get, run

WHERE = "SET qc.distribution = always; SELECT DISTINCT node_name() AS node FROM {}"


def expect(what: str, found: str, expected: str) -> None:
    if expected not in found:
        sys.exit(f"{what}: expected {expected!r} in {found[:300]!r}")
    print(f"{what}: ok", flush=True)


def ask(what: str, server: Path, client: Path, scratch: Path) -> None:
    (scratch / "files").mkdir()
    (scratch / "files/orders.csv").write_text("n\n1\n2\n")
    port = free_port()
    flags = ["--port=0", f"--http-port={port}", "--workers=1", f"--data={scratch}/files"]
    with local.process("local", *flags, program=server) as (_, url):
        expect(f"{what}, a query", run(client, "sql", f"--url={url}", "-c", WHERE.format("orders")), "worker-0")
        expect(f"{what}, the console", http_get(f"127.0.0.1:{port}", "/console.js")[1], "CodeMirror")


def archives(scratch: Path) -> None:
    for name in ["querycluster", "qc"]:
        (scratch / name).mkdir()
        [file] = DIST.glob(f"{name}-*.tar.gz")
        run("tar", "--extract", f"--file={file}", f"--directory={scratch / name}")
    ask("the archives", scratch / "querycluster/querycluster", scratch / "qc/qc", scratch)


def wheel(scratch: Path) -> None:
    run(sys.executable, "-m", "venv", scratch / "venv")
    programs = scratch / "venv/bin"
    run(programs / "pip", "install", "--no-index", f"--find-links={DIST}", "querycluster")
    ask("the wheel", programs / "querycluster", programs / "qc", scratch)


def chart(_: Path) -> None:
    if node.STATE_VARIABLE not in os.environ:
        if why := node.obstacle():
            sys.exit(f"the images and the chart need the throw-away Kubernetes, which does not run here: {why}")
        if node.run_beside_node(["-m", "install_check", "chart"]):
            sys.exit("the images and the chart gave no answer")
        return
    with kube.connect() as kubernetes:
        for own in kubernetes.get("nodes")["items"]:
            for image in DIST.glob(f"*-{MACHINE}.image.tar"):
                kubernetes.ctr(own["metadata"]["name"], "images", "import", str(image))
        [package] = DIST.glob("*.tgz")
        kubernetes.helm("install", kube.RELEASE, package, "--create-namespace", "--wait", "--timeout=2m")
        job = local.resource("QueryJob", "first", cluster="first", sql=WHERE.format("range(2)"), previewRows=1)
        kubernetes.apply(local.resource("QueryCluster", "first", workers={"replicas": 1}), job)
        kubernetes.condition("qjob/first", "Complete")
        [row] = kubernetes.get("qjob/first")["status"]["preview"]
        expect("the images and the chart, a job", row["node"], kubernetes.pods("worker")[0])


def source(scratch: Path) -> None:
    flags = ["--locked", f"--git={ROOT.as_uri()}", "--debug", f"--target-dir={PROGRAMS.parent}", f"--root={scratch}"]
    subprocess.run(["cargo", "install", *flags, "querycluster", "querycluster-cli"], cwd=scratch, check=True)
    ask("cargo install", scratch / "bin/querycluster", scratch / "bin/qc", scratch)


STEPS: dict[str, Callable[[Path], None]] = {step.__name__: step for step in [archives, wheel, chart, source]}

if __name__ == "__main__":
    for step in [STEPS[name] for name in sys.argv[1:] or STEPS]:
        with tempfile.TemporaryDirectory() as directory:
            step(Path(directory))
