import datetime
from dataclasses import replace

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import flight, parquet

from harness import local
from harness.files import table
from harness.local import resource
from harness.sql import rows_of, statement
from harness.system import until


def raw(client, **options):
    connection = flight.connect(client.url, **options)
    return connection, flight.FlightCallOptions(headers=[connection.authenticate_basic_token("admin", client.token)])


def test_a_wrong_token_is_refused(client):
    with pytest.raises(Error, match="UNAUTHENTICATED"):
        replace(client, token="wrong").rows("SELECT 1")
    with pytest.raises(flight.FlightUnauthenticatedError):
        flight.connect(client.url).get_flight_info(statement("SELECT 1"))


def test_results_have_types_that_every_driver_knows(anywhere):
    assert anywhere.rows("SELECT count(*), min(id) FROM t") == [(3, 1)]
    texts = anywhere.table("SELECT id::TEXT, s, arrow_cast('a', 'Dictionary(Int32, Utf8)') FROM t")
    assert texts.schema.types == [pa.string()] * 3
    empty = anywhere.table("SELECT id, s FROM t WHERE id < 0")
    assert (empty.num_rows, empty.schema.types) == (0, [pa.int64(), pa.string()])
    nested = anywhere.table("SELECT [s] AS l, {a: s} AS r, map([s], [s]) AS m FROM t WHERE id = 1")
    assert "view" not in str(nested.schema)
    assert rows_of(nested) == [(["a"], {"a": "a"}, [("a", "a")])]


def test_no_message_reaches_four_mebibytes(client):
    connection, options = raw(client, generic_options=[("grpc.max_receive_message_length", 4 << 20)])
    sql = "SELECT repeat('x', CASE WHEN value <= 100 THEN 100000 ELSE 1 END) FROM generate_series(1, 8000)"
    [endpoint] = connection.get_flight_info(statement(sql), options).endpoints
    assert connection.do_get(endpoint.ticket, options).read_all().num_rows == 8000


@pytest.mark.parametrize(
    ("sql", "parameters", "expected"),
    [
        ("SELECT id + ? FROM t WHERE id = ?", (10, 2), [(12,)]),
        ("SELECT id FROM t WHERE id > $1 ORDER BY id LIMIT $2", (1.5, 1), [(2,)]),
        ("SELECT '?', ?", ("'; DROP TABLE t; --",), [("?", "'; DROP TABLE t; --")]),
        ("SELECT count(*) > 0 FROM orders WHERE o_orderdate = ?", ("1995-03-15",), [(True,)]),
        ("SELECT count(*) FROM t WHERE s = ?", (None,), [(0,)]),
        ("SELECT " + ", ".join(f"? AS c{n}" for n in range(11)), tuple(range(11)), [tuple(range(11))]),
    ],
)
def test_parameters_are_bound_as_values(anywhere, sql, parameters, expected):
    assert anywhere.rows(sql, parameters) == expected


