"""Real clients, and what those that cannot run here are known to need."""

import base64
import re
from urllib.parse import urlsplit

import flightsql.sqlalchemy  # noqa: F401
import pyarrow as pa
import pytest
import sqlalchemy
from adbc_driver_manager import Error
from flightsql import FlightSQLClient, flightsql_pb2
from google.protobuf.any_pb2 import Any
from pyarrow import flight

from harness import local
from harness.local import resource
from harness.sql import rows_of
from harness.system import ROOT

SNIPPETS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.S)
OPTION = "adbc.flight.sql.session.option."


def packed(message):
    wrapped = Any()
    wrapped.Pack(message)
    return wrapped.SerializeToString()


def fetch(client, message):
    connection, options = flight.connect(client.url), client.call_options()
    info = connection.get_flight_info(flight.FlightDescriptor.for_command(packed(message)), options)
    [endpoint] = info.endpoints
    table = connection.do_get(endpoint.ticket, options).read_all()
    assert (table.schema, endpoint.locations, info.total_records) == (info.schema, [], -1)
    return table


@pytest.mark.parametrize("snippet", SNIPPETS, ids=["adbc", "sqlalchemy", "pyarrow"])
def test_the_manuals_snippets_work(client, capsys, snippet):
    address = urlsplit(client.url)
    exec(snippet, {"host": address.hostname, "port": address.port, "token": client.token})
    assert capsys.readouterr().out.count("FRANCE") == snippet.count("print(")


def test_sqlalchemy_finds_tables_and_columns_and_sends_headers(client):
    address = urlsplit(client.url).netloc
    engine = sqlalchemy.create_engine(
        f"datafusion+flightsql://admin:{client.token}@{address}?insecure=true&x-qc-profile=acme"
    )
    inspector = sqlalchemy.inspect(engine)
    assert {"public", "reports"} <= set(inspector.get_schema_names())
    assert {"t", "orders"} <= set(inspector.get_table_names("public"))
    assert [column["name"] for column in inspector.get_columns("t", "public")] == ["id", "s"]
    t = sqlalchemy.Table("t", sqlalchemy.MetaData(), schema="public", autoload_with=engine)
    with engine.connect() as connection:
        assert connection.execute(sqlalchemy.select(t.c.s).where(t.c.id == 2)).fetchall() == [("b",)]
        assert connection.execute(sqlalchemy.text("SELECT request_header('x-tenant')")).scalar() == "acme"


def test_the_manuals_sqlalchemy_engine_sends_each_querys_own_values(client):
    address = urlsplit(client.url)
    names = {"host": address.hostname, "port": address.port, "token": client.token}
    exec(SNIPPETS[1], names)
    t = sqlalchemy.Table("t", sqlalchemy.MetaData(), schema="public", autoload_with=names["engine"])
    with names["engine"].connect() as connection:
        assert [connection.execute(sqlalchemy.select(t.c.s).where(t.c.id == id)).scalar() for id in [1, 2]] == [
            "a",
            "b",
        ]


def test_large_strings_arrive_as_plain_ones(client):
    sql = "SELECT arrow_cast('a', 'Dictionary(Int8, LargeUtf8)') AS s, [arrow_cast('a', 'LargeBinary')] AS b"
    text, nested = fetch(client, flightsql_pb2.CommandStatementQuery(query=sql)).schema.types
    assert (str(text), str(nested.value_type)) == ("string", "binary")


def test_every_sql_info_key_has_the_type_that_jdbc_reads(client):
    rows = fetch(client, flightsql_pb2.CommandGetSqlInfo())
    values = rows["value"].combine_chunks()
    kinds = dict(zip(rows["info_name"].to_pylist(), values.type_codes.to_pylist(), strict=True))
    assert sorted(kinds) == [*range(12), 100, 101, *range(500, 577)]
    text, flag, long, integer, texts, mapping = range(6)
    expected = {
        text: [0, 1, 2, 6, 7, 504, 513, 514, 529, 530, 531],
        long: [*range(541, 556), *range(557, 563)],
        integer: [8, 100, 101, 503, 505, 507, 522, 525, 526, 528, 533, 534, 535, 538, 540, 564, *range(567, 572)],
        texts: range(508, 513),
        mapping: [517],
    }
    assert kinds == dict.fromkeys(kinds, flag) | {key: kind for kind, keys in expected.items() for key in keys}


