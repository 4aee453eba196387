import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow
from adbc_driver_manager import AdbcStatement

from harness import tpch
from harness.kube import Kubernetes
from harness.local import Manifest, resource
from harness.sql import Client

MOUNT = "file:///data/tpch"


def cluster(data: Path, name: str, **more: Any) -> Manifest:
    storage = [{"name": "tpch", "url": MOUNT, "volume": {"hostPath": {"path": str(data)}}}]
    spec = {"workers": {"replicas": 2}, "storage": storage, "tables": tpch.tables(MOUNT)}
    return resource("QueryCluster", name, **spec | more)


def over_files(data: Path, **more: Any) -> Manifest:
    """For `querycluster local`: two workers, and a table for each directory."""
    tables = [{"name": path.name, "location": f"{path.as_uri()}/"} for path in sorted(data.iterdir())]
    storage = [{"name": "here", "url": data.as_uri()}]
    return resource("QueryCluster", "bench", workers={"replicas": 2}, storage=storage, tables=tables, **more)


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
