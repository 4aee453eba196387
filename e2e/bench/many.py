"""The operator with many suspended clusters. So many Services slow the node down, so this goes last."""

import json
import re
import time
from datetime import datetime

from harness import kube
from harness.kube import Kubernetes
from harness.local import Manifest, resource
from harness.system import until

from .clusters import mebibytes
from .timing import seconds

KINDS = "configmaps,deployments,rolebindings,roles,secrets,serviceaccounts,services"
QUIET_SECONDS = 30


def in_new_namespace(k: Kubernetes, name: str) -> Kubernetes:
    k.kubectl("create", "namespace", name)
    return k.within(name)


def as_new(child: Manifest) -> Manifest:
    """Without what ties it to its namespace, its owner and the operator."""
    labels = {name: value for name, value in child["metadata"]["labels"].items() if "managed-by" not in name}
    copy = {name: value for name, value in child.items() if name != "status"}
    if child["kind"] == "Service":
        copy["spec"] = {name: value for name, value in child["spec"].items() if not name.startswith("clusterIP")}
    return copy | {"metadata": {"name": child["metadata"]["name"], "labels": labels}}


def applies(k: Kubernetes) -> int:
    """The operator writes with patches and applies. The node's own parts do not, while nothing runs."""
    lines = re.findall(
        r'^apiserver_request_total{(.*verb="(?:APPLY|PATCH|POST)".*)} (\S+)$', k.kubectl("get", "--raw=/metrics"), re.M
    )
    ours = [*KINDS.split(","), "queryclusters", "events"]
    return sum(
        int(float(n))
        for labels, n in lines
        if any(f',resource="{kind}"' in labels for kind in ours) and "token" not in labels
    )


def round_of(k: Kubernetes, count: int) -> None:
    k.install_chart(replicas=0)
    ours = in_new_namespace(k, f"clusters-{count}")
    clusters = [resource("QueryCluster", f"c{n}", suspend=True, workers={"replicas": 2}) for n in range(count)]
    ours.kubectl("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": clusters}))
    k.install_chart()
    [operator] = k.operator_pods()

    def have_settled() -> bool:
        # Asking for them all takes the API server's time, so that waits until it can be so.
        enough = k.metric(operator, "querycluster_operator_reconciles_total") >= count
        return enough and ours.kubectl("get", "qc", "--no-headers").count("Suspended") == count

    until("the clusters to settle", have_settled, timeout=900, pause=1)
    started = operator["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
    settling = time.time() - datetime.fromisoformat(started).timestamp()

    def is_quiet() -> bool:
        before = applies(k)
        time.sleep(5)
        return applies(k) == before

    until("Kubernetes' own controllers to catch up", is_quiet, timeout=900)
    before = applies(k)
    time.sleep(QUIET_SECONDS)
    writes, memory = applies(k) - before, mebibytes(k.within(kube.SYSTEM), operator["metadata"]["name"], "VmHWM")
    children = [as_new(child) for child in ours.get(KINDS, "-l", "querycluster.dev/cluster")["items"]]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": children})
    theirs = in_new_namespace(k, f"copies-{count}")
    by_kubectl = seconds(lambda: theirs.kubectl("apply", "--server-side", "-f-", stdin=listed))
    print(
        f"{count} suspended clusters, {len(children)} children: settled in {settling:.1f} s against kubectl's "
        f"{by_kubectl:.1f} s, ratio {settling / by_kubectl:.2f}; at most {memory:.0f} MiB; then {writes} writes "
        f"in {QUIET_SECONDS} s",
        flush=True,
    )
    if count < 1000:
        k.kubectl("delete", "namespace", ours.namespace, theirs.namespace)


def measure(k: Kubernetes) -> None:
    for count in [100, 1000]:
        round_of(k, count)