def test_each_listed_type_can_be_cast_to(client):
    names = fetch(client, flightsql_pb2.CommandGetXdbcTypeInfo())["type_name"].to_pylist()
    assert "VARCHAR" in names
    assert client.rows(f"SELECT {', '.join(f'NULL::{name} AS c_{name}' for name in names)}") == [(None,) * len(names)]


@pytest.mark.parametrize("call", ["PrimaryKeys", "ImportedKeys", "ExportedKeys"])
def test_tables_have_no_keys(client, call):
    keys = fetch(client, getattr(flightsql_pb2, f"CommandGet{call}")(table="t"))
    assert keys.num_rows == 0 and "key_sequence" in keys.column_names


@pytest.mark.parametrize("padded", [True, False])
def test_basic_is_answered_with_a_bearer(client, padded):
    basic = base64.b64encode(f"admin:{client.token}".encode())
    assert basic.endswith(b"=")
    options = flight.FlightCallOptions(headers=[(b"authorization", b"Basic " + basic.rstrip(b"" if padded else b"="))])
    assert list(flight.connect(client.url).list_actions(options))
    address = urlsplit(client.url)
    other = FlightSQLClient(address.hostname, address.port, user="admin", password=client.token, insecure=True)
    assert rows_of(other.do_get(other.execute("SELECT 1").endpoints[0].ticket).read_all()) == [(1,)]


def test_session_options_are_set_by_another_name(client):
    with client.connect(cookies=True) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        connection.adbc_connection.set_options(**{f"{OPTION}datafusion.execution.batch_size": 7})
        connection.adbc_current_db_schema = "reports"
        cursor.execute("SELECT setting('datafusion.execution.batch_size'), count(*) FROM ids")
        assert cursor.fetchall() == [("7", 2)]
        assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == ("main", "reports")
        with pytest.raises(Error, match="locked"):
            connection.adbc_connection.set_options(**{f"{OPTION}guardrails.max_scan_bytes": "1"})
    with client.connect() as connection, pytest.raises(Error, match="cookies"):
        connection.adbc_connection.set_options(**{f"{OPTION}qc.retries": 1})


def test_a_statement_is_prepared_bound_and_fetched_on_different_replicas(client, cluster_spec):
    cluster = resource("QueryCluster", "other", **cluster_spec | {"profiles": {}})
    with local.serve(cluster, arguments=("--workers=0",)) as other:
        first, second = flight.connect(client.url), flight.connect(other.url)
        options = flight.FlightCallOptions(headers=[first.authenticate_basic_token("admin", client.token)])
        request = flightsql_pb2.ActionCreatePreparedStatementRequest(query="SELECT s FROM t WHERE id = ?")
        [answer] = second.do_action(flight.Action("CreatePreparedStatement", packed(request)), options)
        prepared = flightsql_pb2.ActionCreatePreparedStatementResult.FromString(
            Any.FromString(answer.body.to_pybytes()).value
        )
        command = flightsql_pb2.CommandPreparedStatementQuery(
            prepared_statement_handle=prepared.prepared_statement_handle
        )
        parameters = pa.table({"$1": [2]})
        writer, reader = first.do_put(flight.FlightDescriptor.for_command(packed(command)), parameters.schema, options)
        writer.write_table(parameters)
        writer.done_writing()
        # The answer holds the new handle in its first field, as the command does.
        bound = flightsql_pb2.CommandPreparedStatementQuery.FromString(reader.read().to_pybytes())
        info = second.get_flight_info(flight.FlightDescriptor.for_command(packed(bound)), options)
        assert rows_of(second.do_get(info.endpoints[0].ticket, options).read_all()) == [("b",)]
