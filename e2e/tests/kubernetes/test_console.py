"""The console as a company serves it, and what pods tell each other of running and past queries."""

import pytest
from playwright.sync_api import expect

from harness import browser, certificates, gate, ingress, s3
from harness.local import resource, secret
from harness.sql import Client
from harness.system import until

expect.set_options(timeout=60_000)
KEYS = certificates.issue()
ENDLESS = "SELECT max((value + n_nationkey) % 7) FROM nation, generate_series(1, 1000000000000)"


@pytest.fixture(scope="module")
def token(shared, lake):
    spec = {
        "coordinator": {"replicas": 2},
        "workers": {"replicas": 1},
        "tls": {"secretName": "tls"},
        "storage": [lake.storage("lake", writable=True)],
        "tables": [{"name": "nation", "location": "s3://lake/nation/"}],
        "history": {"location": f"s3://lake/_history/{shared.namespace}/"},
    }
    shared.apply(s3.keys_secret(), secret("tls", KEYS), resource("QueryCluster", "c", **spec))
    token = shared.ready("c").token
    shared.settled("c")
    return token


def coordinators(k):
    def ready():
        pods = k.items("pods", "app.kubernetes.io/component=coordinator")
        assert [pod["status"]["containerStatuses"][0]["ready"] for pod in pods] == [True, True]
        return [pod["metadata"]["name"] for pod in pods]

    return until("two coordinators", ready)


def client_of(k, pod, token):
    return Client(f"grpc+tls://{k.forward(f'pod/{pod}')}", token, authority=KEYS["ca.crt"])


def test_two_coordinators_serve_one_console_under_tls_and_a_prefix(shared, token):
    pods = coordinators(shared)
    clients = [client_of(shared, pod, token) for pod in pods]
    for client in clients:
        client.rows("SELECT 'is known'")
    for client in clients:
        until("each to know the other", lambda client=client: len(gate.states(client, "SELECT ''is known")) == 2)
    with (
        ingress.serve([shared.forward(f"pod/{pod}", 8080) for pod in pods], KEYS["ca.crt"]) as url,
        browser.chromium() as chromium,
        browser.console(chromium, url, "admin", token) as page,
    ):
        for client, pod in zip(clients, pods, strict=True):
            with client.stream(gate.ENDLESS):
                page.get_by_role("row", name="running").get_by_role("link").click()
                expect(page.locator("dl")).to_contain_text(pod)
                page.get_by_role("button", name="Cancel").click()
                expect(page.locator("dl")).to_contain_text("cancelled")
            page.get_by_role("navigation").get_by_text("Queries").click()
            expect(page.get_by_role("row", name="cancelled").first).to_be_visible()
        page.get_by_role("navigation").get_by_text("SQL").click()
        page.get_by_role("textbox").fill("SELECT count(*) AS n FROM nation")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("table", name="Result")).to_have_text("n25")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert download.value.path().read_text("utf-8-sig") == '"n"\n25\n'


def test_a_running_job_shows_its_progress_until_it_ends(shared, token):
    shared.apply(resource("QueryJob", "long", cluster="c", sql=f"SET qc.distribution = always; {ENDLESS}"))
    until("its scan to show", lambda: shared.get("qjob/long")["status"]["progress"]["scanPercent"] == 100)
    progress = shared.get("qjob/long")["status"]["progress"]
    assert progress["tasks"] > progress["endedTasks"]
    shared.patch("qjob/long", spec={"cancel": True})
    shared.condition("qjob/long", "Failed", reason="Cancelled")
    assert "progress" not in shared.get("qjob/long")["status"]


def test_a_query_is_known_after_its_coordinator_has_gone(shared, token):
    first, second = coordinators(shared)
    client_of(shared, first, token).rows("SELECT 'outlives'")
    shared.kubectl("delete", "pod", first)
    survivor = client_of(shared, second, token)
    ran_on = "SELECT coordinator FROM system.queries WHERE sql LIKE 'SELECT _outlives_'"
    until("it to be read from storage", lambda: survivor.column(ran_on) == [first])
