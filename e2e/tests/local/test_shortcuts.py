"""The quicker ways to join, group and compute windows and decimals give DuckDB's rows, also where they give up."""

from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from differential.switches import SHORTCUTS

ROWS = range(3000)
COLUMNS = {
    "id": ROWS,
    "basket": pa.array([n // 4 for n in ROWS], pa.int32()),
    # In order at first, and then not.
    "relapse": [n // 3 if n < 1700 else n % 50 for n in ROWS],
    "sparse": [None if n % 17 == 0 else (n * 7919 % 3000 - 1500) * 1_000_003 for n in ROWS],
    "few": [None if n % 11 == 0 else n % 5 for n in ROWS],
    "kind": [None if n % 7 == 0 else f"a text that is not inlined {n % 3}" for n in ROWS],
    "price": [None if n % 13 == 0 or n // 4 % 9 == 0 else Decimal(n * 37 % 700 - 300) / 100 for n in ROWS],
    "huge": [Decimal(n - 1500) * (10**21 if n % 1000 == 999 else 1) for n in ROWS],
}
TOTALS = "count(*), count(price), sum(price), sum(few) FILTER (WHERE id % 3 = 0), min(kind), max(id), avg(few)"
FRAMES = [
    "ORDER BY few",
    "ORDER BY few DESC NULLS LAST RANGE BETWEEN CURRENT ROW AND CURRENT ROW",
    "ORDER BY id ROWS 2 PRECEDING",
    "ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING",
    "ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
    "ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING",
]
SMALL = "(FROM t WHERE id % 40 = 0)"
QUERIES = {
    "filter_probe_rows": [
        f"SELECT a.id, b.id AS other FROM {SMALL} a JOIN t b ON a.sparse = b.sparse",
        f"SELECT a.id, b.id AS other FROM {SMALL} a LEFT JOIN t b ON a.basket = b.basket AND a.kind = b.kind",
        f"SELECT id FROM t WHERE sparse IN (SELECT sparse FROM {SMALL})",
        f"SELECT id FROM {SMALL} a WHERE NOT EXISTS (FROM t WHERE t.basket = a.basket AND t.few > a.few)",
    ],
    "group_sorted_runs": [
        f"SELECT basket, {TOTALS} FROM t GROUP BY 1",
        f"SELECT relapse, {TOTALS} FROM t GROUP BY 1",
        "SELECT DISTINCT basket % 2, basket FROM t",
    ],
    "subtotals_from_groups": [
        f"SELECT kind, few, basket, grouping(few), {TOTALS} FROM t GROUP BY ROLLUP (kind, few, basket)",
        f"SELECT kind, few, id % 2, {TOTALS} FROM t GROUP BY CUBE (kind, few, id % 2)",
        "SELECT kind, few, count(*) FROM t GROUP BY GROUPING SETS ((few), (kind, few), (), (few), (kind, few))",
        "SELECT kind, few FROM t GROUP BY ROLLUP (kind, few)",
    ],
    "batch_window_partitions": [
        *(
            f"SELECT id, sum(price) OVER w, sum(few) OVER w, count(kind) OVER w, count(*) OVER w FROM t "
            f"WINDOW w AS (PARTITION BY relapse {frame})"
            for frame in FRAMES
        ),
        "SELECT id, rank() OVER w, dense_rank() OVER w FROM t WINDOW w AS (PARTITION BY relapse ORDER BY kind, few)",
        "SELECT id, row_number() OVER w, lag(kind) OVER w, lead(price, 2) OVER w, lag(id, -1) OVER w, lag(id, 0) OVER w"
        " FROM t WINDOW w AS (PARTITION BY kind, relapse ORDER BY id)",
    ],
}
OTHERS = [
    f"SELECT a.id, b.id AS other FROM {SMALL} a FULL JOIN t b ON a.sparse = b.sparse",
    f"SELECT a.id, b.id AS other FROM {SMALL} a JOIN t b ON a.sparse IS NOT DISTINCT FROM b.sparse",
    f"SELECT id FROM t WHERE sparse NOT IN (SELECT sparse FROM {SMALL} WHERE sparse IS NOT NULL)",
    f"SELECT kind, few, {TOTALS} FROM t WHERE id % 2 = 2 GROUP BY ROLLUP (kind, few)",
    "SELECT id, lag(price IGNORE NULLS) OVER w, lag(id, 1, -1) OVER w FROM t"
    " WINDOW w AS (PARTITION BY basket ORDER BY id)",
    "SELECT sum(n) FROM (SELECT rank() OVER (PARTITION BY greatest(x, 20) ORDER BY x % 9) n"
    " FROM (SELECT -a.id * (b.id - 1) x FROM t a, t b WHERE b.id < 9)) WHERE n > 0",
    "SELECT id, price * (1 - price), price + huge, huge * 2 - price FROM t",
    "SELECT few, sum(price * (1 + price)), max(huge - price) FROM t GROUP BY 1",
    "SELECT id FROM t WHERE NOT (few > 1 AND price < 1 AND kind <> 'x') OR (few = 4 AND id IN (4, 9))",
    "SELECT id FROM t WHERE basket > 700 AND id > 0 AND 12 % basket = 12",
    "SELECT kind, length(repeat(kind, 50)), max(length(lpad(kind, (id % 70)::INT, '-'))) FROM t "
    "GROUP BY ROLLUP (kind, length(repeat(kind, 50)))",
    "SELECT array_transform([id], LAMBDA x: x + 1), count(*) OVER (PARTITION BY replace(kind, 'a', 'b')) FROM t",
    "SELECT basket, max(array_transform([id], LAMBDA x: x + 1)[1])"
    " FROM (SELECT basket, id FROM t ORDER BY few, id LIMIT 9) GROUP BY 1",
    'SELECT "value 1", max(repeat("value 1", 2)) FROM (SELECT kind AS "value 1" FROM t) GROUP BY 1',
    "SELECT id, max(repeat(kind, few)) OVER (PARTITION BY replace(kind, '2', '1') ORDER BY id) FROM t WHERE id < 300",
]


@pytest.fixture(scope="module")
def file(writable):
    parquet.write_table(pa.table(COLUMNS), writable / "shortcuts.parquet", row_group_size=500)
    return writable / "shortcuts.parquet"


def over(file, sql):
    return f"WITH t AS (FROM '{file}') {sql}"


def in_batches(client, rows):
    settings = {"execution.batch_size": rows, "optimizer.repartition_file_min_size": 1}
    return client.with_settings({f"datafusion.{name}": value for name, value in settings.items()})


def check(client, file, sql):
    expected = duckdb.sql(over(file, sql)).fetchall()
    for rows in [50, 8192]:
        ours = in_batches(client, rows).rows(over(file.as_uri(), sql))
        assert sorted(ours, key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize(("setting", "sql"), [(setting, sql) for setting, all in QUERIES.items() for sql in all])
def test_a_shortcut_gives_the_right_rows(anywhere, file, setting, sql):
    check(anywhere, file, sql)
    assert in_batches(anywhere, 50).has_counted(over(file.as_uri(), sql), SHORTCUTS[setting])


@pytest.mark.parametrize("setting", SHORTCUTS)
def test_a_shortcut_can_be_switched_off(anywhere, file, setting):
    without = in_batches(anywhere, 50).with_settings({f"qc.{setting}": "false"})
    assert not without.has_counted(over(file.as_uri(), QUERIES[setting][0]), SHORTCUTS[setting])


@pytest.mark.parametrize("sql", OTHERS)
def test_what_lies_beside_a_shortcut_gives_the_right_rows(anywhere, file, sql):
    check(anywhere, file, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(id + 9223372036854770000) OVER (PARTITION BY basket ORDER BY id) FROM t",
        "SELECT sum(id + 9223372036854770000) FROM t GROUP BY basket",
        "SELECT sum(id + 9223372036854770000) FROM t GROUP BY ROLLUP (id)",
        "SELECT huge * huge FROM t",
    ],
)
def test_an_overflow_is_still_an_error(anywhere, file, sql):
    assert "overflow" in anywhere.refusal(over(file.as_uri(), sql)).lower()
