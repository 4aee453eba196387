"""The console while queries start and end, processes hang, and its user points, selects and types."""

import os
import re
import signal
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect

from harness import browser, gate, local
from harness.local import resource, secret, user
from harness.sql import Client
from harness.system import children, free_port, until

ENDLESS = "SELECT max(value % 7) AS {} FROM generate_series(1, 1000000000000)"

expect.set_options(timeout=30_000)


@dataclass(frozen=True)
class Cluster:
    admin: Client
    http: str
    coordinator: int
    worker: int


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    root, port = tmp_path_factory.mktemp("console"), free_port()
    (root / "pets.csv").write_text("name\ncat\n")
    locks = {"settings": ["qc.order_joins", "qc.max_join_bytes"]}
    manifests = [
        secret("tokens", {"other": "other-token"}),
        resource("QueryDefaults", "platform", session={"settings": {"qc.order_joins": "false", "qc.retries": "2"}}),
        resource(
            "QueryCluster",
            "used",
            workers={"replicas": 1},
            storage=[{"name": "here", "url": root.as_uri()}],
            tables=[{"name": "pets", "location": f"{root.as_uri()}/pets.csv"}],
            users=[user("other")],
            limits={"maxConcurrentQueries": 2},
            session={"locked": locks},
        ),
    ]
    flags = ["--port=0", f"--token={local.TOKEN}", f"--http-port={port}"]
    with local.process("local", *flags, local.write(root / "cluster.yaml", *manifests)) as (process, url):
        yield Cluster(Client(url, local.TOKEN), f"127.0.0.1:{port}", process.pid, *children(process))


@pytest.fixture
def page(chromium, cluster):
    with browser.console(chromium, cluster.http, "admin", local.TOKEN) as page:
        yield page


@contextmanager
def running(cluster, client, alias):
    with client.stream(ENDLESS.format(alias)):
        until("it to run", lambda: states(cluster, alias) == ["running"])
        yield
    until("it to end", lambda: states(cluster, alias) == ["cancelled"])


@contextmanager
def frozen(process):
    os.kill(process, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process, signal.SIGCONT)


def states(cluster, alias):
    return gate.states(cluster.admin, ENDLESS.format(alias))


def visit(page, name):
    page.get_by_role("navigation").get_by_text(name).click()
    expect(page).to_have_title(f"{name} · QueryCluster")


def run(page, sql):
    visit(page, "SQL")
    page.get_by_role("textbox").fill(sql)
    page.keyboard.press("Control+Enter")


def wait_for_redraw(row):
    time = row.get_by_role("cell").nth(4)
    expect(time).not_to_have_text(time.inner_text())


def test_a_new_query_does_not_slide_under_the_pointer(page, cluster):
    with running(cluster, cluster.admin, "pointed_at"):
        page.get_by_role("row", name="pointed_at").get_by_role("button").hover()
        with running(cluster, cluster.admin.with_token("other-token"), "newcomer"):
            expect(page.locator(".controls")).to_contain_text("The list has changed")
            page.mouse.down()
            wait_for_redraw(page.get_by_role("row", name="pointed_at"))
            page.mouse.up()
            until("the click to cancel it", lambda: states(cluster, "pointed_at") == ["cancelled"])
            assert states(cluster, "newcomer") == ["running"]
            page.mouse.move(0, 0)
            expect(page.get_by_role("row").nth(1)).to_contain_text("newcomer")


def test_a_selection_and_scrolling_hold_while_a_query_runs(page, cluster):
    with cluster.admin.stream(ENDLESS.format("selected") + "\n-- and on" * 100):
        page.get_by_role("link", name="AS selected").click()
        text, time = page.locator("pre"), page.locator("dd").nth(3)
        text.select_text()
        text.evaluate("text => text.scrollTop = 100")
        expect(time).not_to_have_text(time.inner_text())
        assert text.evaluate("text => text.scrollTop") == 100
        assert "AS selected" in page.evaluate("getSelection().toString()")
        assert re.fullmatch(r"Query [-\w]{36} · QueryCluster", page.title())
    until("it to end", lambda: states(cluster, "selected") == ["cancelled"])


@pytest.mark.parametrize(
    ("sql", "listed"),
    [
        ("SELECT 'ran';\n-- SELECT 'did not';", "SELECT 'ran'"),
        ("SELECT 1;\n/* why; */ SELECT 'a;\nb' AS last; /* SELECT 2; */", "… SELECT 'a; b' AS last"),
    ],
)
def test_the_list_shows_the_statement_that_ran(page, cluster, sql, listed):
    cluster.admin.rows(sql)
    expect(page.get_by_role("link", name=listed, exact=True)).to_be_visible()


