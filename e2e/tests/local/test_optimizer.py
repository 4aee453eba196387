"""Each rule changes the plan where it should, and never the answer."""

import re

import pyarrow as pa
import pytest
from pyarrow import parquet

from differential import RULES, without
from harness import local

SALES = 4000


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    root, sales = tmp_path_factory.mktemp("shop"), range(SALES)
    tables = {
        "sales": {
            "id": sales,
            "item": [None if n % 97 == 0 else n % 400 for n in sales],
            "buyer": [n % 1000 for n in sales],
            "note": [str(n % 7) if n % 400 == 5 else "text" for n in sales],
        },
        "items": {"id": [*range(399), None], "name": [f"item {n}" for n in range(400)]},
        "buyers": {"id": range(1000), "favourite": [n % 400 for n in range(1000)]},
        "signed": {
            "id": range(1000),
            "f": [{1: 0.0, 900: -0.0}.get(n, n + 0.5 if n < 500 else -n) for n in range(1000)],
        },
    }
    for name, columns in tables.items():
        parquet.write_table(pa.table(columns), root / f"{name}.parquet", row_group_size=500)
    settings = {"qc.optimize_from_rows": 0, "datafusion.optimizer.repartition_file_min_size": 1}
    cluster = local.resource(
        "QueryCluster",
        "shop",
        workers={"replicas": 2},
        storage=[{"name": "here", "url": root.as_uri()}],
        tables=[{"name": name, "location": f"{root.as_uri()}/{name}.parquet"} for name in tables],
        session={"settings": settings},
    )
    with local.serve(cluster) as client:
        yield client.distributed(), root


@pytest.fixture
def client(shop):
    return shop[0]


def plan(client, sql):
    return "\n".join(client.column(f"EXPLAIN {sql}"))


def is_narrowed(client, sql):
    return plan(client, sql).count("RightSemi") > plan(without(client, "narrow_by_keys"), sql).count("RightSemi")


def assert_same_rows(client, sql):
    expected = without(client, *RULES).with_headers({"x-qc-set-qc.distribution": "off"}).rows(sql)
    assert expected
    for distribution in ["off", "always"]:
        rows = client.with_headers({"x-qc-set-qc.distribution": distribution}).rows(sql)
        assert sorted(rows, key=repr) == sorted(expected, key=repr)


def first_join(client, sql):
    """The keys of the join that is nearest to the scan of sales."""
    above = plan(client.with_headers({"x-qc-set-qc.distribution": "off"}), sql).split("sales.parquet")[0]
    return re.findall(r"HashJoinExec.*?on=\[(.*?)\]", above)[-1]


def test_the_selective_join_comes_first_wherever_it_is_written(client):
    sql = "SELECT s.id FROM sales s JOIN buyers b ON s.buyer = b.id JOIN items i ON s.item = i.id WHERE i.id < 9"
    assert "item@" in first_join(client, sql)
    assert "buyer@" in first_join(without(client, "order_joins"), sql)
    as_written = client.with_headers({"x-qc-set-datafusion.optimizer.join_reordering": "false"})
    assert plan(as_written, sql) == plan(without(as_written, "order_joins"), sql)
    assert_same_rows(client, sql)


def test_a_subquery_tests_rows_before_they_are_joined(client):
    sql = """SELECT s.id FROM sales s JOIN buyers b ON s.buyer = b.id
        WHERE s.item IN (SELECT id FROM items WHERE name = 'item 5')"""
    assert "item@" in first_join(client, sql)
    assert_same_rows(client, sql)


@pytest.mark.parametrize("condition", ["s.note::INT = b.id", "s.buyer = b.id AND s.note::INT <= b.favourite"])
def test_an_expression_that_can_fail_meets_no_more_rows_than_as_written(client, condition):
    sql = f"""SELECT count(*) FROM (SELECT * FROM items WHERE name LIKE '% 5' OR length(name) > 99) i
        JOIN sales s ON s.item = i.id JOIN (SELECT * FROM buyers WHERE id < 7) b ON {condition}"""
    assert_same_rows(client, sql)


def test_two_columns_of_one_table_that_equal_the_same_key_stay_equal(client):
    sql = """SELECT s.id FROM sales s JOIN buyers b ON s.buyer = b.id AND s.item = b.id
        JOIN items i ON i.id = b.favourite AND i.id = s.item WHERE i.name LIKE '%7'"""
    assert_same_rows(client, sql)


def test_more_joins_than_are_ordered_at_once(client):
    joins = " ".join(f"JOIN items i{n + 1} ON i{n}.id = i{n + 1}.id" for n in range(13))
    assert_same_rows(client, f"SELECT i0.name, i13.name AS last FROM items i0 {joins} WHERE i7.name = 'item 5'")


FEW = "(SELECT * FROM items WHERE name = 'item 5' OR id IS NULL)"
TOTALS = "(SELECT item, count(*) AS n FROM sales GROUP BY item)"


