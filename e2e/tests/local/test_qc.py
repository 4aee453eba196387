import itertools
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import grpc
import pexpect
import pytest
from pyarrow import flight

from harness import local
from harness.sql import Client
from harness.system import PROGRAMS, free_port, until

ENDLESS = "SELECT max(value % 7) AS {} FROM generate_series(1, 1000000000000)"
PROMPT = "qc> "


def command(client, name, *arguments):
    return [str(PROGRAMS / "qc"), name, "--url", client.url, "--token", client.token, *map(str, arguments)]


def qc(client, *arguments, name="sql", stdin=""):
    return subprocess.run(command(client, name, *arguments), input=stdin, capture_output=True, text=True)


def wait_for_state(client, alias, state):
    sql = f"SELECT query_id FROM system.queries WHERE state = '{state}' AND sql LIKE 'SELECT max%{alias}%'"
    return until(f"the query to be {state}", lambda: client.column(sql))[0]


@contextmanager
def shell(client, home, **variables):
    program, *arguments = command(client, "sql")
    environment = os.environ | {"HOME": str(home), "TERM": "xterm", "QC_PAGER": "sed s/^/paged:/"} | variables
    with pexpect.spawn(program, arguments, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.expect_exact(PROMPT)
        yield terminal


def answer(terminal, keys, expected):
    terminal.send(f"{keys}\r")
    terminal.expect_exact(expected)
    terminal.expect_exact(PROMPT)


def test_each_format_and_source_prints_rows_and_nothing_else(client, tmp_path):
    done = qc(client, "--format=csv", stdin="SELECT * FROM t WHERE id > 1 ORDER BY id")
    assert (done.returncode, done.stdout, done.stderr) == (0, "id,s\n2,b\n3,\n", "")
    assert json.loads(qc(client, "--format=json", "-c", "SELECT * FROM t WHERE id = 3").stdout) == {"id": 3, "s": None}
    assert "| acme" in qc(client, "-H", "X-QC-Profile: acme", "-c", "SELECT request_header('x-tenant')").stdout
    (tmp_path / "saved.sql").write_bytes("\ufeff-- é\r\nSELECT 1;\r\nSELECT id FROM t WHERE id < 0;\r\n".encode())
    assert qc(client, "--format=csv", "-f", tmp_path / "saved.sql").stdout == "id\n"
    assert qc(client, "--format=csv", "-c", "FROM range(20000)").stdout.split() == ["value", *map(str, range(20000))]
    assert qc(client, "-c", "FROM range(2500)").stdout.count("| value |") == 3
    nested = "SELECT [1, 2] AS l, '2026-01-01T00:00:00Z'::TIMESTAMPTZ AS t"
    assert qc(client, "--format=csv", "-c", nested).stdout == 'l,t\n"[1, 2]",2026-01-01T01:00:00+01:00\n'
    assert "\x1b" not in qc(client, "-c", "SELECT chr(27) || '[2J' AS a").stdout


@pytest.mark.parametrize(
    ("sql", "marked"),
    [
        ("SELECT 1,\n  2 3", "3"),
        ("SELECT id,\n  Nope FROM t", "Nope"),
        ("SELECT 1;\nFROM reports.nope", "reports.nope"),
        ("SELECT t.id,\n  u.id FROM t", "u.id"),
        ("SELECT 1 AS x\nFROM t WHERE y = 1", "y = 1"),
        ('SELECT id,\n  "Order Id" FROM t', '"Order Id"'),
        ("SELECT count(*),\n  s FROM t", "s FROM"),
        ("SELECT 1,\n  id FROM t a, t b", "id FROM"),
        ("SELECT 1,\n  id + s FROM t", "id + s"),
        ("SELECT 1,\n  uper(s) FROM t", "uper"),
    ],
)
def test_an_error_points_at_its_place(client, sql, marked):
    done = qc(client, "-c", sql)
    *_, line, caret = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.startswith("   2 | ") and line[caret.index("^") :].startswith(marked)


def test_a_mistake_is_not_called_a_bug(client):
    for sql in ["SELECT sum(s) FROM t", "SELECT upper([1])", "SELECT id FROM t WHERE sqrt([id]) > 1"]:
        done = qc(client, "-c", sql)
        assert done.returncode == 1 and "bug" not in done.stderr and "Internal" not in done.stderr
    assert qc(client, "-c", "SELECT 1 +").stderr.endswith("   1 | SELECT 1 +\n                 ^\n")


@pytest.mark.parametrize("kind", ["table", "csv", "json"])
@pytest.mark.parametrize("value", ["{}", "[{}]"])
def test_a_value_that_cannot_be_printed_is_a_failure(client, kind, value):
    infinity = value.format("arrow_cast(2147483647::INT, 'Date32')")
    done = qc(client, f"--format={kind}", "-c", f"SELECT {infinity} AS day")
    assert (done.returncode, done.stdout) == (1, "")


def test_neither_a_column_nor_a_header_is_lost_to_another_of_its_name(client):
    assert "use AS" in qc(client, "--format=json", "-c", "SELECT a.id, b.id FROM t a, t b").stderr
    headers = ["-H", "x-qc-extensions: spark", "-H", "x-qc-extensions: json"]
    assert qc(client, *headers, "--format=csv", "-c", "SELECT dayofweek(DATE '2024-01-07') AS n").stdout == "n\n1\n"


def test_a_failure_after_some_rows_is_a_failure(client):
    done = qc(client, "--format=csv", "-c", "SELECT 1 / (90000 - value) FROM range(100000)")
    assert done.returncode == 1 and "Divide by zero" in done.stderr
    assert qc(client.with_token("wrong"), "-c", "SELECT 1").returncode == 1
    assert qc(client, "--format=xml").returncode == 2


@pytest.mark.parametrize("kind", ["table", "csv", "json"])
def test_an_endless_result_streams_and_ends_quietly_with_its_reader(client, kind):
    arguments = command(client, "sql", f"--format={kind}", "-c", "FROM range(1000000000000)")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1000)
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_ctrl_c_cancels_the_query_on_the_cluster(client):
    with subprocess.Popen(command(client, "sql", "-c", ENDLESS.format("interrupted"))) as process:
        wait_for_state(client, "interrupted", "running")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    wait_for_state(client, "interrupted", "cancelled")


