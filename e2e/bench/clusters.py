import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow
from adbc_driver_manager import AdbcStatement

from harness import local, tpch
from harness.kube import Kubernetes
from harness.local import Manifest, resource, secret, user
from harness.sql import Client
from harness.system import children

MOUNT = "file:///data/tpch"
TENANT = "request_header('x-tenant')"


def cluster(data: Path, name: str, **more: Any) -> Manifest:
    storage = [{"name": "tpch", "url": MOUNT, "volume": {"hostPath": {"path": str(data)}}}]
    spec = {"workers": {"replicas": 2}, "storage": storage, "tables": tpch.tables(MOUNT)}
    return resource("QueryCluster", name, **spec | more)


def over_files(data: Path, **more: Any) -> Manifest:
    """For `querycluster local`: two workers, and a table for each directory."""
    tables = [{"name": path.name, "location": f"{path.as_uri()}/"} for path in sorted(data.iterdir())]
    storage = [{"name": "here", "url": data.as_uri()}]
    spec = {"workers": {"replicas": 2}, "storage": storage, "tables": tables}
    return resource("QueryCluster", "bench", **spec | more)


def with_tenants(data: Path, names: list[str], **more: Any) -> list[Manifest]:
    """`over_files`, and a user of each name. The name is also their token, and their value of `TENANT`."""
    profiles = {name: {"session": {"headers": {"x-tenant": name}}} for name in names}
    users = [user(name, name) for name in names]
    return [over_files(data, profiles=profiles, users=users, **more), secret("tokens", {name: name for name in names})]


@contextmanager
def watched(*manifests: Manifest, arguments: tuple[str, ...] = ()) -> Iterator[tuple[Client, list[int]]]:
    """`local.serve`, and the ids of its processes, the coordinator's first."""
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        path = local.write(Path(file.name), *manifests)
        with local.process("local", "--port=0", f"--token={local.TOKEN}", *arguments, path) as (process, url):
            yield Client(url, local.TOKEN), [process.pid, *children(process)]


@contextmanager
def connected(client: Client) -> Iterator[Callable[[str], pyarrow.Table]]:
    """Runs queries over one connection."""
    with client.connect() as connection, AdbcStatement(connection.adbc_connection) as statement:

        def run(sql: str) -> pyarrow.Table:
            statement.set_sql_query(sql)
            return pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()

        yield run


def mebibytes(k: Kubernetes, pod: str, field: str = "VmRSS") -> float:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", k.kubectl("exec", pod, "--", "cat", "/proc/1/status"))
    return int(kibibytes) / 1024
