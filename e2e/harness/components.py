"""The parts of a Kubernetes, and of each of its nodes. They expect the namespaces that `node` makes."""

import json
import os
import secrets
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import images
from .system import run, until

NODE_IP = "10.77.0.1"
PODS = "10.77.0.0/16"
SERVICES = "10.78.0.0/16"
API_SERVICE_IP = "10.78.0.1"


@dataclass(frozen=True)
class Node:
    """The first has the number 0, and shares its network with the control plane and the tests."""

    state: Path
    number: int = 0

    @property
    def name(self) -> str:
        return f"test{self.number or ''}"

    @property
    def address(self) -> str:
        return f"10.77.{self.number}.1"

    @property
    def directory(self) -> Path:
        return self.state / self.name if self.number else self.state

    @property
    def runtime_socket(self) -> str:
        return f"{self.directory}/containerd.sock"

    @property
    def inside(self) -> list[str]:
        """Goes before a command that is to run in its network."""
        return ["nsenter", f"--net=/run/netns/{self.name}"] if self.number else []

    def ctr(self, *arguments: str | Path) -> str:
        return run("ctr", f"--address={self.runtime_socket}", "--namespace=k8s.io", *arguments)

    def start(self, program: str, **flags: object) -> subprocess.Popen[bytes]:
        return _launch(self.directory, program, [*self.inside, program, *_options(flags)])


def start_all(state: Path) -> None:
    node = Node(state)
    start_network(node)
    _credentials(state)
    _control_plane(state)
    start_runtime(node)
    until("the API server", lambda: _kubectl(state, "get", "--raw=/readyz"))
    _controllers(state)
    start_agents(node)
    zone = f"cluster.local {{\n bind {NODE_IP}\n kubernetes {{\n kubeconfig {state}/kubeconfig test\n }}\n}}\n"
    _start(state, "coredns", conf=_write(state / "Corefile", zone))


def _options(flags: dict[str, object]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]


def _start(state: Path, program: str, *arguments: str, **flags: object) -> None:
    _launch(state, program, [program, *arguments, *_options(flags)])


def _launch(directory: Path, program: str, command: list[str]) -> subprocess.Popen[bytes]:
    with open(directory / f"{program}.log", "a") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    _write(directory / f"{program}.started", {"pid": process.pid, "command": command})
    return process


@contextmanager
def api_server_down(state: Path) -> Iterator[None]:
    """With its clients in the control plane, whose watches would come back up to a minute late. The controller manager
    would meanwhile miss the kubelet's heartbeats, and mark every pod as not ready."""
    clients = ["kube-controller-manager", "kube-scheduler"]
    started = {name: json.loads((state / f"{name}.started").read_text()) for name in [*clients, "kube-apiserver"]}
    for process in started.values():
        os.kill(process["pid"], signal.SIGKILL)
    try:
        yield
    finally:
        until("its port", lambda: socket.create_server((NODE_IP, 6443))).close()
        _launch(state, "kube-apiserver", started["kube-apiserver"]["command"])
        until("the API server", lambda: _kubectl(state, "get", "--raw=/readyz"))
        for name in clients:
            _launch(state, name, started[name]["command"])


def _write(path: Path, content: object) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def _kubectl(state: Path, *arguments: str) -> str:
    return run("kubectl", f"--kubeconfig={state}/kubeconfig", f"--cache-dir={state}/kubectl", *arguments)


