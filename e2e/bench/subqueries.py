"""A correlated subquery of each kind beside DuckDB, and how its time grows on ten times the rows."""

import sys

import duckdb

from harness import local, tpch
from harness.sql import rows_of

from .clusters import connected, over_files
from .timing import heading, row, taking_turns

OWN = "FROM orders WHERE o_custkey = c_custkey"
LARGER = "FROM orders WHERE o_custkey = c_custkey AND o_totalprice > c_acctbal * 30"
# Each is a value for a customer.
KINDS = {
    "`EXISTS`": f"EXISTS (SELECT 1 {OWN} AND o_orderstatus = 'P')",
    "`IN`": f"'P' IN (SELECT o_orderstatus {OWN})",
    "`ALL`": f"c_acctbal * 10 < ALL (SELECT o_totalprice {OWN})",
    "an aggregate": f"(SELECT count(*) {OWN})",
    "an aggregate, by an inequality too": f"(SELECT count(*) {LARGER})",
    "`ORDER BY … LIMIT 1`": f"(SELECT o_orderkey {OWN} ORDER BY o_orderdate, o_orderkey LIMIT 1)",
    "a window": f"(SELECT max(n) FROM (SELECT rank() OVER (ORDER BY o_orderdate) AS n {OWN}) ranked)",
    "a set operation": f"(SELECT count(*) FROM (SELECT o_orderstatus {OWN} UNION SELECT o_orderpriority {OWN}) merged)",
    "two levels": f"""EXISTS (SELECT 1 {OWN} AND EXISTS (
        SELECT 1 FROM lineitem WHERE l_orderkey = o_orderkey AND l_extendedprice < c_acctbal))""",
}
QUERIES = {
    kind: f"SELECT sum(CAST(value AS BIGINT))::BIGINT FROM (SELECT {value} AS value FROM customer) each_customer"
    for kind, value in KINDS.items()
} | {
    "`LATERAL`": f"""SELECT sum(o_orderkey)::BIGINT FROM customer,
        LATERAL (SELECT o_orderkey {OWN} ORDER BY o_totalprice DESC, o_orderkey LIMIT 3) largest"""
}


def _times(scale: int, rounds: int) -> list[list[float]]:
    """Ours and DuckDB's, for each query."""
    data, duck, times = tpch.data(scale), duckdb.connect(), []
    duck.execute("SET enable_progress_bar = false")
    for table in tpch.TABLES:
        duck.read_parquet(f"{data}/{table}/*.parquet").create_view(table)
    with local.serve(over_files(data)) as client, connected(client) as ours:
        for kind, sql in QUERIES.items():
            if rows_of(ours(sql)) != duck.execute(sql).fetchall():
                sys.exit(f"{kind} does not give DuckDB's answer")
            times.append(taking_turns([ours, lambda sql: duck.sql(sql).to_arrow_table()], sql, rounds))
    return times


def measure() -> None:
    small, large = _times(1, rounds=5), _times(10, rounds=1)
    print(heading("correlated through", "scale factor 1, s", "to DuckDB", "growth to scale factor 10", "DuckDB's"))
    for kind, (ours, duck), (ours_large, duck_large) in zip(QUERIES, small, large, strict=True):
        print(row(kind, ours, ours / duck, ours_large / ours, duck_large / duck))
