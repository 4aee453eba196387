"""The parts of a one-node Kubernetes. They expect the namespaces that `node` makes."""

import json
import os
import secrets
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import images
from .system import run, until

NODE_IP = "10.77.0.1"
PODS = "10.77.0.0/24"
SERVICES = "10.78.0.0/16"
API_SERVICE_IP = "10.78.0.1"
RUNTIME_SOCKET = "/run/containerd/containerd.sock"


def start_all(state: Path) -> None:
    _network(state)
    _credentials(state)
    _control_plane(state)
    _runtime(state)
    until("the API server", lambda: _kubectl(state, "get", "--raw=/readyz"))
    _controllers(state)
    _kubelet(state)
    until("the node", lambda: _kubectl(state, "wait", "--for=condition=Ready", "node/test", "--timeout=1s"))
    _services(state)


def _start(state: Path, program: str, *arguments: str, **flags: object) -> None:
    options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    _launch(state, [program, *arguments, *options])


def _launch(state: Path, command: list[str]) -> None:
    with open(state / f"{command[0]}.log", "a") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    _write(state / f"{command[0]}.started", {"pid": process.pid, "command": command})


@contextmanager
def api_server_down(state: Path) -> Iterator[None]:
    started = json.loads((state / "kube-apiserver.started").read_text())
    os.kill(started["pid"], signal.SIGKILL)
    try:
        yield
    finally:
        until("its port", lambda: socket.create_server((NODE_IP, 6443))).close()
        _launch(state, started["command"])
        until("the API server", lambda: _kubectl(state, "get", "--raw=/readyz"))


def _write(path: Path, content: object) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def _kubectl(state: Path, *arguments: str) -> str:
    return run("kubectl", f"--kubeconfig={state}/kubeconfig", f"--cache-dir={state}/kubectl", *arguments)


def _network(state: Path) -> None:
    steps = ["link set lo up", "link add pods up type bridge", f"address add {NODE_IP}/24 dev pods"]
    run("ip", "-batch", "-", stdin="\n".join([*steps, f"route add {SERVICES} dev pods\n"]))
    for switch in ["ipv4/ip_forward", "bridge/bridge-nf-call-iptables"]:
        Path("/proc/sys/net", switch).write_text("1")
    addresses = {"type": "host-local", "subnet": PODS, "gateway": NODE_IP, "routes": [{"dst": SERVICES}]}
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    _write(state / "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})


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


def _runtime(state: Path) -> None:
    config = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{images.SANDBOX}:{images.TAG}"
        restrict_oom_score_adj = true
        cni.conf_dir = "{state}/cni"
        cni.bin_dir = "/usr/lib/cni"
    """
    _start(state, "containerd", config=_write(state / "containerd.toml", config), root=state / "containerd")
    until("the container runtime", lambda: Path(RUNTIME_SOCKET).exists())
    for archive in images.archives():
        run("ctr", "--namespace=k8s.io", "images", "import", archive)


def _kubelet(state: Path) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": f"{state}/ca.crt"}},
        "cgroupRoot": f"/{state.name}",
        "clusterDNS": [NODE_IP],
        "clusterDomain": "cluster.local",
        "containerRuntimeEndpoint": f"unix://{RUNTIME_SOCKET}",
        "failSwapOn": False,
        "resolvConf": "",
        "volumePluginDir": f"{state}/plugins",
        # A developer's disk may be nearly full, and an image that is collected cannot be pulled again.
        "evictionHard": {"nodefs.available": "64Mi", "imagefs.available": "64Mi"},
        "imageGCHighThresholdPercent": 100,
    }
    _start(
        state,
        "kubelet",
        config=_write(state / "kubelet.json", config),
        hostname_override="test",
        kubeconfig=state / "kubeconfig",
        node_ip=NODE_IP,
        root_dir=state / "kubelet",
    )


def _services(state: Path) -> None:
    # The size of the connection table is the whole machine's, so kube-proxy is told to leave it.
    flags = {"cluster_cidr": PODS, "conntrack_max_per_core": 0, "hostname_override": "test"}
    _start(state, "kube-proxy", kubeconfig=state / "kubeconfig", **flags)
    zone = f"cluster.local {{\n bind {NODE_IP}\n kubernetes {{\n kubeconfig {state}/kubeconfig test\n }}\n}}\n"
    _start(state, "coredns", conf=_write(state / "Corefile", zone))
