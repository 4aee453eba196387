"""Dates in CSV and JSON, however they are spelt."""

import json
from datetime import UTC, date, datetime

import pandas
import pytest
from adbc_driver_manager import Error

from harness import local
from harness.files import table
from harness.local import resource

# In no spelling but the year-first ones does the order of the texts agree with that of the days.
MOMENTS = [datetime(2025, 12, 30, 9, 5, 1), datetime(2026, 2, 3, 23, 59, 59), datetime(2026, 11, 28, 14, 30)]
DAYS = [moment.date() for moment in MOMENTS]
SPELLINGS = ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%Y-%m-%d"]
UNCLEAR = {"a.csv": "id,day\n1,01/02/2026\n2,02/01/2026\n"}


def spelt(kind, pattern):
    frame = pandas.DataFrame({"id": [1, 2, 3, 4], "day": [*(moment.strftime(pattern) for moment in MOMENTS), None]})
    return {f"a.{kind}": frame.to_csv(index=False) if kind == "csv" else frame.to_json(orient="records", lines=True)}


@pytest.mark.parametrize("kind", ["csv", "json"])
@pytest.mark.parametrize("pattern", SPELLINGS)
def test_dates_and_times_are_read_in_their_usual_spellings(client, folder, kind, pattern):
    for time, expected in [("", DAYS), (" %H:%M:%S", MOMENTS)]:
        create = table(folder, spelt(kind, pattern + time))
        assert client.column(f"{create} SELECT day FROM x ORDER BY day") == [*expected, None]
        assert client.column(f"{create} SELECT id FROM x WHERE day >= '2026-02-01' ORDER BY id") == [2, 3]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("28.1.2026", date(2026, 1, 28)),
        ("28.11.2026 14:30", datetime(2026, 11, 28, 14, 30)),
        ("11/28/2026 2:30:00 PM", datetime(2026, 11, 28, 14, 30)),
        ("28-NOV-2026", date(2026, 11, 28)),
        ("31.12.9999", date(9999, 12, 31)),
        ("31.12.9999 23:59:59", datetime(9999, 12, 31, 23, 59, 59)),
        ("31.02.2026", "31.02.2026"),
        ("10.20.30", "10.20.30"),
    ],
)
def test_a_value_is_a_date_only_if_it_is_one(client, folder, text, value):
    create = table(folder, {"a.csv": f"id,day\n1,{text}\n"})
    assert client.value(f"{create} SELECT day FROM x") == value


def test_json_timestamps_are_compared_as_instants(anywhere, folder):
    texts = ["2026-11-28T01:00:00+09:00", "2026-11-27T20:00:00.250Z"]
    create = table(folder, {"a.json": json.dumps([{"id": id, "ts": text} for id, text in enumerate(texts)])})
    assert anywhere.column(f"{create} SELECT id FROM x WHERE ts > '2026-11-27T18:00:00Z'") == [1]
    latest = anywhere.value(f"{create} SELECT max(ts) FROM x")
    assert latest.replace(tzinfo=latest.tzinfo or UTC) == datetime(2026, 11, 27, 20, 0, 0, 250_000, UTC)
    assert anywhere.column(f"{create} SELECT substr(ts, 1, 13) FROM x ORDER BY ts") == [text[:13] for text in texts]


