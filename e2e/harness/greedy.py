"""Queries over TPC-H that want more memory or time than a small pod has."""

import random


def chained(levels: int, step: str, first: str = "SELECT n_nationkey a FROM nation") -> str:
    """CTEs that each make `a` from the one before. The last is named `last`."""
    names = [f"c{level}" for level in range(levels)] + ["last"]
    steps = [f"{name} AS (SELECT {step} a FROM {earlier})" for earlier, name in zip(names, names[1:], strict=False)]
    return f"WITH c0 AS ({first}), {', '.join(steps)}"


CASE = "CASE WHEN a > 1 THEN a ELSE a + 1 END"
WIDE = "s || repeat('x', 200000)"
NUMBERS = "(SELECT value % 1000 k, md5(value::TEXT) s FROM range({}))"
WIDE_VALUES = {
    "wide values in a window": f"SELECT max(m) FROM (SELECT max({WIDE}) OVER () m FROM {NUMBERS.format(200_000)})",
    "wide keys of a window": f"SELECT rank() OVER (PARTITION BY {WIDE}) FROM {NUMBERS.format(200_000)}",
    "wide values in groups": f"SELECT max({WIDE}) FROM {NUMBERS.format(200_000)} GROUP BY k",
}
KNOWN = {
    **WIDE_VALUES,
    "temporary table": "CREATE TABLE m (a BIGINT); INSERT INTO m SELECT * FROM generate_series(1, 150000000)",
    "chained CTEs": f"{chained(9, CASE)} SELECT count(*) FROM last WHERE a > 3",
    "ordered array_agg": """SELECT max(cardinality(a)), max(a[1])
        FROM (SELECT array_agg(l_comment ORDER BY l_linenumber) a FROM lineitem GROUP BY l_orderkey)""",
    "window over all rows": """SELECT max(total), max(l_comment), max(l_shipinstruct)
        FROM (SELECT sum(l_quantity) OVER () total, l_comment, l_shipinstruct FROM lineitem)""",
    "unnest of a series": """SELECT count(*), max(day) FROM (
        SELECT unnest(generate_series(o_orderdate, date '2026-12-31', interval '1 day')) AS day
        FROM (SELECT o_orderdate FROM orders ORDER BY o_orderkey LIMIT 50000))""",
    "join without a key": "SELECT count(*) FROM lineitem a, lineitem b WHERE a.l_tax + b.l_tax < 0",
    "large join": """SELECT count(*), max(a.l_comment), max(b.l_comment)
        FROM lineitem a JOIN lineitem b ON a.l_orderkey = b.l_orderkey AND a.l_linenumber = b.l_linenumber""",
}


def query(rng: random.Random) -> str:
    """One that may succeed, fail for want of memory, or run for hours."""
    key = rng.choice(["l_orderkey", "l_partkey", "l_suppkey", "l_shipdate", "l_returnflag", "l_comment"])
    size = rng.choice([10, 1000, 100_000, 10_000_000, 2_000_000_000])
    value = rng.choice(
        [
            "l_comment",
            "l_extendedprice",
            f"repeat(l_comment, {size})",
            f"lpad(l_shipmode, {size}, l_comment)",
            f"range(l_linenumber, {size})",
            f"array_repeat(l_comment, {size})",
            " || ".join(["l_comment"] * min(size, 300)),
            f"replace(repeat('a', {min(size, 100_000)}), 'a', l_comment)",
        ]
    )
    rows = f"(SELECT {key} k, l_orderkey o, {value} v FROM lineitem)"
    aggregate = rng.choice(
        [
            "array_agg(v)",
            "array_agg(v ORDER BY o)",
            "array_agg(DISTINCT v)",
            "string_agg(v::TEXT, ',' ORDER BY o)",
            "string_agg(v::TEXT, ',')",
            "count(DISTINCT v)",
            "median(o)",
            "max(v)",
        ]
    )
    window = rng.choice(
        [
            "count(v) OVER ()",
            "max(v) OVER (PARTITION BY k)",
            "ntile(10) OVER (ORDER BY k)",
            "count(*) OVER (ORDER BY k)",
            "array_agg(o) OVER (PARTITION BY k)",
            "array_agg(o) OVER (ORDER BY o)",
            "lag(v, 1000000) OVER (PARTITION BY k ORDER BY o)",
        ]
    )
    join = rng.choice(["JOIN", "LEFT JOIN", "FULL JOIN"])
    return rng.choice(
        [
            f"SELECT * FROM {rows}",
            f"SELECT * FROM {rows} ORDER BY k",
            f"SELECT * FROM {rows} ORDER BY k LIMIT 1000000",
            f"SELECT DISTINCT k, v FROM {rows}",
            f"SELECT k, {aggregate} FROM {rows} GROUP BY k",
            f"SELECT {aggregate} FROM {rows}",
            f"SELECT v, {window} FROM {rows}",
            f"SELECT a.v, b.v w FROM {rows} a {join} {rows} b ON a.k = b.k",
            f"SELECT a.v, b.v w FROM {rows} a {join} {rows} b ON a.o < b.o",
            f"SELECT v FROM {rows} WHERE k NOT IN (SELECT k FROM {rows} WHERE o % 2 = 0)",
            f"CREATE TABLE m AS SELECT * FROM {rows}; SELECT count(*) FROM m",
            f"{chained(rng.choice([5, 25, 40]), 'a || a', 'SELECT l_comment a FROM lineitem')} SELECT a FROM last",
            f"{chained(rng.choice([20, 200]), CASE)} SELECT * FROM last WHERE a > 3 ORDER BY a LIMIT 3",
            "WITH RECURSIVE r AS (SELECT 'a' s UNION ALL SELECT s || s FROM r) SELECT max(length(s)) FROM r",
            "WITH RECURSIVE r AS (SELECT 1 n UNION ALL SELECT n + 1 FROM r, range(3)) SELECT max(n) FROM r",
            f"SELECT length(repeat('abc', {size})), cardinality(range({size}))",
        ]
    )