def test_catalog_calls_list_tables_and_views(client):
    with client.connect() as connection:
        assert connection.adbc_get_info()["vendor_name"] == "QueryCluster"
        assert connection.adbc_get_table_types() == ["BASE TABLE", "VIEW"]
        assert connection.adbc_get_table_schema("t").types == [pa.int64(), pa.string()]
        [catalog] = connection.adbc_get_objects().read_all().to_pylist()
    schemas = {schema["db_schema_name"]: schema["db_schema_tables"] for schema in catalog["catalog_db_schemas"]}
    assert (catalog["catalog_name"], sorted(schemas)) == ("main", ["public", "reports", "system"])
    assert [(table["table_name"], table["table_type"]) for table in schemas["reports"]] == [("ids", "VIEW")]
    assert client.value("SELECT count(*) FROM information_schema.columns WHERE table_name = 'lineitem'") == 16


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "Expected: an SQL statement"),
        (" -- nothing", "holds no statement"),
        ("SELECT * FROM order_s", "table 'order_s' not found; did you mean \"orders\""),
        ("SELECT 1; SELECT nope", "statement 2 of 2"),
        ("SELECT id / (id - id) FROM t", "Divide by zero"),
        ("SELECT ?", r"parameter \$1 has no value"),
        ("DROP TABLE t", "belongs to the cluster"),
        ("INSERT INTO t VALUES (4, 'd')", "use COPY"),
        ("SELECT 1" + "+1" * 200_000, "longer than 10000 tokens"),
        ("SELECT " + "(" * 100_000, "nested more than 1000 deep"),
        ("SELECT " + "(" * 500, "[Rr]ecursion"),
        ("SELECT 1" + " " * (1 << 20), "the limit is 1048576"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_sql_is_an_error_for_that_client_only(client, sql, message):
    with pytest.raises(Error, match=f"(?s)INVALID_ARGUMENT.*{message}"):
        client.rows(sql)
    assert client.value("SELECT 1") == 1


def test_a_bare_from_selects_every_column(anywhere):
    assert anywhere.rows("FROM (FROM t) ORDER BY id") == [(1, "a"), (2, "b"), (3, None)]


def test_a_long_chain_within_the_limit_works(client):
    assert client.value("SELECT count(*) FROM t WHERE " + " OR ".join(f"id = {n}" for n in range(2, 302))) == 2


def test_a_script_keeps_what_it_creates_to_itself(anywhere):
    script = """
        CREATE TABLE copy AS SELECT * FROM t WHERE id > 1;
        CREATE VIEW doubled (n) AS SELECT id * 2 FROM copy;
        PREPARE above(BIGINT) AS SELECT sum(n) FROM doubled WHERE n > $1;
        SET qc.extensions = 'spark';
        EXECUTE above(4)"""
    assert anywhere.value(script) == 6
    with pytest.raises(Error, match="not found"):
        anywhere.rows("SELECT * FROM doubled")


def test_any_replica_honours_a_ticket(client, cluster_spec):
    first, options = raw(client)
    [endpoint] = first.get_flight_info(statement("SELECT sum(id) FROM t"), options).endpoints
    with local.serve(
        resource("QueryCluster", "other", **cluster_spec | {"profiles": {}}), arguments=("--workers=0",)
    ) as other:
        assert rows_of(flight.connect(other.url).do_get(endpoint.ticket, options).read_all()) == [(6,)]
    with pytest.raises(pa.ArrowInvalid, match="not made by this cluster"):
        first.do_get(flight.Ticket(endpoint.ticket.ticket[:-6] + b"AAAAAA"), options).read_all()


def test_a_write_takes_effect_once_however_often_it_is_fetched(client, folder):
    connection, options = raw(client)
    copy = f"COPY t TO '{folder.as_uri()}/' STORED AS CSV OPTIONS (mode 'append')"
    [endpoint] = connection.get_flight_info(statement(copy), options).endpoints
    written = sorted(folder.glob("*.csv"))
    for _ in range(2):
        assert rows_of(connection.do_get(endpoint.ticket, options).read_all()) == [(3,)]
    assert len(written) == 1 and sorted(folder.glob("*.csv")) == written


def test_an_endless_result_waits_for_its_reader_and_stops_with_it(client):
    sql = "SELECT value AS endless FROM generate_series(1, 1000000000000)"
    entry = "SELECT state, rows FROM system.queries WHERE sql LIKE 'SELECT value AS endless%'"
    connection, options = raw(client)
    reader = connection.do_get(connection.get_flight_info(statement(sql), options).endpoints[0].ticket, options)
    reader.read_chunk()
    seen = []

    def stalled():
        seen.extend(client.rows(entry))
        return len(seen) > 5 and len(set(seen[-5:])) == 1

    until("the query to stall", stalled)
    assert seen[-1][0] == "running" and seen[-1][1] < 10_000_000
    reader.cancel()
    until("the query to stop", lambda: client.rows(entry)[0][0] == "cancelled")


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE VIEW v AS SELECT 1",
        "CREATE TABLE c AS SELECT * FROM t",
        "CREATE TABLE c (id INT)",
        "CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION '{}/t.parquet'",
        "PREPARE p AS SELECT 1",
        "SELECT 1; CREATE OR REPLACE VIEW v AS SELECT 1;",
    ],
    ids=lambda sql: sql[:20],
)
def test_a_definition_that_nothing_could_use_is_refused(client, writable, sql):
    sql, message = sql.format(writable.as_uri()), "only for this request"
    connection, options = raw(client)
    with pytest.raises(pa.ArrowInvalid, match=message):
        connection.get_flight_info(statement(sql), options)
    with client.connect(cookies=True) as connection, connection.cursor() as cursor:
        with pytest.raises(Error, match=message):
            cursor.execute(sql)
        with pytest.raises(Error, match=message):
            cursor.executescript(sql)