def test_other_text_in_a_column_or_a_nested_field_stays_text(client, folder):
    rows = [{"due": "28.11.2026", "more": {"day": "2026-11-28"}}, {"due": "soon", "more": None}]
    create = table(folder, {"a.json": json.dumps(rows)})
    assert client.table(f"{create} SELECT * FROM x").to_pylist() == rows


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT substr(day, 1, 5) FROM x WHERE id = 3", ["28.11"]),
        ("SELECT split_part(day, '.', 3) FROM x WHERE id = 1", ["2025"]),
        ("SELECT id FROM x WHERE day LIKE '%.2026' ORDER BY id", [2, 3]),
        ("SELECT day || '!' FROM x WHERE id = 3", ["28.11.2026!"]),
        ("SELECT concat(day, '!') FROM x WHERE id = 3", ["28.11.2026!"]),
        ("SELECT CAST(day AS VARCHAR) FROM x WHERE id = 3", ["28.11.2026"]),
        ("SELECT coalesce(day, 'never') FROM x WHERE id > 2 ORDER BY id", ["28.11.2026", "never"]),
        ("SELECT to_date(day, '%d.%m.%Y') FROM x WHERE id < 4 ORDER BY 1", DAYS),
        ("SELECT id FROM x WHERE day = '28.11.2026'", [3]),
        ("SELECT id FROM x WHERE day IN ('28.11.2026', '30.12.2025') ORDER BY id", [1, 3]),
        ("SELECT id FROM x WHERE day <> '' ORDER BY id", [1, 2, 3]),
        ("WITH c AS (SELECT id, day AS d FROM x) SELECT right(d, 4) FROM c WHERE id = 1", ["2025"]),
        ("CREATE VIEW v AS SELECT * FROM x; SELECT left(day, 2) FROM v WHERE id = 1", ["30"]),
        ("CREATE TABLE c AS SELECT * FROM x; SELECT left(day, 2) FROM c WHERE id = 1", ["30"]),
        ("SELECT left((SELECT day FROM x WHERE id = 1), 2)", ["30"]),
        ("SELECT left(d, 2) FROM x AS t(i, d) WHERE i = 1", ["30"]),
        ("WITH c(i, d) AS (SELECT * FROM x) SELECT substr(d, 1, 2) FROM c WHERE i = 1", ["30"]),
        ("SELECT CASE day WHEN '28.11.2026' THEN id END FROM x WHERE id = 3", [3]),
        ("SELECT id FROM x WHERE day IS NOT DISTINCT FROM '28.11.2026'", [3]),
        ("SELECT id FROM x WHERE day = ANY(['28.11.2026'])", [3]),
        ("SELECT id FROM x JOIN (VALUES ('28.11.2026'), ('never')) v(wanted) ON day = wanted", [3]),
        (
            "SELECT day FROM (SELECT id, day FROM x WHERE id = 3 UNION ALL SELECT 9, 'total') ORDER BY id",
            ["28.11.2026", "total"],
        ),
    ],
    ids=range(22),
)
def test_a_query_that_takes_the_column_for_text_gets_the_files_text(client, folder, sql, expected):
    assert client.column(table(folder, spelt("csv", "%d.%m.%Y")) + sql) == expected


def test_a_parameter_may_be_a_date_or_the_files_text(client, folder):
    sql = table(folder, spelt("csv", "%d.%m.%Y")) + "SELECT id FROM x WHERE day = ?"
    assert [client.rows(sql, (day,)) for day in [DAYS[2], "2026-11-28", "28.11.2026"]] == [[(3,)]] * 3


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_a_column_that_is_used_as_text_is_still_ordered_by_date(anywhere, folder, kind):
    def rows(sql):
        return anywhere.rows(table(folder, spelt(kind, "%d.%m.%Y")) + sql)

    assert rows("SELECT left(day, 2) FROM x WHERE id < 4 ORDER BY day") == [("30",), ("03",), ("28",)]
    assert rows("SELECT id FROM x WHERE day > '31.12.2025' ORDER BY id") == [(2,), (3,)]
    assert rows("SELECT left(day, 2) FROM x WHERE day BETWEEN '2026-01-01' AND DATE '2026-06-30'") == [("03",)]
    assert rows("SELECT left(min(day), 2), left(max(day), 2) FROM x") == [("30", "28")]
    assert rows("SELECT extract(month FROM day) FROM x WHERE day LIKE '28%'") == [(11,)]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("day LIKE '%' AND day < (SELECT max(day) FROM x)", [1, 2]),
        ("coalesce(day, '31.12.9999') > '01.03.2026'", [3, 4]),
    ],
    ids=["subquery", "open period"],
)
def test_a_date_that_is_passed_on_is_still_compared_as_one(client, folder, condition, ids):
    create = table(folder, spelt("csv", "%d.%m.%Y"))
    assert client.column(f"{create} SELECT id FROM x WHERE {condition} ORDER BY id") == ids


@pytest.mark.parametrize("bound", ["2026-02", "01/02/2026"])
def test_a_range_is_never_taken_by_the_order_of_the_texts(client, folder, bound):
    with pytest.raises(Error, match=bound):
        client.rows(f"{table(folder, spelt('csv', '%d.%m.%Y'))} SELECT id FROM x WHERE day >= '{bound}'")


def test_views_and_row_filters_may_take_the_column_for_text(folder):
    table(folder, spelt("csv", "%d.%m.%Y"))
    spec = {
        "workers": {"replicas": 1},
        "storage": [{"name": "here", "url": folder.as_uri()}],
        "tables": [
            {"name": "x", "location": folder.as_uri()},
            {"name": "recent", "location": folder.as_uri(), "rowFilter": "day LIKE '%.2026'"},
        ],
        "views": [{"name": "parsed", "sql": "SELECT id, to_date(day, '%d.%m.%Y') AS day FROM x"}],
    }
    with local.serve(resource("QueryCluster", "dates", **spec)) as served:
        for client in [served, served.distributed()]:
            assert client.column("SELECT day FROM parsed ORDER BY id") == [*DAYS, None]
            assert client.column("SELECT id FROM recent ORDER BY day DESC") == [3, 2]
            assert client.column("SELECT day FROM x ORDER BY id") == [*DAYS, None]