def test_ctrl_c_works_while_the_reader_of_the_output_does_not_read(client):
    sql = "SELECT max(repeat('x', 1000000)) AS unread"
    with subprocess.Popen(command(client, "sql", "-c", sql), stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_a_listed_query_is_cancelled_by_its_id(client):
    with subprocess.Popen(command(client, "sql", "-c", ENDLESS.format("listed")), stderr=subprocess.PIPE) as process:
        query_id = wait_for_state(client, "listed", "running")
        assert json.loads(qc(client, "--format=json", "--limit=1", name="queries").stdout)["query_id"] == query_id
        assert query_id in qc(client, name="queries").stdout
        assert qc(client, f"{query_id}') --", name="cancel").returncode == 1
        assert qc(client, query_id, name="cancel").returncode == 0
        assert process.wait() == 1 and b"cancelled by its id" in process.stderr.read()


def test_the_shell_keeps_settings_definitions_and_history(client, tmp_path):
    with shell(client, tmp_path) as terminal:
        answer(terminal, "SET qc.retries = 3; CREATE VIEW big AS\rSELECT * FROM t WHERE id > 1;", "0 rows in")
        answer(terminal, r"\format csv", "\n")
        answer(terminal, "SELECT count(*) || ';' || setting('qc.retries')\rFROM big;", "2;3")
        answer(terminal, "FROM nope;", "error: table 'nope' not found")
        answer(terminal, "SELECT max(n_nationk\t) * 1000 FROM nati\t;", "24000")
        answer(terminal, r"\d big", "Int64")
        answer(terminal, "CREATE TABLE m (a INT); INSERT INTO m VALUES (77); SELECT a * 1000 FROM m;", "77000")
        answer(
            terminal, "SET datafusion.catalog.default_schema = reports; SELECT count(*) * 11 FROM public.big;", "22\r"
        )
        answer(terminal, r"\reset", "\n")
        answer(terminal, "FROM public.m;", "not found")
        answer(terminal, "SELECT 6 * 7000;", "42000")
        terminal.sendeof()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0
    with shell(client, tmp_path) as terminal:
        answer(terminal, "\x1b[A", "42000")


def test_the_shell_never_repeats_a_change_to_a_catalog(tmp_path):
    catalog = {"name": "wh", "type": "directory", "location": f"{tmp_path.as_uri()}/wh", "writable": True}
    storage = [{"name": "here", "url": tmp_path.as_uri(), "writable": True}]
    with local.serve(local.resource("QueryCluster", "lake", storage=storage, catalogs=[catalog])) as client:
        with shell(client, tmp_path) as terminal:
            answer(terminal, "CREATE SCHEMA wh.s; CREATE TABLE wh.s.m (a INT); INSERT INTO wh.s.m VALUES (7);", "1 row")
            answer(terminal, "CREATE TABLE IF NOT EXISTS m (a INT); INSERT INTO m VALUES (70);", "1 row")
            answer(terminal, "SELECT sum(a) * 1000 FROM (FROM m UNION ALL FROM wh.s.m);", "77000")
            answer(terminal, "USE wh.s; SELECT sum(a) * 1111 FROM m;", "7777")
            answer(terminal, "CREATE TEMP TABLE n (a INT);", "name it as main.public.NAME")
            answer(terminal, "USE main.public; SELECT a * 1000 FROM m;", "70000")
        older = client.with_headers({"qc-resends-definitions": "true"})
        assert "upgrade it" in older.refusal("INSERT INTO wh.s.m VALUES (8)")
        assert client.rows("FROM wh.s.m") == [(7,)]


def test_the_shell_runs_each_line_that_was_typed_ahead(client, tmp_path):
    with shell(client, tmp_path) as terminal:
        answer(terminal, "CREATE VIEW a_long_definition AS SELECT 1;\rSELECT 1;\rSELECT 7 * 7000;", "49000")
        answer(terminal, "help", "list the tables")
        terminal.send("EXIT\r")
        terminal.expect(pexpect.EOF)
    assert "| SELECT 7 * 7000" in qc(client, name="queries").stdout


def test_a_temporary_table_is_computed_once_and_outlasts_its_file(client, tmp_path, folder):
    (folder / "gone.csv").write_text("n\n7\n")
    with shell(client, tmp_path) as terminal:
        answer(terminal, f"CREATE EXTERNAL TABLE file STORED AS CSV LOCATION '{folder.as_uri()}/gone.csv';", "rows in")
        answer(
            terminal,
            "CREATE TEMP TABLE kept AS FROM file; SELECT n + 1 AS n INTO also FROM file; SELECT 5 * 5000;",
            "25000",
        )
        (folder / "gone.csv").unlink()
        answer(terminal, "INSERT INTO kept VALUES (10); SELECT sum(a.n * b.n) * 1000 FROM kept a, also b;", "136000")
        with shell(client, tmp_path) as other:
            answer(other, "FROM kept;", "not found")


def test_a_held_session_is_only_its_users_and_ends_with_its_call():
    users = [
        local.secret("tokens", {"other": "other-token"}),
        local.resource("QueryCluster", "c", users=[local.user("other")]),
    ]
    with local.serve(*users) as admin, flight.connect(admin.url) as connection:
        call = connection.do_action("HoldSession", admin.call_options())
        held = admin.with_headers({"qc-held-session": next(call).body.to_pybytes().decode()})
        held.rows("CREATE TABLE mine AS SELECT 1")
        assert held.rows("FROM mine") == [(1,)]
        assert "does not hold the session" in held.with_token("other-token").refusal("FROM mine")
        call.close()
        until("the session to end", lambda: "does not hold the session" in held.refusal("FROM mine"))


@contextmanager
def spreading_proxy(urls):
    """Sends each call to the next server."""

    class Handler(grpc.GenericRpcHandler):
        def service(self, call):
            method = next(turns).stream_stream(call.method)
            return grpc.stream_stream_rpc_method_handler(partial(relay, method))

    def relay(method, requests, context):
        answers = method(requests, metadata=context.invocation_metadata())
        context.add_callback(answers.cancel)
        try:
            yield from answers
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())

    turns = itertools.cycle([grpc.insecure_channel(url.removeprefix("grpc://")) for url in urls])
    server = grpc.server(ThreadPoolExecutor(8), [Handler()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"grpc://127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def test_the_shell_repeats_its_definitions_where_no_coordinator_gets_all_of_its_calls(tmp_path):
    with (
        local.serve() as one,
        local.serve() as other,
        spreading_proxy([one.url, other.url]) as url,
        shell(Client(url, local.TOKEN), tmp_path) as terminal,
    ):
        answer(terminal, "CREATE TABLE m AS SELECT 6 AS n;", "its definitions run again before each statement")
        answer(terminal, "INSERT INTO m VALUES (1); SELECT sum(n) * 7000 FROM m;", "49000")


def test_the_shell_says_when_its_coordinator_has_gone_and_goes_on_with_the_next(tmp_path):
    flags = ["local", f"--port={free_port()}", f"--token={local.TOKEN}"]
    with local.process(*flags) as (first, url), shell(Client(url, local.TOKEN), tmp_path) as terminal:
        answer(terminal, "CREATE TABLE m AS SELECT 1;", "rows in")
        first.terminate()
        assert first.wait() == 0
        with local.process(*flags):
            answer(terminal, "SELECT 1;", "its temporary tables and views are gone")
            answer(terminal, "CREATE TABLE m AS SELECT 6 * 7000; FROM m;", "42000")


def test_an_unfinished_statement_has_its_own_prompt_and_ctrl_c_drops_it(client, tmp_path):
    with shell(client, tmp_path) as terminal:
        terminal.send("SELECT nonsense\r")
        terminal.expect_exact("qc-> ")
        terminal.sendintr()
        terminal.expect_exact(PROMPT)
        answer(terminal, "SELECT length('\r\\q\r') * 1000,\rexit\rFROM (SELECT 1 AS exit);", "| 4000")


def test_the_shell_shows_nulls_and_turns_wide_rows_over(client, tmp_path):
    wide = "SELECT NULL AS a, repeat('x', 90) AS long;"
    with shell(client, tmp_path) as terminal:
        answer(terminal, "SELECT s FROM t WHERE id = 3;", "| NULL |")
        answer(terminal, wide, "-[ row 1 ]-\r\na    | NULL\r\nlong | xxx")
        answer(terminal, r"\x off", "\n")
        answer(terminal, wide, "| NULL | xxx")
        answer(terminal, r"\x", "are on")
        answer(terminal, "SELECT 7 AS n;", "n | 7")


def test_a_long_table_is_cut_short_and_paged(client, tmp_path):
    with shell(client, tmp_path) as terminal:
        answer(terminal, "FROM range(1000000000000);", "The first 1,000 rows")
        answer(terminal, "FROM range(1000);", "paged:| 999")
        answer(terminal, r"\limit 3", "\n")
        answer(terminal, "FROM range(3);", "\n3 rows in")
        answer(terminal, r"\limit 0", "\n")
        answer(terminal, "FROM range(1001);", "\n1,001 rows in")
    with shell(client, tmp_path, QC_PAGER="no-such-pager") as terminal:
        answer(terminal, "FROM range(100);", "| 99")


def test_the_shell_reads_writes_and_edits_files(client, tmp_path):
    (tmp_path / "my script.sql").write_bytes("\ufeffSELECT 1;\r\nFROM range(1500)".encode())
    with shell(client, tmp_path, VISUAL="sed -i s/6/8/") as terminal:
        answer(terminal, r"\format csv", "\n")
        answer(terminal, r"\o ~/rows.csv", "\n")
        answer(terminal, r"\i '~/my script.sql'", "1,500 rows in")
        answer(terminal, r"\o", "\n")
        answer(terminal, "SELECT 6 * 7000;", "42000")
        answer(terminal, r"\e", "56000")
        answer(terminal, r"\i nowhere.sql", "cannot read nowhere.sql")
    assert (tmp_path / "rows.csv").read_text().split()[2:] == ["value", *map(str, range(1500))]


def test_completion_sees_a_new_table(client, tmp_path):
    with shell(client, tmp_path) as terminal:
        answer(terminal, "CREATE TABLE zebras AS SELECT 3 AS stripes;", "rows in")
        answer(terminal, "SELECT strip\t * 1000 FROM zeb\t;", "3000")


def test_the_list_of_queries_shows_the_statement_that_ran(client):
    client.rows("SELECT 'ran here';\n-- SELECT 'commented out';")
    assert "SELECT 'ran here'" in qc(client, "--limit=200", name="queries").stdout


def test_the_shell_shows_progress_and_outlives_ctrl_c(client, tmp_path):
    with shell(client, tmp_path) as terminal:
        for alias in ["first_stopped", "second_stopped"]:
            terminal.send(f"{ENDLESS.format(alias)};\r")
            terminal.expect_exact("Ctrl-C cancels")
            terminal.sendintr()
            terminal.expect_exact(PROMPT)
            wait_for_state(client, alias, "cancelled")
        answer(terminal, "SELECT 6 * 7000;", "42000")


def test_bash_completes_a_command():
    script = (
        f"source <({PROGRAMS}/qc completions bash); COMP_WORDS=(qc sta); COMP_CWORD=1; _qc qc sta qc; echo $COMPREPLY"
    )
    assert subprocess.check_output(["bash", "-c", script], text=True) == "status\n"
