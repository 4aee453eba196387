"""`make demo`: the manifests of examples/, from nothing to an answer."""

import os
import shutil
import sys
from pathlib import Path

from harness import kube, local, node, tpch
from harness.sql import Client
from harness.system import PROGRAMS, ROOT, run

DATA = Path("/tmp/querycluster-demo")
EXAMPLES = ROOT / "examples"
QUESTIONS = [
    "SELECT o_orderpriority, count(*) AS late_items FROM late_items JOIN orders ON l_orderkey = o_orderkey"
    " GROUP BY 1 ORDER BY 1",
    "SELECT node_name() AS computed_by, count(*) AS late_items FROM late_items GROUP BY 1 ORDER BY 1",
]


def ask(client: Client) -> None:
    for sql in QUESTIONS:
        print(
            f"\n{sql}\n{run(PROGRAMS / 'qc', 'sql', '--url', client.url, '--token', client.token, '-c', sql)}", end=""
        )


def on_kubernetes() -> None:
    with kube.connect() as kubernetes:
        print("Installing the chart, and applying examples/ ...", flush=True)
        kubernetes.share(DATA)
        kubernetes.install_chart()
        kubernetes.kubectl("apply", "-f", EXAMPLES)
        client = kubernetes.ready("analytics")
        kubernetes.kubectl("wait", "--for=condition=Complete", "--timeout=90s", "qjob/daily")
        print(kubernetes.kubectl("get", "queryclusters,queryjobs,pods"), end="")
        ask(client)


def without_kubernetes() -> None:
    with local.process("local", "--port=0", f"--token={local.TOKEN}", EXAMPLES) as (_, url):
        ask(Client(url, local.TOKEN))


def main() -> int:
    if node.STATE_VARIABLE in os.environ and "--local" not in sys.argv:
        on_kubernetes()
        return 0
    if DATA.exists():
        sys.exit(f"{DATA} is in the way; the demo makes it, and removes it again")
    try:
        tpch.generate(0.1, DATA)
        if why := "--local was given" if "--local" in sys.argv else node.obstacle():
            print(f"The throw-away Kubernetes does not run here ({why}), so `querycluster local` serves examples/.")
            without_kubernetes()
            return 0
        print("Building images, and starting a throw-away Kubernetes ...", flush=True)
        return node.run_beside_node(["-m", "demo"])
    finally:
        shutil.rmtree(DATA, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
