import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import pytest
from adbc_driver_manager import Error
from playwright.sync_api import expect
from pyarrow import ArrowException

from harness import browser, local
from harness.system import http_get, until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=30_000)


@pytest.fixture
def page(chromium, admin, http_address):
    with browser.console(chromium, http_address, "admin", local.TOKEN) as page:
        yield page


@pytest.fixture
def acmes_page(chromium, admin, http_address):
    with browser.console(chromium, http_address, "acme", "acme-token") as page:
        yield page


def run(page, sql):
    page.get_by_role("navigation").get_by_text("SQL").click()
    page.get_by_role("textbox").fill(sql)
    page.keyboard.press("Control+Enter")


def post(address, path, token, body, kind="application/json"):
    connection = HTTPConnection(address)
    connection.request("POST", path, json.dumps(body), {"authorization": f"Bearer {token}", "content-type": kind})
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_a_query_shows_its_stages_with_each_workers_share(page, root):
    table = f"CREATE EXTERNAL TABLE o STORED AS PARQUET LOCATION '{root.as_uri()}/orders/'"
    run(page, f"SET qc.distribution = always; {table}; SELECT tenant, count(*) FROM o GROUP BY 1")
    page.get_by_text("How it ran").click()
    expect(page.locator("svg .stage").first).to_contain_text("CPU")
    stages = page.locator("svg .stage").count()
    assert stages > 1 and page.locator("svg path").count() == stages - 1
    expect(page.locator("svg .slowest")).to_have_count(1)
    expect(page.locator("svg .stage").last).to_contain_text("2 rows")
    expect(page.get_by_role("table", name="Tasks")).to_contain_text("worker-")
    expect(page.get_by_role("table", name="Session")).to_contain_text("job requestsettingqc.distributionalways")


@pytest.mark.parametrize("distribution", ["off", "always"])
@pytest.mark.parametrize("ending", ["succeeded", "failed", "cancelled"])
def test_a_query_has_its_figures_however_it_ends(admin, http_address, root, distribution, ending):
    name = f"{distribution}_{ending}"
    (root / f"{name}.csv").write_text("n\n1\n2\n")
    last, divisor = (9, 9) if ending == "succeeded" else (10**12, "(value - 50000)" if ending == "failed" else 9)
    sql = (
        f"SET qc.distribution = {distribution}; "
        f"CREATE EXTERNAL TABLE {name} STORED AS CSV LOCATION '{root.as_uri()}/{name}.csv'; "
        f"SELECT n / {divisor} FROM {name}, generate_series(1, {last})"
    )
    with suppress(Error, ArrowException), admin.stream(sql) as reader:
        reader.read_next_batch() if ending == "cancelled" else reader.read_all()
    find = f"SELECT query_id FROM system.queries WHERE sql LIKE 'SET%{name}%' AND state = '{ending}'"
    [query_id] = until(f"the query to have {ending}", lambda: admin.column(find))

    def scanned():
        details = json.loads(http_get(http_address, f"/api/v1/queries/{query_id}", local.TOKEN)[1])
        return any(
            task["work"]["scanned_bytes"] for stage in details["stages"] for task in stage["tasks"] if task["work"]
        )

    until("the scan's figures", scanned)


@pytest.mark.parametrize("way", ["statement", "header"])
def test_a_refused_query_shows_the_locks(acme, http_address, way):
    if way == "header":
        acme = acme.with_headers({"x-qc-set-qc.nope": "1"})
    with pytest.raises(Error, match="unknown setting"):
        acme.rows(f"SET qc.nope = 1; SELECT 'by {way}'")
    [query, *_] = json.loads(http_get(http_address, "/api/v1/queries", "acme-token")[1])
    details = json.loads(http_get(http_address, f"/api/v1/queries/{query['id']}", "acme-token")[1])
    assert f"by {way}" in query["sql"]
    assert "x-tenant" in [entry["name"] for entry in details["session"] if entry["locked"]]


def test_the_run_button_keeps_the_keyboards_focus(page):
    run(page, "SELECT 1")
    expect(page.get_by_role("table", name="Result")).to_be_visible()
    page.get_by_role("textbox").fill("SELECT 'again'")
    page.get_by_role("button", name="Run").press("Enter")
    expect(page.get_by_role("table", name="Result")).to_contain_text("again")
    expect(page.get_by_role("button", name="Run")).to_be_focused()


