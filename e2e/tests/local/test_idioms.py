"""The SQL of other engines. `idioms/*.yaml` has the queries that DuckDB judges."""

import re

import pytest
from adbc_driver_manager import Error

from differential.answers import Failure
from harness.system import ROOT
from idioms.cases import Case, engines, load


@pytest.fixture(scope="module")
def both():
    with engines() as both:
        yield both


@pytest.fixture(scope="module")
def plain(both):
    """A client with no extension."""
    return both.ours.client


@pytest.mark.parametrize("case", load(), ids=lambda case: f"{case.engine}: {case.sql[:80]}")
def test_the_workers_give_what_the_query_means(both, case):
    found = both.found(case)
    if case.refusal:
        assert isinstance(found, Failure), case.sql
        assert case.refusal in found.message
        return
    assert not isinstance(found, Failure), case.sql
    assert case.agrees(both.expected(case), found) == (case.differs is None), case.sql
    if case.differs:
        assert case.differs in (ROOT / "docs/sql.md").read_text()


@pytest.mark.parametrize(
    "test",
    [
        "WHERE EXISTS (SELECT 1 {})",
        "WHERE NOT EXISTS (SELECT 1 {})",
        "WHERE o.id > 105 OR EXISTS (SELECT 1 {})",
        "WHERE 1 < (SELECT count(*) {})",
        "WHERE EXISTS (SELECT 1 {} GROUP BY qty HAVING count(*) > 1)",
        ", LATERAL (SELECT qty {} ORDER BY qty LIMIT 1) smallest",
    ],
)
def test_the_inner_of_two_subqueries_is_joined_by_its_keys(both, plain, test):
    inner = test.format("FROM order_items i WHERE i.order_id = o.id AND qty > c.id")
    sql = f"SELECT id, (SELECT count(*) FROM (FROM orders WHERE customer_id = c.id) o {inner}) FROM customers c"
    case, plan = Case(sql, "subqueries"), plain.table(f"EXPLAIN {sql}")
    assert case.agrees(both.expected(case), both.found(case))
    assert set(re.findall(r"\w+JoinExec", str(plan.to_pylist()))) == {"HashJoinExec"}


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("SELECT ts::date, ts, 1 AS a, 2 AS a FROM events", ["ts", "ts", "a", "a"]),
        ("SELECT year(ts), if(id > 1, 1, 0) + 1 FROM events", ["year(ts)", "if(id > 1, 1, 0) + 1"]),
        ("SELECT email FROM contacts", ["email"]),
        ("SELECT nvl2(id, 1, 2) FROM events", ["nvl2(events.id,Int64(1),Int64(2))"]),
        ("SELECT address.* FROM customers", ["city", "zip"]),
        ("SELECT n FROM generate_series(1, 2) n", ["n"]),
        ("SELECT * FROM UNNEST([1, 2])", ["UNNEST(make_array(Int64(1),Int64(2)))"]),
        (
            "PIVOT orders ON status IN ('paid', 'open' AS due) USING sum(amount) GROUP BY coupon",
            ["coupon", "paid", "due"],
        ),
    ],
)
def test_a_result_has_the_names_that_were_written(plain, sql, names):
    assert plain.table(sql).column_names == names


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT json_get_int('{}', 'a')", "'json_get_int': it belongs to the extension \"json\""),
        ("SELECT '{}' ->> 'a'", 'the operator ->> cannot be used: it belongs to the extension "json"'),
        ("SELECT 1,\n  lenght('a')", "at line 2, column 3: Invalid function 'lenght'; did you mean \"length\"?"),
        ("""SELECT from_json('{"a": 2.9}', 'a INT')""", "2.9"),
        ("SELECT 2.0 ^ 3", "power"),
        ("FROM orders POSITIONAL JOIN events", "POSITIONAL"),
        ("SELECT year(1, 2)", "year takes (time)"),
        ("SELECT year(ts) OVER () FROM events", "year is neither an aggregate nor a window function"),
        ("SELECT name COLLATE nocase FROM customers", "COLLATE is not supported"),
        ("SELECT * FROM orders CROSS APPLY UNNEST(lines)", "APPLY (use JOIN LATERAL) is not supported"),
        ("SELECT * FROM orders MATCH_RECOGNIZE (PATTERN (a) DEFINE a AS true)", "MATCH_RECOGNIZE is not supported"),
        ("SELECT * FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol", "one comparison with >=, >, <= or <"),
        ("SELECT random() AS r, r + 1", "r is random"),
        ("SELECT last_day(DATE '2024-01-01' + CAST(random() * 99 AS INT))", "cannot take a random argument"),
        (f"SELECT {'last_day(' * 20}DATE '2024-01-01'{')' * 20}", "nested too deeply"),
        (f"SELECT 1 AS a0, {', '.join(f'a{n} + a{n} AS a{n + 1}' for n in range(40))}", "too large to use again"),
        ('SELECT ab FROM (SELECT 1 AS "Ab", 2 AS "AB") t', "Ambiguous reference"),
        ("SELECT 1 FROM customers WHERE email IN (SELECT email FROM contacts)", 'own column, write "Email"'),
        ("FROM customers c WHERE EXISTS (FROM contacts WHERE lower(email) = c.email)", 'own column, write "Email"'),
        ("FROM contacts NATURAL JOIN customers", "use USING or ON"),
        (f'{"SELECT a FROM (SELECT 1) u, LATERAL (" * 11}SELECT 1 AS "A"{") t" * 11}', "nested more than 8 deep"),
        ("SELECT 1 FROM events WHERE EXISTS (SELECT 1 FROM orders, employees WHERE id = 1)", "Ambiguous reference"),
    ],
)
def test_a_refusal_says_what_is_wrong_in_a_line(plain, sql, message):
    with pytest.raises(Error) as refusal:
        plain.rows(sql)
    assert message in str(refusal.value)
    assert "Span(" not in str(refusal.value)


