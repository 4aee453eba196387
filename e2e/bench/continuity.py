"""Queries through disruptions, and waking up."""

import time
from pathlib import Path

from harness import tpch
from harness.kube import Kubernetes
from harness.system import until
from harness.traffic import Traffic, go_through

from .clusters import cluster
from .timing import ROUNDS, report, seconds

LONG_QUERY_SECONDS = 31


def measure(k: Kubernetes, data: Path) -> None:
    small = tpch.data(0.02)
    k.share(small)
    k.apply(cluster(small, "busy"))
    held: list[float] = []

    def meanwhile(seen: Traffic) -> None:
        held.append(0 if held else LONG_QUERY_SECONDS)
        time.sleep(held[-1])
        seen.goes_on(200)

    seen = go_through(k, "busy", k.ready("busy").distributed(), meanwhile)
    print(f"{len(seen.failures)} failed and {seen.answers.count(False)} wrong, of {len(seen.answers)}", flush=True)
    k.kubectl("delete", "qc/busy")

    k.apply(cluster(data, "sleepy", workers={"autoscaling": {"max": 2, "idleTimeout": "1s"}}))
    client, samples = k.ready("sleepy"), []
    for _ in range(ROUNDS):
        until("sleep", lambda: not k.get("pods", "-l", "app.kubernetes.io/component=worker")["items"])
        samples.append(seconds(client.distributed().value, "SELECT max(o_totalprice + 1) FROM orders"))
    report("from asleep to the first distributed answer", samples, "s")
    k.kubectl("delete", "qc/sleepy")
    until("the pods to go", lambda: not k.get("pods")["items"])
