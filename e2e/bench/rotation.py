"""How soon a changed Secret takes effect."""

from collections.abc import Callable
from functools import partial

from harness import certificates, s3, tpch
from harness.kube import Kubernetes
from harness.rotation import NAME, Tenants
from harness.system import until

from .timing import ROUNDS, report, seconds


def measure(k: Kubernetes) -> None:
    def take_effect(change: Callable[[], Callable[[], bool]]) -> None:
        until("the change", change(), pause=0.02)

    with s3.serve(k.host_address()) as lake:
        lake.upload(tpch.data(0.02), "lake")
        tenants = Tenants.start(k, lake)
        changes: dict[str, list[Callable[[], Callable[[], bool]]]] = {
            "token": [partial(tenants.rotate_token, f"token-{n}") for n in range(ROUNDS)],
            "storage credential": [partial(tenants.rotate_credentials, key) for key in ["wrong", s3.SECRET] * 3],
            "certificate": [partial(tenants.rotate_certificate, certificates.issue()) for _ in range(ROUNDS)],
        }
        for what, rounds in changes.items():
            report(f"a new {what}, to its effect", [seconds(take_effect, change) for change in rounds], "s")
        k.kubectl("delete", f"qc/{NAME}")
        until("the pods to go", lambda: not k.get("pods")["items"])
