"""The console's editor, and what can be done with a result."""

import csv
import re
from http.client import HTTPConnection, IncompleteRead

import pytest
from playwright.sync_api import expect
from pyarrow import parquet

from harness import browser, local
from harness.local import resource, secret, user
from harness.system import free_port

PORT = free_port()
AS_ADMIN = {"authorization": f"Bearer {local.TOKEN}"}
IN_ORDER = "SET datafusion.execution.target_partitions = 1;"
FAILS_LATE = "SELECT 1 / (200000 - value) AS late FROM range(300000)"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    (root / "pets.csv").write_text("species,Legs Count\ncat,4\nhen,2\n")
    spec = {
        "storage": [{"name": "here", "url": root.as_uri(), "writable": True}],
        "tables": [{"name": "pets", "location": f"{root.as_uri()}/pets.csv"}],
        "catalogs": [{"name": "wh", "type": "directory", "location": f"{root.as_uri()}/wh", "writable": True}],
        "profiles": {
            "first": {"session": {"headers": {"x-as": "first"}}},
            "lake": {"session": {"headers": {"x-as": "lake"}}, "access": {"tables": ["wh.*"]}},
            "others": {},
        },
        "users": [user("analyst", "first", "lake")],
    }
    manifests = secret("tokens", {"analyst": "own-token"}), resource("QueryCluster", "c", **spec)
    with local.serve(*manifests, arguments=(f"--http-port={PORT}",)) as admin:
        admin.rows("CREATE SCHEMA wh.zoo; CREATE TABLE wh.zoo.zebras AS SELECT 3 AS stripes")
        yield admin


@pytest.fixture
def page(chromium, admin):
    with browser.console(chromium, f"127.0.0.1:{PORT}", "admin", local.TOKEN) as page:
        page.get_by_role("link", name="SQL", exact=True).click()
        expect(page.locator("aside")).to_contain_text("zebras")
        yield page


def run(page, sql):
    page.get_by_role("textbox").fill(sql)
    page.keyboard.press("Control+Enter")


def download(page, kind):
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download {kind}").click()
    return started.value.path()


def test_keywords_and_text_have_colours_of_their_own(page):
    page.get_by_role("textbox").fill("SELECT 'text'")
    expect(page.get_by_role("textbox").get_by_text("SELECT")).to_have_css("color", "rgb(10, 96, 194)")
    expect(page.get_by_role("textbox").get_by_text("'text'")).to_have_css("color", "rgb(26, 127, 55)")


@pytest.mark.parametrize(
    ("before", "typed", "chosen", "completed"),
    [
        ("FROM ", "pe", "pets", "pets"),
        ("FROM wh.zoo.", "ze", "zebras", "zebras"),
        ("FROM pets WHERE ", "Leg", "Legs Count", '"Legs Count"'),
        ("FROM wh.zoo.zebras z WHERE z.", "st", "stripes", "stripes"),
    ],
)
def test_names_are_completed_from_the_catalogs(page, before, typed, chosen, completed):
    page.get_by_role("textbox").fill(f"SELECT * {before}")
    page.keyboard.type(typed)
    page.get_by_role("listbox").get_by_role("option", name=chosen).click()
    expect(page.get_by_role("textbox")).to_have_text(f"SELECT * {before}{completed}")


@pytest.mark.parametrize(
    ("sql", "marked"),
    [
        ("SELECT 1;\nSELECT '🐈', nope FROM pets", "nope"),
        ("SELECT 1,\n  2 345", "345"),
        ("FROM wh.zoo.nope", "wh.zoo.nope"),
        ("SELECT 1 +", "+"),
    ],
)
def test_an_error_is_marked_where_it_is_until_the_next_run(page, sql, marked):
    run(page, sql)
    expect(page.locator(".cm-lintRange-error")).to_have_text(marked)
    run(page, "SELECT 1")
    expect(page.locator(".cm-lintRange-error")).to_have_count(0)


def test_a_selection_runs_alone(page):
    page.get_by_role("textbox").fill("SELECT 1 / 0;\nSELECT nope")
    page.keyboard.press("Shift+Home")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".cm-lintRange-error")).to_have_text("nope")


def test_a_user_chooses_among_their_own_profiles(chromium, admin):
    with browser.console(chromium, f"127.0.0.1:{PORT}", "analyst", "own-token") as page:
        page.get_by_role("link", name="SQL", exact=True).click()
        expect(page.get_by_label("Profile").locator("option")).to_have_text(["first", "lake"])
        expect(page.locator("aside")).to_contain_text("pets")
        page.get_by_label("Profile").select_option("lake")
        page.reload()
        expect(page.locator("aside")).to_contain_text("zebras")
        run(page, "SELECT request_header('x-as') AS v")
        expect(page.get_by_role("table", name="Result")).to_have_text("vlake")
        assert download(page, "CSV").read_text("utf-8-sig") == '"v"\n"lake"\n'


