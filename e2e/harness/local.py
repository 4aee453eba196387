"""`querycluster local`, and the manifests that it and Kubernetes are given."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from .sql import Client
from .system import PROGRAMS

Manifest = dict[str, Any]
TOKEN = "test-token"


def resource(kind: str, name: str, /, **spec: Any) -> Manifest:
    return {"apiVersion": "querycluster.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def secret(name: str, values: dict[str, str]) -> Manifest:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def user(name: str, *profiles: str, **more: Any) -> Manifest:
    """One whose token is under their name in the Secret `tokens`."""
    return {"name": name, "auth": {"token": {"secretName": "tokens", "key": name}}, "profiles": [*profiles], **more}


def write(path: Path, *manifests: Manifest) -> Path:
    path.write_text(yaml.safe_dump_all(manifests))
    return path


@contextmanager
def process(
    *arguments: str | Path, program: Path = PROGRAMS / "querycluster"
) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A `querycluster` server, and the URL that it announced."""
    with subprocess.Popen([program, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            urls = [word for word in server.stdout.readline().split() if word.startswith(("grpc://", "grpc+tls://"))]
            if not urls:
                raise RuntimeError(f"querycluster ended with {server.wait()} before it served")
            yield server, urls[0]
        finally:
            server.terminate()


@contextmanager
def serve(*manifests: Manifest, arguments: tuple[str, ...] = ()) -> Iterator[Client]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump_all(manifests, file)
        with process("local", "--port=0", f"--token={TOKEN}", *arguments, file.name) as (_, url):
            yield Client(url, TOKEN)