def test_no_query_changes_what_a_row_filter_on_dates_hides(folder):
    table(folder, spelt("csv", "%d.%m.%Y"))
    hides_the_third = "CASE day WHEN '2026-11-28' THEN false ELSE true END"
    spec = {
        "workers": {"replicas": 1},
        "storage": [{"name": "here", "url": folder.as_uri()}],
        "tables": [{"name": "x", "location": folder.as_uri(), "rowFilter": hides_the_third}],
    }
    with local.serve(resource("QueryCluster", "dates", **spec)) as client:
        for condition in ["day IS NOT NULL", "day LIKE '%'", "day < '2030-01-01'"]:
            assert client.column(f"SELECT id FROM x WHERE {condition} ORDER BY id") == [1, 2]


def test_columns_that_are_spelt_differently_are_united_as_dates(client, folder):
    create = table(folder, {"a.csv": "a,b\n15.11.2026,05 Nov 2026\n28.01.2026,28 Jan 2026\n"})
    united = "SELECT a AS day FROM x UNION ALL SELECT b FROM x"
    assert client.value(f"{create} SELECT count(*) FROM ({united}) WHERE day >= '2026-11-01'") == 2


def test_an_empty_json_text_is_no_date_and_other_text_may_stand_in(client, folder):
    create = table(folder, {"a.json": '{"day":"15.11.2026","state":"done"}\n{"day":"","state":"x"}\n{"state":"open"}'})
    assert client.value(f"{create} SELECT count(*) FROM x WHERE day >= '2026-11-01'") == 1
    assert client.column(f"{create} SELECT coalesce(day, state) FROM x ORDER BY state") == ["15.11.2026", "open", ""]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM x WHERE day > '2026-01-15'",
        "SELECT id FROM x WHERE day BETWEEN '01/01/2026' AND '15/01/2026'",
        "SELECT id FROM x ORDER BY day",
        "SELECT max(day) FROM x",
        "SELECT rank() OVER (ORDER BY day) FROM x",
        "SELECT extract(month FROM day) FROM x",
        "SELECT date_trunc('month', day) FROM x",
    ],
    ids=range(7),
)
def test_day_and_month_are_never_guessed(client, folder, sql):
    with pytest.raises(Error, match="date_format"):
        client.rows(table(folder, UNCLEAR) + sql)


def test_unclear_dates_serve_as_text(anywhere, folder):
    create = table(folder, UNCLEAR)
    assert anywhere.rows(f"{create} SELECT * FROM x WHERE day = '01/02/2026'") == [(1, "01/02/2026")]
    assert anywhere.column(f"{create} SELECT id FROM x ORDER BY to_date(day, '%d/%m/%Y')") == [2, 1]


@pytest.mark.parametrize("columns", ["", "(id INT, day DATE)"])
@pytest.mark.parametrize(("pattern", "first"), [("%d/%m/%Y", 2), ("DD/MM/YYYY", 2), ("MM/DD/YYYY", 1)])
def test_date_format_settles_day_and_month(anywhere, folder, columns, pattern, first):
    create = table(folder, UNCLEAR, f"date_format '{pattern}'", columns)
    assert anywhere.rows(f"{create} SELECT id, day FROM x ORDER BY day LIMIT 1") == [(first, date(2026, 1, 2))]


def test_date_format_serves_a_declared_timestamp(client, folder):
    def value(text):
        files = {"a.json": json.dumps({"ts": text})}
        return client.value(table(folder, files, "date_format '%d/%m/%Y'", "(ts TIMESTAMP)") + "SELECT ts FROM x")

    assert value("01/02/2026 14:30:00") == datetime(2026, 2, 1, 14, 30)
    with pytest.raises(Error, match="a.json: .*11/28/2026"):
        value("11/28/2026 14:30:00")


def test_one_file_settles_day_and_month_for_the_others(anywhere, folder):
    create = table(folder, UNCLEAR | {"b.csv": "id,day\n3,28/11/2026\n"})
    assert anywhere.column(f"{create} SELECT day FROM x WHERE id = 1") == [date(2026, 2, 1)]


def test_files_that_disagree_on_day_and_month_are_not_ordered(client, folder):
    create = table(folder, {"a.csv": "id,day\n1,28/11/2026\n", "b.csv": "id,day\n2,11/28/2026\n"})
    assert client.column(f"{create} SELECT day FROM x ORDER BY id") == ["28/11/2026", "11/28/2026"]
    with pytest.raises(Error, match="date_format"):
        client.rows(f"{create} SELECT max(day) FROM x")