def test_a_long_cell_opens_whole_or_says_that_it_does_not(page):
    run(page, "SELECT repeat('é', 3000) || '<b>end' AS a, repeat('x', 17000000) AS b")
    whole, cut = (page.get_by_role("button", name="Show the whole value").nth(at) for at in (0, 1))
    whole.click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("é" * 3000 + "<b>end")
    page.keyboard.press("Escape")
    cut.click()
    expect(page.get_by_role("dialog")).to_contain_text("only its start")


def test_a_chart_leaves_a_gap_for_null(page):
    run(page, "SELECT * FROM (VALUES ('<b>', 4), ('b', NULL), ('c', -2)) AS t(k, v)")
    page.get_by_role("button", name="Chart").click()
    expect(page.locator("#chart rect title")).to_have_text(["<b>: 4", "c: -2"])
    tall, short = (float(bar.get_attribute("height")) for bar in page.locator("#chart rect").all())
    assert tall == pytest.approx(2 * short)
    page.get_by_label("Kind of chart").select_option("line")
    expect(page.locator("#chart circle")).to_have_count(2)


def test_all_rows_are_copied_and_downloaded(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    run(page, "SELECT value AS n FROM range(20000) ORDER BY 1")
    expect(page.get_by_role("status")).to_contain_text("The first 1,000 rows")
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#saving")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").split() == ['"n"', *map(str, range(20000))]
    assert download(page, "CSV").read_text("utf-8-sig").split() == ['"n"', *map(str, range(20000))]
    assert parquet.read_table(download(page, "Parquet"))["n"].to_pylist() == list(range(20000))


def test_text_stays_text_for_a_spreadsheet(page):
    texts = ["=1+1", " @cmd", "+1", "-x", 'a,"b"\nc', "é", ""]
    values = ", ".join(f"('{text}', -1)" for text in texts).replace("\n", "' || chr(10) || '")
    run(page, f'SELECT a AS "=a", b, NULL AS c FROM (VALUES {values}) AS t(a, b)')
    file = download(page, "CSV")
    assert file.read_bytes().startswith(b"\xef\xbb\xbf") and file.read_bytes().endswith(b'"",-1,\r\n')
    with file.open(encoding="utf-8-sig", newline="") as lines:
        header, *rows = csv.reader(lines)
    assert header == ["'=a", "b", "c"] and rows == [["'" * (at < 4) + text, "-1", ""] for at, text in enumerate(texts)]
    assert parquet.read_table(download(page, "Parquet"))["=a"].to_pylist() == texts


def test_a_result_that_a_proxy_ends_cleanly_after_a_failure_is_not_saved(page):
    def as_http_1_0(route):
        headers = {name: value for name, value in route.request.headers.items() if name.startswith(("x-", "content-t"))}
        connection = HTTPConnection("127.0.0.1", PORT)
        connection.request("POST", "/api/v1/export", route.request.post_data, headers | AS_ADMIN)
        with pytest.raises(IncompleteRead) as broken:
            connection.getresponse().read()
        route.fulfill(body=broken.value.partial)

    page.route("**/export", as_http_1_0)
    run(page, f"{IN_ORDER} {FAILS_LATE}")
    page.get_by_role("button", name="Download CSV").click()
    expect(page.locator("#saving")).to_contain_text(re.compile("Nothing was saved: .*Divide by zero"))


def test_saving_repeats_no_write_and_keeps_no_part_of_a_result(page, admin):
    admin.rows("CREATE TABLE wh.zoo.log (n INT)")
    downloads = []
    page.on("download", lambda started: downloads.append(started))
    for sql, kind, refusal in [
        ("INSERT INTO wh.zoo.log VALUES (1); SELECT 1", "CSV", "run the script's writes again"),
        (FAILS_LATE, "CSV", "Divide by zero"),
        ("SELECT INTERVAL '1 month' AS span", "Parquet", "Parquet cannot hold"),
    ]:
        run(page, f"{IN_ORDER} {sql}")
        page.get_by_role("button", name=f"Download {kind}").click()
        expect(page.locator("#saving")).to_contain_text(refusal)
    assert admin.value("SELECT count(*) FROM wh.zoo.log") == 1 and not downloads