def test_sql_names_values_and_errors_stay_text(page):
    run(page, f"""SELECT '{MARKUP}' AS "{MARKUP}", NULL AS n""")
    expect(page.get_by_role("table", name="Result")).to_have_text(f"{MARKUP}n{MARKUP}NULL")
    run(page, f'SELECT "{MARKUP}"')
    expect(page.locator("main .error")).to_contain_text(MARKUP)
    assert page.locator("img, b").count() == 0
    page.get_by_text("Queries", exact=True).click()
    page.get_by_role("link", name=f'SELECT "{MARKUP}"').first.click()
    expect(page.locator("main .error")).to_contain_text(MARKUP)
    assert page.locator("img, b").count() == 0


def test_a_large_result_shows_its_first_rows_and_stops(page, admin):
    run(page, "SELECT value AS previewed FROM generate_series(1, 1000000000000)")
    expect(page.get_by_role("status")).to_contain_text("The first 1,000 rows")
    assert admin.column("SELECT state FROM system.queries WHERE sql LIKE 'SELECT value AS previewed%'") == ["succeeded"]
    page.get_by_text("How it ran").click()
    expect(page.locator("dl")).to_contain_text("stopped early")
    expect(page.locator("dl")).to_contain_text("the first 1,000")


def test_a_query_is_cancelled_with_the_keyboard_alone(page, acme):
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(acme.rows, "SELECT max(value % 7) FROM generate_series(1, 1000000000000)")
        cancel = page.get_by_role("button", name="Cancel")
        expect(cancel).to_be_visible()
        page.get_by_role("combobox").focus()
        # Past the button for older queries, if there are any, and the query's link.
        for _ in range(2 + page.get_by_role("button", name="Older").is_enabled()):
            page.keyboard.press("Tab")
        # The list is drawn anew each time that the query's time changes.
        time = page.get_by_role("row").nth(1).get_by_role("cell").nth(4)
        expect(time).not_to_have_text(time.inner_text())
        expect(cancel).to_be_focused()
        page.keyboard.press("Enter")
        assert "cancelled by its id" in str(query.exception())


def test_workers_show_their_memory_and_tasks(page):
    page.get_by_text("Workers", exact=True).click()
    expect(page.get_by_role("row")).to_contain_text(["Name", "worker-0", "worker-1"])
    expect(page.get_by_role("row").last).to_contain_text("iB")


def test_it_follows_the_systems_colours(page):
    for scheme, colour in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(15, 19, 24)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def test_a_user_sees_only_their_own_tables_rows_and_queries(acmes_page, globex, http_address):
    page = acmes_page
    assert globex.column("SELECT url AS hidden FROM system.workers") == [None, None]
    run(page, "SET qc.distribution = always; SELECT DISTINCT tenant FROM orders")
    expect(page.get_by_role("table", name="Result")).to_have_text("tenantacme")
    expect(page.locator("aside")).to_contain_text("orders")
    assert "hidden" not in page.locator("aside").text_content()
    page.get_by_text("How it ran").click()
    expect(page.get_by_role("table", name="Session")).to_contain_text("profile acmeheaderx-tenantacmelocked")
    expect(page.locator("svg .stage").first).to_contain_text("no counts")
    expect(page.locator("main")).to_contain_text("would reveal rows that a row filter hides")
    details = json.loads(http_get(http_address, f"/api/v1/{page.url.split('#')[1]}", "acme-token")[1])
    assert details["query"]["progress"] is None
    assert all(not stage["nodes"] and stage["scan_percent"] is None for stage in details["stages"])
    page.get_by_text("Workers", exact=True).click()
    expect(page.get_by_role("table")).to_contain_text("worker-1")
    workers = json.loads(http_get(http_address, "/api/v1/workers", "acme-token")[1])
    assert [worker["address"] for worker in workers] == [None, None]
    page.get_by_text("Queries", exact=True).click()
    expect(page.get_by_role("table")).to_contain_text("DISTINCT tenant")
    assert "globex" not in page.get_by_role("table").locator("td:nth-child(3)").all_inner_texts()


def test_the_calls_keep_to_their_user_and_refuse_another_sites_form(globex, http_address):
    globex.rows("SELECT 'globex alone'")
    query_id = globex.value("SELECT query_id FROM system.queries WHERE sql LIKE 'SELECT _globex alone_'")
    path = f"/api/v1/queries/{query_id}"
    statuses = [http_get(http_address, path, token)[0] for token in [None, "acme-token", "globex-token", local.TOKEN]]
    assert statuses == [401, 404, 200, 200]
    assert post(http_address, "/api/v1/sql", "acme-token", {"sql": "FROM hr.hidden_salaries"})[0] == 400
    assert post(http_address, "/api/v1/sql", "acme-token", {"sql": "SELECT 1"}, "text/plain")[0] == 415
    assert post(http_address, "/api/v1/cancel", "acme-token", {"id": query_id})[0] == 404
