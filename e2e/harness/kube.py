"""Real kubectl and helm. Every call names its kubeconfig, so the user's own is never read."""

import base64
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import images
from .components import NODE_IP, Node
from .local import Manifest
from .node import KIND_VARIABLE, STATE_VARIABLE
from .sql import Client
from .system import CHART, free_port, run, until

RELEASE = "querycluster"
SYSTEM = "querycluster-system"


@dataclass(frozen=True)
class Kubernetes:
    scratch: Path
    kubeconfig: Path
    kind_cluster: str | None
    cleanup: ExitStack
    namespace: str = "default"

    def within(self, namespace: str) -> "Kubernetes":
        return replace(self, namespace=namespace)

    @property
    def _flags(self) -> list[str]:
        return [f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}"]

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        return run("kubectl", *self._flags, f"--cache-dir={self.scratch}/cache", *arguments, stdin=stdin)

    def helm(self, *arguments: str | Path, stdin: str | None = None) -> str:
        homes = [f"{name}={self.scratch}" for name in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "KUBECACHEDIR"]]
        return run("env", *homes, "helm", *self.within(SYSTEM)._flags, *arguments, stdin=stdin)

    def install_chart(self, **values: Any) -> str:
        values["image"] = {"repository": images.OPERATOR, "tag": images.TAG}
        values.setdefault("workerImage", {"repository": images.WORKER, "tag": images.TAG})
        options = ["--install", "--create-namespace", "--wait", "--timeout=2m", "--values=-"]
        return self.helm("upgrade", RELEASE, CHART, *options, stdin=json.dumps(values))

    def apply(self, *manifests: Manifest) -> str:
        return self.kubectl("apply", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def patch(self, name: str, **fields: Any) -> None:
        self.kubectl("patch", name, "--type=merge", "--patch", json.dumps(fields))

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", "-ojson", *arguments))

    def items(self, kinds: str, selector: str) -> list[Manifest]:
        """Without pods that have ended, which Kubernetes takes a moment more to delete."""
        items = self.get(kinds, "-l", selector)["items"]
        return [item for item in items if item.get("status", {}).get("phase") not in ("Succeeded", "Failed")]

    def names(self, kinds: str, selector: str) -> list[str]:
        return sorted(item["metadata"]["name"] for item in self.items(kinds, selector))

    def pods(self, component: str) -> list[str]:
        return self.names("pods", f"app.kubernetes.io/component={component}")

    def condition(self, name: str, kind: str, status: str = "True", reason: str | None = None) -> Manifest:
        """Waits until the condition is so, for the current generation."""

        def probe() -> Manifest:
            found = self.get(name)
            [condition] = [condition for condition in found["status"]["conditions"] if condition["type"] == kind]
            assert condition["observedGeneration"] == found["metadata"]["generation"], condition
            assert condition["status"] == status and reason in (None, condition["reason"]), condition
            return dict(condition)

        return until(f"{kind}={status} on {name}", probe, pause=0.3)

    def secret(self, name: str) -> dict[str, str]:
        return {key: base64.b64decode(value).decode() for key, value in self.get(f"secret/{name}")["data"].items()}

    def ready(self, cluster: str) -> Client:
        self.kubectl("wait", "--for=condition=Ready", "--timeout=90s", f"qc/{cluster}")
        return self.client(cluster)

    def client(self, cluster: str) -> Client:
        service, secret, resource = self.get(f"service/{cluster}", f"secret/{cluster}-admin", f"qc/{cluster}")["items"]
        address = self.forward(f"service/{cluster}") if self.kind_cluster else f"{service['spec']['clusterIP']}:50051"
        scheme = resource["status"]["endpoint"].split(":")[0]
        return Client(f"{scheme}://{address}", base64.b64decode(secret["data"]["token"]).decode())

    def forward(self, target: str, remote_port: int = 50051) -> str:
        port = free_port()
        command = [
            "kubectl",
            *self._flags,
            f"--cache-dir={self.scratch}/cache",
            "port-forward",
            target,
            f"{port}:{remote_port}",
        ]
        forwarder = self.cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.cleanup.callback(forwarder.terminate)
        assert forwarder.stdout and forwarder.stdout.readline(), "kubectl port-forward ended"
        return f"127.0.0.1:{port}"

    def host_address(self) -> str:
        """An address of this machine that pods can reach."""
        if not self.kind_cluster:
            return NODE_IP
        [node] = json.loads(run("docker", "inspect", f"{self.kind_cluster}-control-plane"))
        return str(node["NetworkSettings"]["Networks"]["kind"]["Gateway"])

    def node(self, name: str) -> Node:
        return Node(Path(os.environ[STATE_VARIABLE]), int(name.removeprefix("test") or 0))

    def ctr(self, node: str, *arguments: str) -> str:
        if self.kind_cluster:
            return run("docker", "exec", node, "ctr", "--namespace=k8s.io", *arguments)
        return self.node(node).ctr(*arguments)

    def another_image(self, tag: str, image: str = images.WORKER) -> str:
        """The same image, under a new name."""
        name = f"{image}:{tag}"
        for node in self.get("nodes")["items"]:
            self.ctr(node["metadata"]["name"], "images", "tag", "--force", f"{image}:{images.TAG}", name)
        return name

    def evict(self, pod: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        self.kubectl("create", f"--raw={path}", "-f-", stdin=json.dumps(eviction))

    def operator_pods(self) -> list[Manifest]:
        found = self.within(SYSTEM).get("pods", "-l", "app.kubernetes.io/name=querycluster-operator")["items"]
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    @contextmanager
    def operator_down(self) -> Iterator[None]:
        system = self.within(SYSTEM)
        system.kubectl("scale", "deployment", "--all", "--replicas=0")
        until("the operator to go", lambda: not system.names("pods", "app.kubernetes.io/name=querycluster-operator"))
        try:
            yield
        finally:
            system.kubectl("scale", "deployment", "--all", "--replicas=1")

    def kill(self, pod: Manifest, signal: str = "SIGKILL") -> None:
        """By default its container gets no time to tidy up, and is started again."""
        container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
        self.ctr(pod["spec"]["nodeName"], "tasks", "kill", f"--signal={signal}", container)

    def metric(self, pod: Manifest, name: str) -> float:
        """The sum over its labels."""
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}:8080/proxy/metrics"
        values = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.kubectl("get", f"--raw={path}"), re.MULTILINE)
        assert values, name
        return sum(map(float, values))

    def settled(self, cluster: str) -> None:
        self.condition(f"qc/{cluster}", "Progressing", "False", "Settled")

    def share(self, directory: Path) -> None:
        """Makes the directory usable as a hostPath."""
        for node in run("kind", "get", "nodes", "--name", self.kind_cluster).split() if self.kind_cluster else []:
            run("sh", "-c", 'tar -cP "$0" | docker exec -i "$1" tar -xP', directory, node)


@contextmanager
def connect() -> Iterator[Kubernetes]:
    """The Kubernetes that `harness.node` provides."""
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        if kind_cluster := os.environ.get(KIND_VARIABLE):
            kubeconfig = scratch / "kubeconfig"
            kubeconfig.write_text(run("kind", "get", "kubeconfig", "--name", kind_cluster))
            for archive in images.archives():
                run("kind", "load", "image-archive", "--name", kind_cluster, archive)
        elif STATE_VARIABLE in os.environ:
            kubeconfig = Path(os.environ[STATE_VARIABLE], "kubeconfig")
        else:
            raise RuntimeError("there is no test Kubernetes; run this through `make e2e`")
        yield Kubernetes(scratch, kubeconfig, kind_cluster, cleanup)
