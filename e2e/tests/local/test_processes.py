import os
import signal
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from harness import local
from harness.sql import Client
from harness.system import children, free_port, until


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


def test_only_the_probes_answer_without_a_token():
    port = free_port()
    http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with local.process("local", "--port=0", f"--http-port={port}", "--token=t"):
        assert [http.open(f"http://127.0.0.1:{port}/{path}").status for path in ["healthz", "readyz"]] == [200, 200]
        with pytest.raises(urllib.error.HTTPError, match="401"):
            http.open(f"http://127.0.0.1:{port}/api/v1/report")
