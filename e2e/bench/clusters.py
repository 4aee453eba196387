import re
from pathlib import Path
from typing import Any

from harness import tpch
from harness.kube import Kubernetes
from harness.local import Manifest, resource

MOUNT = "file:///data/tpch"


def cluster(data: Path, name: str, **more: Any) -> Manifest:
    storage = [{"name": "tpch", "url": MOUNT, "volume": {"hostPath": {"path": str(data)}}}]
    spec = {"workers": {"replicas": 2}, "storage": storage, "tables": tpch.tables(MOUNT)}
    return resource("QueryCluster", name, **spec | more)


def mebibytes(k: Kubernetes, pod: str, field: str = "VmRSS") -> float:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", k.kubectl("exec", pod, "--", "cat", "/proc/1/status"))
    return int(kibibytes) / 1024