def test_the_first_shell_may_still_define_a_view(client):
    connection, _ = raw(client, generic_options=[("grpc.primary_user_agent", "tonic/0.14.2")])
    headers = [(b"authorization", f"Bearer {client.token}".encode())]
    definition = statement("CREATE VIEW v AS SELECT 1")
    with pytest.raises(pa.ArrowInvalid, match="only for this request"):
        connection.get_flight_info(definition, flight.FlightCallOptions(headers=headers))
    with_cookie = flight.FlightCallOptions(headers=[*headers, (b"cookie", b"qc-session=new")])
    assert connection.get_flight_info(definition, with_cookie).schema.names == []


def test_a_script_that_writes_may_end_with_a_definition(client, folder):
    client.rows(f"COPY (SELECT 1 AS id) TO '{folder.as_uri()}/a.csv'; CREATE VIEW v AS SELECT 1")
    assert (folder / "a.csv").read_text() == "id\n1\n"


def test_a_tables_columns_have_sql_types(folder):
    types = {
        "id": (pa.int64(), "BIGINT"),
        "name": (pa.string(), "VARCHAR"),
        "price": (pa.decimal128(9, 4), "DECIMAL"),
        "day": (pa.date32(), "DATE"),
        "moment": (pa.timestamp("us"), "TIMESTAMP"),
        "paid": (pa.bool_(), "BOOLEAN"),
    }
    parquet.write_table(pa.table({name: pa.nulls(1, kind) for name, (kind, _) in types.items()}), folder / "a.parquet")
    spec = {"storage": [{"name": "s", "url": folder.as_uri()}], "tables": [{"name": "x", "location": folder.as_uri()}]}
    cluster = resource("QueryCluster", "typed", **spec)
    with local.serve(cluster, arguments=("--workers=0",)) as served, served.connect() as connection:
        schema = connection.adbc_get_table_schema("x")

    def described(column, key):
        return schema.field(column).metadata[f"ARROW:FLIGHT:SQL:{key}".encode()].decode()

    assert [described(name, "TYPE_NAME") for name in types] == [name for _, name in types.values()]
    assert (described("price", "PRECISION"), described("price", "SCALE")) == ("9", "4")


@pytest.mark.parametrize("later", ["1.5", "007"])
def test_a_type_that_changes_after_the_ticket_is_an_error(client, folder, later):
    connection, options = raw(client)
    query = statement(table(folder, {"a.csv": "n\n1\n"}) + "SELECT n FROM x")
    [endpoint] = connection.get_flight_info(query, options).endpoints
    table(folder, {"a.csv": "n\n22\n"})
    assert rows_of(connection.do_get(endpoint.ticket, options).read_all()) == [(22,)]
    table(folder, {"a.csv": f"n\n{later}\n"})
    with pytest.raises(pa.ArrowException, match="changed since its ticket"):
        connection.do_get(endpoint.ticket, options).read_all()


@pytest.mark.parametrize(
    ("sql", "offered"),
    [
        ("SELECT 1 WHERE TIMESTAMP '2026-01-01 00:00:00' < ?", [pa.timestamp("ms")]),
        ("SELECT ?::TIMESTAMP, CAST(? AS INT), ?::DATE", [pa.timestamp("ms"), pa.int32(), pa.date32()]),
        ("SELECT substr('abc', ?), sqrt(?)", [pa.int64(), pa.float64()]),
        ("SELECT coalesce(?, id), CASE WHEN ? THEN id ELSE ? END FROM t", [pa.int64(), pa.bool_(), pa.int64()]),
        ("SELECT id FROM t WHERE id IN (?, ?) LIMIT ?", [pa.int64()] * 3),
        ("SELECT ?, upper(?)", [pa.string()] * 2),
    ],
    ids=range(6),
)
def test_parameters_are_offered_in_types_that_jdbc_can_bind(client, sql, offered):
    with client.connect() as connection, connection.cursor() as cursor:
        assert cursor.adbc_prepare(sql).types == offered


def test_a_timestamp_parameter_keeps_its_microseconds(client):
    moment = datetime.datetime(2026, 1, 1, 0, 0, 0, 1)
    assert client.rows("SELECT TIMESTAMP '2026-01-01 00:00:00.000001' = ?, ?::TIMESTAMP", (moment, moment)) == [
        (True, moment)
    ]
