import json
import re

import pytest
from adbc_driver_manager import Error

from harness import local, tpch, workers
from harness.local import resource
from harness.system import free_port, http_get, until

SHUFFLED = "SELECT count(*) FROM (SELECT DISTINCT l_orderkey FROM lineitem) -- a marker"


def serve(data, *arguments):
    spec = {"storage": [{"name": "tpch", "url": data.as_uri()}], "tables": tpch.tables(data.as_uri())}
    return local.serve(resource("QueryCluster", "watched", **spec), arguments=arguments)


def test_metrics_count_queries_and_bytes_and_hold_no_sql(tpch_data, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with serve(tpch_data, f"--http-port={address.split(':')[1]}") as client, workers.start(tmp_path / "a") as worker:
        workers.on(client, [worker]).rows(SHUFFLED)
        with pytest.raises(Error, match="nope"):
            client.rows("SELECT nope")
        text = http_get(address, "/metrics")[1]
        samples = dict(re.findall(r"^querycluster_(\S+) (\S+)$", text, re.M))
        assert [samples[f'queries_total{{outcome="{how}"}}'] for how in ["succeeded", "failed", "cancelled"]] == [
            *"110"
        ]
        assert (samples["query_duration_seconds_count"], samples["queue_wait_seconds_count"]) == ("2", "1")
        assert "marker" not in text and "admin" not in text
        assert worker.gauge("scanned_bytes_total") > 10_000 and worker.gauge("shuffled_bytes_total") > 0
        assert worker.gauge("memory_allocated_bytes") > 0 and worker.gauge("spill_bytes") == 0


def test_a_querys_ids_are_in_the_json_log_of_each_process(tpch_data, monkeypatch, capfd):
    monkeypatch.setenv("QC_LOG_FORMAT", "json")
    monkeypatch.delenv("RUST_LOG", raising=False)
    request_id, lines = 'trace "7"', []

    def logged():
        lines.extend(map(json.loads, capfd.readouterr().err.splitlines()))
        ours = [line for line in lines if line.get("request_id") == request_id]
        return ours if any(line["message"] == "query ended" for line in ours) else None

    with serve(tpch_data, "--workers=2") as client:
        client.distributed().with_headers({"x-request-id": request_id}).rows(SHUFFLED)
        ours = until("the query's end to be logged", logged)
        query_id = client.value("SELECT query_id FROM system.queries WHERE sql LIKE 'SELECT count%'")
    assert {line["query_id"] for line in ours} == {query_id}
    assert [line["message"] for line in ours].count("task started") == 4