@pytest.mark.parametrize("sql", ["SELECT frobnicate(1)", "SELECT * FROM vat_rates", "SELECT * FROM 'x.csv'"])
def test_a_name_that_is_like_no_other_gets_no_suggestion(plain, sql):
    with pytest.raises(Error) as refusal:
        plain.rows(sql)
    assert "you mean" not in str(refusal.value)


def test_an_outer_name_goes_before_an_inner_one_in_another_case(plain):
    sql = 'SELECT id FROM customers WHERE EXISTS (SELECT 1 FROM contacts WHERE "Email" = email) ORDER BY id'
    assert plain.column(sql) == [1, 7]


def test_idioms_take_parameters(plain):
    sql = "SELECT day(DATE '2024-01-01' + INTERVAL (CAST(? AS INT)) DAY), if(id = ?, email, 'x') FROM contacts"
    assert plain.rows(f"{sql} WHERE id = 1", (3, 1)) == [(4, "ann@shop.com")]


@pytest.mark.parametrize("extension", ["spark", "trino"])
def test_an_extension_takes_what_worked_without_it(plain, extension):
    client = plain.with_headers({"x-qc-extensions": extension}).distributed()
    sql = """SELECT date_trunc('month', hired)::date::text, date_add(hired, 3)::text, add_months(hired, id)::text,
        date_add('day', 2, hired)::text, trunc(2.5), extract(year FROM hired), substring(name, id, 2),
        avg(salary) OVER (ORDER BY id ROWS 1 PRECEDING)
        FROM employees WHERE id = 1"""
    assert client.rows(sql) == [("2018-03-01", "2018-03-18", "2018-04-15", "2018-03-17", 2.0, 2018, "Ad", 200)]


def test_a_list_in_from_needs_no_join(plain):
    assert "Join" not in str(plain.rows("EXPLAIN SELECT id, s FROM events LEFT JOIN UNNEST(scores) t(s) ON true"))