@pytest.mark.parametrize(
    ("source", "narrowed"),
    [
        (f"{FEW} i JOIN {TOTALS} t ON i.id = t.item", True),
        (f"{FEW} i LEFT JOIN {TOTALS} t ON i.id = t.item", True),
        (f"{FEW} i WHERE 5 < (SELECT count(*) FROM sales WHERE item = i.id)", True),
        ("items i WHERE name LIKE '%5' AND name LIKE 'i%' AND EXISTS (SELECT 1 FROM sales WHERE item = i.id)", True),
        (f"{FEW} i RIGHT JOIN {TOTALS} t ON i.id = t.item", False),
        (f"{FEW} i FULL JOIN {TOTALS} t ON i.id = t.item", False),
        (f"{FEW} i JOIN {TOTALS} t ON (i.id IS NOT DISTINCT FROM t.item)", False),
        (f"{FEW} i JOIN {TOTALS} t ON i.id = t.n - 5", False),
        (f"{FEW} i JOIN (SELECT * FROM {TOTALS} ORDER BY item LIMIT 9) t ON i.id = t.item", False),
        (f"{FEW} i JOIN (SELECT item, count(*) FROM sales GROUP BY ROLLUP (item)) t ON i.id = t.item", False),
        (f"items i JOIN {TOTALS} t ON i.id = t.item", False),
    ],
)
def test_rows_are_dropped_early_only_if_they_can_have_no_partner(client, source, narrowed):
    sql = f"SELECT * FROM {source}"
    assert is_narrowed(client, sql) == narrowed
    assert_same_rows(client, sql)


def test_keys_do_not_come_from_a_second_roll_of_the_dice(client):
    sql = f"SELECT * FROM (SELECT * FROM items WHERE name LIKE '%5' AND random() < 0.5) i JOIN {TOTALS} t ON id = item"
    assert plan(client, sql).count("random()") == plan(without(client, *RULES), sql).count("random()")


def test_reading_keys_again_does_not_count_against_the_scan_limit(shop):
    client, root = shop
    limit = sum((root / f"{name}.parquet").stat().st_size for name in ["items", "sales"])
    guarded = client.with_headers({"x-qc-extensions": "guardrails", "x-qc-set-guardrails.max_scan_bytes": str(limit)})
    sql = f"SELECT n FROM {FEW} i JOIN {TOTALS} t ON i.id = t.item"
    assert is_narrowed(client, sql)
    assert guarded.column(sql) == [10]


TWO_IDS = "SELECT s.id AS sale, b.id AS buyer FROM sales s JOIN buyers b ON s.buyer = b.id GROUP BY s.id, b.id"
ONE_ITEM = "(SELECT id + 700 AS n FROM items WHERE name LIKE '% 5' AND name LIKE 'i%') i"


@pytest.mark.parametrize("while_reading", ["false", "true"])
@pytest.mark.parametrize(
    ("source", "rows"),
    [
        (f"{ONE_ITEM} JOIN ({TWO_IDS}) t ON n = t.buyer", 4),
        (f"{ONE_ITEM} JOIN (sales s JOIN buyers b ON s.buyer = b.id AND s.id + b.id > 0) ON n = b.id", 4),
        (f"sales s JOIN buyers b ON s.buyer = b.id LEFT JOIN items o ON o.id = s.item JOIN {ONE_ITEM} ON n = b.id", 4),
        (f"{ONE_ITEM} JOIN (SELECT id, favourite FROM buyers LIMIT 100) b ON n = b.id", 0),
        ("signed a JOIN signed b ON a.f = b.f WHERE a.id = 1", 2),
    ],
    ids=["two ids below a group", "two ids below a join", "two ids below an outer join", "a limit", "minus zero"],
)
def test_a_joins_filter_drops_no_row_that_belongs_in_the_answer(client, source, rows, while_reading):
    settings = {"execution.parquet.pushdown_filters": while_reading, "execution.target_partitions": "1"}
    client = client.with_headers({f"x-qc-set-datafusion.{key}": value for key, value in settings.items()})
    for one in [client, without(client, *RULES)]:
        assert len(one.rows(f"SELECT 1 FROM {source}")) == rows


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL"])
@pytest.mark.parametrize("columns", ["s.note, s.buyer, s.id", "s.id"], ids=["reordered", "narrowed"])
def test_a_sort_merge_joins_condition_reads_the_columns_that_it_names(client, kind, columns):
    sql = f"SELECT {columns}, b.id AS b FROM sales s {kind} JOIN buyers b ON s.id = b.id AND s.item <= b.favourite"
    merging = client.with_headers({"x-qc-set-datafusion.optimizer.prefer_hash_join": "false"})
    assert "SortMergeJoin" in plan(merging, sql)
    rows = merging.rows(sql)
    assert sum(None not in row for row in rows) == 989
    assert sorted(rows, key=repr) == sorted(client.rows(sql), key=repr)
