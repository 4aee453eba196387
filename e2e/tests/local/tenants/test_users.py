import json
import re

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from harness import local
from harness.local import resource, secret, user
from harness.sql import message, rows_of, statement
from harness.system import PROGRAMS, CommandFailed, http_get, run

ONE = statement("SELECT 1")
CALLS = {
    "handshake": lambda c, _: c.authenticate_basic_token("acme", "globex-token"),
    "list_flights": lambda c, options: list(c.list_flights(options=options)),
    "get_flight_info": lambda c, options: c.get_flight_info(ONE, options),
    "get_schema": lambda c, options: c.get_schema(ONE, options),
    "do_get": lambda c, options: c.do_get(flight.Ticket(message("CommandGetTables", b"")), options).read_all(),
    "do_put": lambda c, options: c.do_put(ONE, pa.schema([]), options=options)[0].close(),
    "do_exchange": lambda c, options: c.do_exchange(ONE, options)[1].read_all(),
    "do_action": lambda c, options: list(c.do_action(("ClosePreparedStatement", b""), options)),
    "list_actions": lambda c, options: c.list_actions(options),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_flight_call_needs_a_token(admin, call):
    for options in [None, admin.with_token("acme-toke").call_options(), admin.with_token("").call_options()]:
        with pytest.raises((flight.FlightError, OSError), match="unauthenticated"):
            CALLS[call](flight.connect(admin.url), options)


def test_only_three_routes_answer_without_a_token(admin, acme, http_address):
    acme.rows("SELECT 'a query of acme'")
    for path in ["/healthz", "/readyz", "/metrics"]:
        status, body = http_get(http_address, path)
        assert status == 200 and "acme" not in body
    for path in ["/", "/api/v1/report", "/healthz/../api/v1/report", "/metrics/"]:
        assert [http_get(http_address, path, token)[0] for token in [None, "wrong"]] == [401, 401]
    assert [http_get(http_address, "/api/v1/report", one.token)[0] for one in [acme, admin]] == [403, 200]


def test_a_handshake_returns_a_pass_and_not_the_token(admin):
    connection = flight.connect(admin.url)
    _, bearer = connection.authenticate_basic_token("acme", "acme-token")
    assert b"acme-token" not in bearer
    assert admin.with_token(bearer.split()[1].decode()).value("SELECT request_header('x-tenant')") == "acme"


def test_a_user_has_only_their_profiles(admin, acme):
    tenant = "SELECT request_header('x-tenant')"
    assert acme.with_headers({"x-tenant": "globex"}).value(tenant) == "acme"
    assert admin.with_headers({"x-qc-profile": "hidden"}).value(tenant) == "globex"
    assert admin.with_token("plain-token").value(tenant) is None
    for client in [acme, admin.with_token("plain-token")]:
        with pytest.raises(Error, match="UNAUTHORIZED.*may not use the profile"):
            client.with_headers({"x-qc-profile": "hidden"}).rows(tenant)
    with pytest.raises(Error) as misspelt:
        acme.with_headers({"x-qc-profile": "hiden"}).rows(tenant)
    assert "hidden" not in str(misspelt.value)


def test_only_the_admin_chooses_workers(acme):
    with pytest.raises(Error, match="only the admin may set qc.worker_urls"):
        acme.rows("SET qc.worker_urls = ''; SELECT 1")


def test_a_user_sees_only_their_own_queries(admin, acme, globex):
    acme.rows("SELECT 1"), globex.rows("SELECT 'hidden'")
    users = "SELECT DISTINCT user_name FROM system.queries"
    assert acme.column(users) == ["acme"]
    assert {"acme", "globex", "admin"} <= set(admin.column(users))


class Jar(flight.ClientMiddlewareFactory):
    cookie = None

    def start_call(self, info):
        jar = self

        class Reader(flight.ClientMiddleware):
            def received_headers(self, headers):
                [jar.cookie] = headers.get("set-cookie", [jar.cookie])

        return Reader()


def test_what_one_user_holds_is_useless_to_another(admin, acme, globex):
    jar = Jar()
    connection, own = flight.connect(admin.url, middleware=[jar]), globex.call_options()
    sql = b"SELECT max(note) FROM orders"
    ticket = connection.get_flight_info(statement(sql.decode()), own).endpoints[0].ticket
    request = ("CreatePreparedStatement", message("ActionCreatePreparedStatementRequest", sql))
    [prepared] = connection.do_action(request, own)
    # The handle is the one long run of URL-safe base64.
    handle = max(re.findall(rb"[-\w]+", prepared.body.to_pybytes()), key=len)
    execute = flight.FlightDescriptor.for_command(message("CommandPreparedStatementQuery", handle))
    connection.get_flight_info(
        statement("SET qc.retries = 1"), globex.with_headers({"cookie": jar.cookie}).call_options()
    )
    cookie = {"cookie": jar.cookie}
    uses = {
        "ticket": lambda client: connection.do_get(ticket, client.call_options()).read_all(),
        "prepared statement": lambda client: connection.get_flight_info(execute, client.call_options()),
        "session cookie": lambda client: connection.get_flight_info(ONE, client.with_headers(cookie).call_options()),
    }
    assert rows_of(uses["ticket"](globex)) == [("hidden",)]
    for kind, use in uses.items():
        assert use(globex)
        for other in [acme, admin]:
            with pytest.raises(pa.ArrowInvalid, match=f"this {kind} was not made by this cluster for this token"):
                use(other)


def run_job(client, **job):
    body = json.dumps({"sql": "SELECT count(*) AS n FROM orders", "previewRows": 1, **job}).encode()
    [answer] = flight.connect(client.url).do_action(("RunJob", body), client.call_options())
    result = json.loads(answer.body.to_pybytes())
    return result.get("error") or result["preview"][0]["n"]


def test_a_job_runs_as_its_user_and_as_no_other(admin, acme):
    as_globex = {"headers": {"x-tenant": "globex"}, "forwardHeaders": ["x-tenant"]}
    assert run_job(admin, user="acme") == "9"
    assert "must name one with allowJobs" in run_job(admin)
    assert 'no user "globex" with allowJobs' in run_job(admin, user="globex")
    assert 'no user "admin"' in run_job(admin, user="admin")
    assert "may not use the profile" in run_job(admin, user="acme", profile="hidden")
    assert "is locked by the profile" in run_job(admin, user="acme", session=as_globex)
    assert "which a job may not set" in run_job(admin, user="plain", session=as_globex)
    assert "only the admin's token" in run_job(acme, user="plain")


def test_with_users_local_lets_nobody_in_unasked(tmp_path, tokens):
    manifests = local.write(tmp_path / "m.yaml", tokens, resource("QueryCluster", "c", users=[user("acme")]))
    with local.process("local", "--port=0", manifests) as (_, url):
        assert "1" in run(PROGRAMS / "qc", "sql", f"--url={url}", "--token=acme-token", "-cSELECT 1")
        with pytest.raises(CommandFailed, match="authorization"):
            run(PROGRAMS / "qc", "sql", f"--url={url}", "-cSELECT 1")


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"users": [user("admin")]}, r'users\[0\].name: "admin" is taken'),
        ({"users": [user("a", "acne")]}, r'users\[0\].profiles: unknown profile "acne"; did you mean "acme"'),
        ({"users": [user("c")]}, 'no Secret "tokens" with the key "c"'),
        ({"users": [user("a"), user("b")]}, '"b" has the same token'),
        ({"profiles": {"p": {"access": {"tables": ["order"]}}}}, r'access.tables\[0\]: .*did you mean "orders"'),
        ({"profiles": {"p": {"access": {"read": ["s3://elsewhere/"]}}}}, "outside every spec.storage entry"),
        ({"profiles": {"p": {"access": {"write": ["file:///out/*"]}}}}, "has a wildcard"),
    ],
)
def test_a_slip_in_who_may_do_what_is_refused(tmp_path, tenants_spec, spec, problem):
    cluster = resource("QueryCluster", "c", **tenants_spec | {"users": []} | spec)
    manifests = local.write(tmp_path / "m.yaml", cluster, secret("tokens", {"a": "same", "b": "same"}))
    with pytest.raises(CommandFailed, match=problem):
        run(PROGRAMS / "querycluster", "local", "--port=0", manifests)
