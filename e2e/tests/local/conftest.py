import pyarrow as pa
import pytest
from pyarrow import parquet

from harness import browser, local, tpch
from harness.local import resource

PLATFORM = {
    "extensions": ["guardrails", "json"],
    "settings": {"guardrails.max_scan_bytes": "500Gi", "datafusion.execution.batch_size": 4096},
    "headers": {"X-Region": "eu-1", "x-priority": "normal"},
    "forwardHeaders": ["x-request-id", "X-Priority", "x-region", "x-tenant"],
    "locked": {"settings": ["guardrails.max_scan_*"], "headers": ["x-region"]},
}


@pytest.fixture(scope="session")
def writable(tmp_path_factory):
    """A directory that SQL may write to."""
    directory = tmp_path_factory.mktemp("files")
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("s", pa.string())])
    parquet.write_table(pa.table({"id": [1, 2, 3], "s": ["a", "b", None]}, schema), directory / "t.parquet")
    return directory


@pytest.fixture
def folder(writable, request):
    directory = writable / f"{request.node.originalname}-{len(list(writable.iterdir()))}"
    directory.mkdir()
    return directory


@pytest.fixture(scope="session")
def cluster_spec(writable, tpch_data):
    return {
        "workers": {"replicas": 2},
        "storage": [
            {"name": "tpch", "url": tpch_data.as_uri()},
            {"name": "files", "url": writable.as_uri(), "writable": True},
        ],
        "tables": [*tpch.tables(tpch_data.as_uri()), {"name": "t", "location": f"{writable.as_uri()}/t.parquet"}],
        "views": [
            {"name": "reports.ids", "sql": "SELECT id FROM named"},
            {"name": "named", "sql": "SELECT * FROM t WHERE s IS NOT NULL;"},
        ],
        "session": {"settings": {"datafusion.execution.time_zone": "Europe/Paris"}},
        "profiles": {
            "acme": {"session": {"headers": {"x-tenant": "acme"}, "settings": {"guardrails.max_result_rows": 10}}},
            "strict": {"session": {"locked": {"extensions": ["guardrails", "spark"]}}},
        },
    }


@pytest.fixture(scope="session")
def client(cluster_spec):
    defaults = resource("QueryDefaults", "platform", session=PLATFORM)
    with local.serve(defaults, resource("QueryCluster", "analytics", **cluster_spec)) as client:
        yield client


@pytest.fixture(params=["local", "distributed"])
def anywhere(request, client):
    return client.distributed() if request.param == "distributed" else client


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as chromium:
        yield chromium
