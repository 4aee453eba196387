"""What a query shows of itself while it runs, and afterwards."""

import json
import os
import re
import signal

import pexpect
import pyarrow as pa
import pytest
from playwright.sync_api import expect
from pyarrow import parquet

from harness import browser, local
from harness.sql import Client
from harness.system import PROGRAMS, children, free_port, http_get, until

ROWS = 1_000_000
# Far more than fits between a scan and a client that does not read.
WIDE = "SELECT n, repeat(CAST(n AS TEXT), 100) AS {} FROM numbers"
ENDLESS = "SELECT max((value + n) % 7) AS {} FROM few, generate_series(1, 1000000000000)"
HTTP = f"127.0.0.1:{free_port()}"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("progress")
    parquet.write_table(pa.table({"n": range(ROWS)}), root / "numbers.parquet", row_group_size=50_000)
    parquet.write_table(pa.table({"n": [1, 2]}), root / "few.parquet")
    flags = ["--port=0", f"--token={local.TOKEN}", f"--http-port={HTTP.split(':')[1]}", "--workers=1"]
    with local.process("local", *flags, f"--data={root}") as (process, url):
        yield process, Client(url, local.TOKEN)


@pytest.fixture(params=["off", "always"])
def placed(server, request):
    return server[1].with_settings({"qc.distribution": request.param}), f"{request.node.originalname}_{request.param}"


def listed(client, alias):
    sql = f"SELECT * FROM system.queries WHERE strpos(sql, ' AS ' || '{alias} ') > 0"
    [row] = client.with_settings({"qc.distribution": "off"}).table(sql).to_pylist()
    return row


def details(client, alias):
    return json.loads(http_get(HTTP, f"/api/v1/queries/{listed(client, alias)['query_id']}", local.TOKEN)[1])


def tasks(client, alias):
    return [task for stage in details(client, alias)["stages"] for task in stage["tasks"]]


def test_a_query_that_waits_for_its_reader_shows_how_far_it_is(placed):
    client, alias = placed
    with client.stream(WIDE.format(alias)):
        until("some progress", lambda: any(task["work"]["rows"] for task in tasks(client, alias)))
        row = until("a scan", lambda: (row := listed(client, alias))["scan_percent"] and row)
        assert row["state"] == "running" and row["scan_percent"] < 100 and row["ended_tasks"] < row["tasks"]


def test_a_sort_shows_its_memory_until_it_ends(placed):
    client, alias = placed
    with client.stream(f"{WIDE.format(alias)} WHERE n < 300000 ORDER BY n DESC"):
        until("its memory", lambda: listed(client, alias)["memory_bytes"] > 1 << 20)
    until("its tasks to end", lambda: not any(task["is_running"] for task in tasks(client, alias)))
    until("its memory to be free", lambda: listed(client, alias)["memory_bytes"] == 0)
    assert max(task["work"]["peak_memory_bytes"] for task in tasks(client, alias)) > 1 << 20


def test_the_figures_of_an_ended_query_add_up(placed):
    client, alias = placed
    assert len(client.rows(f"SELECT n % 10 AS {alias} FROM numbers WHERE n % 2 = 0 GROUP BY 1")) == 5

    def made(name):
        nodes = [node for stage in details(client, alias)["stages"] for node in stage["nodes"]]
        return [node["figures"]["rows"] for node in nodes if node["name"] == name]

    until("the last figures", lambda: all(task["work"] and not task["is_running"] for task in tasks(client, alias)))
    until("each operator's rows", lambda: (made("Scan"), made("Filter")) == ([ROWS], [ROWS // 2]))
    assert listed(client, alias)["scan_percent"] == 100
    for task in tasks(client, alias):
        assert 0 < task["work"]["compute_ms"] <= task["elapsed_ms"] * os.cpu_count()
        assert 0 <= task["waiting_ms"] < task["elapsed_ms"]
    assert "task_cpu" not in str(client.rows("EXPLAIN ANALYZE SELECT sum(n) FROM few"))


def test_a_paused_worker_leaves_its_trace_and_a_stage_opens_to_its_operators(chromium, server):
    process, client = server[0], server[1].distributed()
    [worker] = children(process)
    with browser.console(chromium, HTTP, "admin", local.TOKEN) as page, client.stream(ENDLESS.format("paused")):
        page.get_by_role("link", name="AS paused").click()
        expect(page.locator("svg .stage").first).to_contain_text("100% scanned")
        page.locator("svg .stage").first.click()
        operators = page.get_by_role("table", name="Operators of stage 1")
        time = page.locator("dd").nth(3)
        expect(time).not_to_have_text(time.inner_text())
        expect(operators.get_by_role("row", name=re.compile("^Scan 2 "))).to_be_visible()
        os.kill(worker, signal.SIGSTOP)
        try:
            # The second is for when the worker has been given up on by now.
            expect(page.locator("main")).to_contain_text(re.compile("is waiting for worker-0|No answer fromworker-0"))
        finally:
            os.kill(worker, signal.SIGCONT)
        expect(page.locator("dl")).to_contain_text("No answer fromworker-0 for")
        expect(page.locator(".timeline .stalled").first).to_be_attached()
        assert max(task["waiting_ms"] for task in tasks(client, "paused")) > 1000


def test_qc_draws_a_bar_of_the_scan(server):
    arguments = ["sql", f"--url={server[1].url}", f"--token={local.TOKEN}", "-c", ENDLESS.format("drawn")]
    environment = os.environ | {"TERM": "xterm"}
    with pexpect.spawn(str(PROGRAMS / "qc"), arguments, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.expect_exact("█ 100% scanned")
