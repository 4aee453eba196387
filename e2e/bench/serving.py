"""A cluster's start, its memory at rest, and edits to it."""

import re
from pathlib import Path

from harness import kube
from harness.kube import Kubernetes
from harness.sql import Client
from harness.system import until

from .clusters import cluster, mebibytes
from .timing import ROUNDS, report, seconds

NAME = "bench"
SCANNERS = "SELECT DISTINCT node_name() FROM lineitem ORDER BY 1"


def first_answer(k: Kubernetes, data: Path) -> None:
    def start(name: str) -> None:
        k.apply(cluster(data, name))
        assert len(k.ready(name).column(SCANNERS)) == 2

    samples = []
    for number in range(ROUNDS):
        samples.append(seconds(start, f"start-{number}"))
        k.kubectl("delete", f"qc/start-{number}")
        until("the pods to go", lambda: not k.get("pods")["items"])
    report("kubectl apply to the first distributed answer", samples, "s")


def memory_at_rest(k: Kubernetes) -> None:
    pods = {
        "operator": (k.within(kube.SYSTEM), k.operator_pods()[0]["metadata"]["name"]),
        "coordinator": (k, k.pods("coordinator")[0]),
        "worker": (k, k.pods("worker")[0]),
    }
    for role, (scope, pod) in pods.items():
        print(f"resident memory at rest, {role}: {mebibytes(scope, pod):.1f} MiB", flush=True)


def edit_to_effect(k: Kubernetes, client: Client, data: Path) -> None:
    def edit(value: str) -> None:
        k.apply(cluster(data, NAME, session={"headers": {"x-edit": value}}))
        until("the edit", lambda: client.distributed().value("SELECT request_header('x-edit')") == value, pause=0.01)

    report("kubectl apply of an edit to its effect on a worker", [seconds(edit, f"v{n}") for n in range(ROUNDS)], "s")


def session_rebuild(k: Kubernetes, data: Path) -> None:
    log = {"name": "RUST_LOG", "value": "querycluster::distributed=debug"}
    template = {"spec": {"containers": [{"name": "querycluster", "env": [log]}]}}
    session = {"extensions": ["guardrails", "json", "spark"], "headers": {f"x-{n}": "value" for n in range(20)}}
    k.apply(cluster(data, NAME, podTemplate=template, session=session))
    k.condition(f"qc/{NAME}", "Progressing", "False", "Settled")
    client = k.ready(NAME).distributed()
    for _ in range(200):
        client.rows("SELECT node_name()")
    logs = "".join(k.kubectl("logs", pod) for pod in k.pods("worker"))
    report("rebuilding a worker's session", [int(n) / 1000 for n in re.findall(r'"micros":(\d+)', logs)], "ms")


def measure(k: Kubernetes, data: Path) -> None:
    first_answer(k, data)
    k.apply(cluster(data, NAME))
    client = k.ready(NAME)
    memory_at_rest(k)
    edit_to_effect(k, client, data)
    session_rebuild(k, data)
    k.kubectl("delete", f"qc/{NAME}")
    until("the pods to go", lambda: not k.get("pods")["items"])
