import os
import signal
from pathlib import Path

import pytest

from harness import local
from harness.local import resource
from harness.sql import Client
from harness.system import children, until
from harness.traffic import long_query, traffic


def is_running(pid):
    return Path(f"/proc/{pid}").exists() and "zombie" not in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_local(how):
    with local.process("local", "--port=0", "--workers=2") as (process, url):
        assert Client(url, "none is asked for").distributed().value("SELECT node_name()").startswith("worker-")
        workers = children(process)
        assert len(workers) == 2
        process.send_signal(how)
        assert process.wait(30) == (-how if how == signal.SIGKILL else 0)
        until("the workers to end", lambda: not any(map(is_running, workers)))


def test_a_query_that_is_running_at_sigterm_ends_first():
    with local.process("local", "--port=0", "--workers=1") as (process, url):
        with Client(url, "").distributed().stream("SELECT value FROM generate_series(1, 5000000)") as rows:
            process.terminate()
            assert rows.read_all().num_rows == 5_000_000
        assert process.wait(30) == 0


def test_a_worker_that_dies_is_replaced():
    with local.process("local", "--port=0", "--workers=1") as (process, url):
        os.kill(children(process)[0], signal.SIGKILL)
        until("the new worker", lambda: Client(url, "").distributed().value("SELECT node_name()") == "worker-0")


def test_workers_that_are_told_to_stop_fail_no_query_and_leave_when_they_are_done(tmp_path, cluster_spec):
    manifest = local.write(tmp_path / "c.yaml", resource("QueryCluster", "c", **cluster_spec | {"profiles": {}}))
    with local.process("local", "--port=0", manifest) as (process, url):
        client = Client(url, "").distributed()
        with traffic(client) as seen:
            for _ in range(3):
                until("both workers", lambda: client.value("SELECT count(*) FROM system.workers") == 2)
                first, second = children(process)
                with long_query(client):
                    os.kill(first, signal.SIGTERM)
                    seen.goes_on()
                    assert is_running(first)
                os.kill(second, signal.SIGTERM)
                until("both to leave", lambda pair=(first, second): not any(map(is_running, pair)), timeout=20)