def test_the_list_is_filtered_and_paged(page, cluster):
    for number in range(52):
        cluster.admin.rows(f"SELECT {number} AS paged")
    cluster.admin.refusal("SELECT paged")
    page.get_by_label("Filter").fill("PAGED")
    page.get_by_role("button", name="Older").click()
    expect(page.locator("tbody a")).to_have_text([f"SELECT {number} AS paged" for number in (2, 1, 0)])
    expect(page.get_by_role("button", name="Older")).to_be_disabled()
    page.get_by_label("State").select_option("failed")
    expect(page.locator("tbody a")).to_have_text(["SELECT paged"])


def test_selecting_from_a_table_adds_a_statement_that_can_be_undone(page):
    visit(page, "SQL")
    editor, added = page.get_by_role("textbox"), 'SELECT * FROM "pets" LIMIT 100;'
    editor.fill("SELECT 1 -- mine")
    entry = page.locator("details", has_text="pets")
    entry.locator("summary").click()
    for _ in range(2):
        entry.get_by_role("button").click()
    expect(page.locator(".cm-line")).to_have_text(["SELECT 1 -- mine", ";", added, added])
    page.keyboard.press("Control+z")
    expect(page.locator(".cm-line")).to_have_text(["SELECT 1 -- mine", ";", added])


def test_the_text_outlasts_a_reload_and_a_past_query_opens_beside_it(page, cluster):
    cluster.admin.rows("SELECT 'from before'")
    visit(page, "SQL")
    expect(page.locator("#user")).to_have_text("admin")
    page.get_by_role("textbox").fill("SELECT 'unsaved'")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_text("SELECT 'unsaved'")
    visit(page, "Queries")
    page.get_by_role("link", name="from before").click()
    page.get_by_role("button", name="Open in the editor").click()
    expect(page.locator(".cm-line")).to_have_text(["SELECT 'unsaved';", "SELECT 'from before'"])


def test_a_queued_query_is_not_called_running(page, cluster):
    with running(cluster, cluster.admin, "one_slot"), running(cluster, cluster.admin, "other_slot"):
        run(page, "SELECT 'at last' FROM pets")
        expect(page.get_by_role("status")).to_contain_text("Waiting for its turn")
    expect(page.get_by_role("table", name="Result")).to_contain_text("at last")


def test_a_coordinator_that_hangs_is_named_and_old_figures_are_marked(page, cluster):
    visit(page, "Workers")
    expect(page.get_by_role("table")).to_be_visible()
    with frozen(cluster.coordinator):
        expect(page.locator("#problem")).to_contain_text("The coordinator does not answer. This page is as of")
    expect(page.locator("#problem")).to_be_empty()


def test_a_worker_that_hangs_stays_in_the_list(page, cluster):
    visit(page, "Workers")
    members = "SET qc.distribution = off; SELECT count(*) FROM system.workers"
    with frozen(cluster.worker):
        until("it to leave the members", lambda: cluster.admin.value(members) == 0)
        page.reload()
        expect(page.get_by_role("row", name="worker-0")).to_contain_text("does not answer")
    expect(page.get_by_role("row", name="worker-0")).to_contain_text("iB")


def test_a_page_recovers_when_the_network_returns(page):
    expect(page.locator("#user")).to_have_text("admin")
    page.context.set_offline(True)
    visit(page, "SQL")
    expect(page.locator("#problem")).to_have_text("The coordinator cannot be reached.")
    page.context.set_offline(False)
    expect(page.locator("aside")).to_contain_text("pets")
    expect(page.locator("#problem")).to_be_empty()


def test_the_session_says_who_set_and_who_locked_as_the_statement_ran(page):
    run(page, "SET qc.retries = 7; SELECT 1; RESET ALL")
    page.get_by_text("How it ran").click()
    for name, cells in {
        "qc.order_joins": ["platform", "false", "locked by cluster used", ""],
        "qc.max_join_bytes": ["cluster used", "not set", "locked by cluster used", ""],
        "qc.retries": ["job request", "7", "", "2, from platform"],
    }.items():
        row = page.get_by_role("row", name=name)
        expect(row.get_by_role("cell")).to_have_text([cells[0], "setting", name, *cells[1:]])


def test_stages_and_errors_are_in_plain_words(page):
    run(page, "SET qc.distribution = always; FROM pets; FROM pets")
    page.get_by_text("How it ran").click()
    expect(page.locator("svg .name")).to_have_text(["Stage 1.1", "Stage 2.1"])
    expect(page.locator("dl")).to_contain_text("distributed: 1 stage on 1 worker")
    run(page, "SELEC 1")
    expect(page.locator("main .error")).to_have_text(re.compile(r"^SQL error: Expected: an SQL statement"))