def start_network(node: Node) -> None:
    steps = ["link set lo up", "link add pods up type bridge", f"address add {node.address}/24 dev pods"]
    run(*node.inside, "ip", "-batch", "-", stdin="\n".join([*steps, f"route add {SERVICES} dev pods\n"]))
    for switch in ["ipv4/ip_forward", "bridge/bridge-nf-call-iptables"]:
        run(*node.inside, "tee", f"/proc/sys/net/{switch}", stdin="1")
    addresses = {
        "type": "host-local",
        "dataDir": f"{node.directory}/addresses",
        "subnet": f"10.77.{node.number}.0/24",
        "gateway": node.address,
        "routes": [{"dst": SERVICES}, {"dst": PODS}],
    }
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    _write(node.directory / "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})


def _credentials(state: Path) -> None:
    """One certificate is both the API server's own and its client's at the kubelet."""

    def issue(name: str, subject: str, *more: str) -> None:
        files = [f"-keyout={state}/{name}.key", f"-out={state}/{name}.crt"]
        run("openssl", "req", "-x509", "-newkey=rsa:2048", "-noenc", f"-subj={subject}", *files, *more)

    issue("ca", "/CN=ca")
    names = f"-addext=subjectAltName=IP:127.0.0.1,IP:{NODE_IP},IP:{API_SERVICE_IP},DNS:kubernetes.default.svc"
    signed = [f"-CA={state}/ca.crt", f"-CAkey={state}/ca.key", "-addext=basicConstraints=CA:FALSE"]
    issue("api", "/O=system:masters/CN=api", names, *signed)
    token = secrets.token_hex()
    _write(state / "tokens.csv", f"{token},admin,admin,system:masters\n")
    cluster = {"server": f"https://{NODE_IP}:6443", "certificate-authority": f"{state}/ca.crt"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    _write(state / "kubeconfig", kubeconfig).chmod(0o600)


def _control_plane(state: Path) -> None:
    certificate, key = state / "api.crt", state / "api.key"
    _start(state, "etcd", "--unsafe-no-fsync", data_dir=state / "etcd")
    _start(
        state,
        "kube-apiserver",
        advertise_address=NODE_IP,
        authorization_mode="RBAC",
        enable_admission_plugins="OwnerReferencesPermissionEnforcement",
        etcd_servers="http://127.0.0.1:2379",
        kubelet_client_certificate=certificate,
        kubelet_client_key=key,
        kubelet_preferred_address_types="InternalIP",
        service_account_issuer="https://kubernetes.default.svc",
        service_account_key_file=key,
        service_account_signing_key_file=key,
        service_cluster_ip_range=SERVICES,
        tls_cert_file=certificate,
        tls_private_key_file=key,
        token_auth_file=state / "tokens.csv",
    )


def _controllers(state: Path) -> None:
    alone = [f"--kubeconfig={state}/kubeconfig", "--leader-elect=false", "--secure-port=0"]
    _start(state, "kube-scheduler", *alone)
    _start(
        state,
        "kube-controller-manager",
        *alone,
        flex_volume_plugin_dir=state / "plugins",
        root_ca_file=state / "ca.crt",
        service_account_private_key_file=state / "api.key",
    )


def start_runtime(node: Node) -> subprocess.Popen[bytes]:
    config = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{images.SANDBOX}:{images.TAG}"
        restrict_oom_score_adj = true
        cni.conf_dir = "{node.directory}/cni"
        cni.bin_dir = "/usr/lib/cni"
    """
    runtime = node.start(
        "containerd",
        address=node.runtime_socket,
        config=_write(node.directory / "containerd.toml", config),
        root=node.directory / "containerd",
        state=f"/run/containerd-{node.name}",
    )
    until("the container runtime", lambda: node.ctr("version"))
    for archive in images.archives():
        node.ctr("images", "import", archive)
    return runtime


def start_agents(node: Node) -> list[subprocess.Popen[bytes]]:
    """Returns the kubelet and kube-proxy, once the node is ready."""
    state, directory = node.state, node.directory
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": f"{state}/ca.crt"}},
        "cgroupRoot": f"/{directory.relative_to(state.parent)}",
        "clusterDNS": [NODE_IP],
        "clusterDomain": "cluster.local",
        "containerRuntimeEndpoint": f"unix://{node.runtime_socket}",
        "failSwapOn": False,
        "podLogsDir": f"/var/log/pods-{node.name}",
        "resolvConf": "",
        "volumePluginDir": f"{directory}/plugins",
        # A developer's disk may be nearly full, and an image that is collected cannot be pulled again.
        "evictionHard": {"nodefs.available": "64Mi", "imagefs.available": "64Mi"},
        "imageGCHighThresholdPercent": 100,
    }
    identity = {"hostname_override": node.name, "kubeconfig": state / "kubeconfig"}
    kubelet = node.start(
        "kubelet",
        cert_dir=directory / "pki",
        config=_write(directory / "kubelet.json", config),
        node_ip=node.address,
        root_dir=directory / "kubelet",
        **identity,
    )
    until("the node", lambda: _kubectl(state, "wait", "--for=condition=Ready", f"node/{node.name}", "--timeout=1s"))
    # The size of the connection table is the whole machine's, so kube-proxy is told to leave it.
    return [kubelet, node.start("kube-proxy", cluster_cidr=PODS, conntrack_max_per_core=0, **identity)]
