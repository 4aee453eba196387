"""What docs/migrating.md says."""

import re
from datetime import datetime

import pyarrow as pa
import yaml
from pyarrow import parquet

from harness.system import ROOT

PAGE = (ROOT / "docs/migrating.md").read_text()


def test_its_job_gives_what_it_says(client):
    [manifest] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    spec, [expected] = yaml.safe_load(manifest)["spec"], re.findall(r"# (\d+)", manifest)
    job = client.with_headers({"x-qc-extensions": ",".join(spec["session"]["extensions"])})
    assert job.value(spec["sql"]) == int(expected) != client.value(spec["sql"])


def test_its_settings_exist(client):
    keys = re.findall(r"`(datafusion\.[\w.]+)`", PAGE)
    assert len(keys) > 2
    assert None not in client.rows(f"SELECT {', '.join(f'setting({key!r})' for key in keys)}")[0]


def test_its_fields_exist():
    rows = re.findall(r"^\| .* \| (.*) \|$", PAGE.partition("## From the Trino chart")[2], re.MULTILINE)
    fields = set(re.findall(r"`([a-z][\w.*]+)`", " ".join(row for row in rows[1:] if "chart" not in row)))
    assert len(fields) > 10
    crd = yaml.safe_load((ROOT / "crds/queryclusters.yaml").read_text())
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    # A rowFilter belongs to a table.
    for field in fields - {"rowFilter"}:
        schema = spec
        for name in field.split("."):
            schema = schema["additionalProperties"] if name == "*" else schema["properties"].get(name)
            assert schema, field


def test_sparks_timestamps_move_to_the_sessions_zone_as_it_says(client, folder):
    noon = pa.table({"ts": [datetime(2024, 1, 1, 12)]})
    parquet.write_table(noon, folder / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    [instant] = re.findall(r"`(ts AT TIME ZONE .*?)`", PAGE)
    tokyo = "SET datafusion.execution.time_zone = 'Asia/Tokyo';"
    assert client.rows(f"{tokyo} SELECT hour(ts), hour({instant}) FROM '{folder}/a.parquet'") == [(12, 21)]
