"""The parts that need the test node."""

import sys
from collections.abc import Callable

from harness import kube, tpch
from harness.kube import Kubernetes

from . import continuity, greedy, lost_nodes, many, rotation, serving

PARTS: dict[str, Callable[[Kubernetes], None]] = {
    "serving": lambda k: serving.measure(k, tpch.data(1)),
    "rotation": rotation.measure,
    "continuity": lambda k: continuity.measure(k, tpch.data(1)),
    "lost-nodes": lost_nodes.measure,
    "greedy": lambda k: greedy.beside_small_queries(k, tpch.data(1)),
    "small-pods": lambda k: greedy.tpch_in_small_pods(k, tpch.data(10)),
    "many": many.measure,
}

if __name__ == "__main__":
    with kube.connect() as k:
        k.share(tpch.data(1))
        k.install_chart()
        for name in sys.argv[1:]:
            PARTS[name](k)
