"""The faults of DataFusion's that we repair. `repairs.yaml` has the cases, and says how to read one."""

import re
import tomllib
from datetime import date, datetime
from decimal import Decimal
from math import nan
from pathlib import Path

import datafusion
import pyarrow as pa
import pytest
import yaml
from pyarrow import flight, parquet

from differential.answers import Failure, Moment, Span, from_arrow
from differential.engines import Ours
from harness import local
from harness.local import resource
from harness.system import ROOT

FAULTS = yaml.safe_load(Path(__file__).with_name("repairs.yaml").read_text())
ZONE = "datafusion.execution.time_zone"

TIMES = [datetime(2024, 1, 1, 23), datetime(2024, 1, 2, 12), datetime(2024, 3, 30, 12, 5, 9)]
# The columns of each of a table's files.
TABLES = {
    "t": [
        {"i": [1, 2], "g": ["a", "a"], "x": [10, 10], "f": [1.5, 2.5], "s": ["Hello", "a_b"]},
        {"i": [3, 4, 5], "g": ["b", "b", None], "x": [30, None, 20], "f": [-2.5, None, 0.0], "s": ["", None, "é%"]},
    ],
    "u": [{"i": [1, 1, 3, 7, None], "g": ["a", "a", "b", "c", None], "y": [10, None, 5, 20, 1]}],
    "staff": [{"team": [1, 2, 3, 4], "badge": [7, 8, 9, 5]}],
    "awards": [{"team": [1, 3], "badge": [8, None]}],
    "digits": [{"s": ["2", "10"], "n": [2, 10]}],
    "nans": [{"x": [6.0, 6.0, nan]}],
    "drifting": [{"v": [1, 900]}, {"v": [5.5, 7.0]}],
    "steps": [{"n": [n]} for n in range(6)],
    "zeros": [{"id": [1], "v": [0.0]}, {"id": [2], "v": [-0.0]}],
    "costs": [{"unitCost": [10]}, {"unitcost": [20]}],
    "prices": [{"d": pa.array([Decimal("1.25"), Decimal("2.74"), Decimal("1.01")], pa.decimal128(12, 2))}],
    "notes": [{"s": ["a", "b", "z" * 5000, "m"]}],
    "points": [{"a": [1, 2], "p": [{"b": 5}, {"b": 6}]}],
    "numbers": [{"n": range(1000), "x": [n / 10 for n in range(1000)]}],
    "ticks": [{"ts": pa.array([day * 86_400_000_000 for day in range(1000)], pa.timestamp("us"))}],
    "events": [
        {
            "id": [1, 2, 3],
            "d": [time.date() for time in TIMES],
            **{unit: pa.array(TIMES, pa.timestamp(unit)) for unit in ["ms", "us", "ns"]},
            "utc": pa.array(TIMES, pa.timestamp("us", "UTC")),
            "chicago": pa.array(TIMES, pa.timestamp("ns", "America/Chicago")),
        }
    ],
    "periods": [{"id": [1, 2], "ends": [TIMES[1], datetime(9999, 12, 31)], "day": [TIMES[1].date(), date.max]}],
}
ROWS_IN_A_GROUP = {"notes": 2, "numbers": 100, "ticks": 100}


def write_tables(root):
    for name, files in TABLES.items():
        (root / name).mkdir()
        for number, columns in enumerate(files):
            path = root / name / f"{number}.parquet"
            parquet.write_table(pa.table(columns), path, row_group_size=ROWS_IN_A_GROUP.get(name))


def cluster(root):
    lake = root.as_uri()
    # `costs` would be refused, so its case makes a table of its own.
    tables = [{"name": name, "location": f"{lake}/{name}/"} for name in TABLES if name != "costs"]
    tables += [
        {"name": "greetings", "location": f"{lake}/t/", "rowFilter": "s SIMILAR TO 'H%'"},
        {"name": "late", "location": f"{lake}/events/", "rowFilter": "us - timestamp '2024-01-01' > interval '1 day'"},
    ]
    views = [
        {"name": "ranked", "sql": "SELECT i, x FROM t ORDER BY i DESC"},
        {"name": "merged", "sql": "SELECT * FROM t FULL JOIN u USING (i, g)"},
        {"name": "days", "sql": "SELECT id, utc::date AS day FROM events"},
    ]
    storage = [{"name": "lake", "url": lake}]
    return resource("QueryCluster", "repairs", workers={"replicas": 2}, storage=storage, tables=tables, views=views)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("repairs")
    write_tables(root)
    return root


@pytest.fixture(scope="module")
def ours(root):
    with local.serve(cluster(root)) as client, flight.connect(client.url) as connection:
        yield Ours(client, connection)


def spelled(value):
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case Moment() | Span():
            return repr(value).removesuffix("T00:00:00").strip("<>")
        case float():
            return f"{value:.15g}"
        case Decimal():
            return f"{value.normalize():f}"
    return str(value)


def lines(rows, case):
    found = [" | ".join(map(spelled, row)) for row in rows]
    return found if case.get("ordered") else sorted(found)


def sql_of(case, root):
    return case["sql"].replace("$LAKE", root.as_uri())


def settings(case):
    return case.get("settings", {}) | ({ZONE: case["zone"]} if "zone" in case else {})


def tables_in(sql, names):
    return [name for name in names if re.search(rf"\b(FROM|JOIN) \(?{name}\b", sql)]


def placed_cases():
    names = [entry["name"] for kind in ["tables", "views"] for entry in cluster(ROOT)["spec"][kind]]
    for fault in FAULTS:
        for number, case in enumerate(fault["cases"]):
            yield pytest.param(case, "off", id=f"{fault['name']}-{number}-coordinator")
            if tables_in(case["sql"], names) and "rows" in case:
                yield pytest.param(case, "always", id=f"{fault['name']}-{number}-workers")


@pytest.mark.parametrize(("case", "distribution"), list(placed_cases()))
def test_we_give_the_right_answer(ours, root, case, distribution):
    answer = ours.having(settings(case) | {"qc.distribution": distribution}).answer(sql_of(case, root))
    if "refusal" in case:
        assert isinstance(answer, Failure), case["sql"]
        assert (answer.kind, case["refusal"] in answer.message) == ("refusal", True), answer.message
    else:
        assert not isinstance(answer, Failure), case["sql"]
        assert lines(answer, case) == case["rows"], case["sql"]


def plain_answer(root, case):
    """DataFusion's rows, or its error."""
    own = {key: value for key, value in settings(case).items() if key.startswith("datafusion.")}
    config = datafusion.SessionConfig({"datafusion.execution.target_partitions": "1"} | own)
    context = datafusion.SessionContext(config)
    # It merges no schemas that differ, so it is told the one that we arrive at.
    schemas = {"drifting": pa.schema({"v": pa.float64()})}
    for name in tables_in(case["sql"], TABLES):
        context.register_parquet(name, f"{root / name}/", schema=schemas.get(name))
    try:
        results = [context.sql(statement).collect() for statement in sql_of(case, root).split("; ")]
    except Exception as error:
        return str(error)
    return lines([row for batch in results[-1] for row in from_arrow(pa.table(batch))], case)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["name"])
def test_datafusion_still_has_the_fault(root, fault):
    case, wrong = fault["cases"][0], fault["datafusion"]
    assert wrong != case.get("rows")
    assert (ROOT / "worker-image/engine/src" / fault["repair"]).exists()
    answer = plain_answer(root, case)
    assert wrong in answer if isinstance(wrong, str) else wrong == answer, (
        f"DataFusion now answers {case['sql']} with {answer}. If that is right, upstream has mended the fault "
        f"({fault.get('report', 'no report is known')}), and its repair in {fault['repair']} can go."
    )


def test_the_python_package_is_the_datafusion_that_we_build_on():
    crates = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    [version] = [crate["version"] for crate in crates if crate["name"] == "datafusion"]
    assert datafusion.__version__.split(".")[0] == version.split(".")[0], "raise it in e2e/requirements.txt"


@pytest.mark.parametrize("distribution", ["local", "distributed"])
@pytest.mark.parametrize(
    ("sql", "parameters", "rows"),
    [
        ("SELECT id FROM periods WHERE ends = ?", (datetime(9999, 12, 31),), [(2,)]),
        ("SELECT count(*) FROM events WHERE ns < ?", (datetime(9999, 12, 31),), [(3,)]),
        ("SELECT i FROM t FULL JOIN u USING (i) WHERE i = ?", (7,), [(7,)]),
        ("SELECT i FROM t WHERE s SIMILAR TO ?", ("H%",), [(1,)]),
        ("SELECT to_char(d, ?) FROM events WHERE id = ?", ("YYYY-MM", 3), [("2024-03",)]),
        ("SELECT i FROM ranked LIMIT ?", (2,), [(5,), (4,)]),
        ("SELECT i FROM t WHERE (i, g) < (?, ?)", (2, "a"), [(1,)]),
        ("SELECT count(*) FROM nans WHERE x > ?", (50.0,), [(1,)]),
    ],
)
def test_the_repairs_hold_with_parameters(ours, distribution, sql, parameters, rows):
    client = ours.client.distributed() if distribution == "distributed" else ours.client
    assert client.rows(sql, parameters) == rows


@pytest.mark.parametrize(
    ("zone", "expression", "name", "type"),
    [
        (None, "now()", "now()", "timestamp[ns]"),
        (None, "timestamptz '2024-01-01 00:00:00+02'", 'Utf8("2024-01-01 00:00:00+02")', "timestamp[ns]"),
        (None, "to_timestamp(0)", "to_timestamp(Int64(0))", "timestamp[ns]"),
        (None, "timestamp '2024-01-01'", 'Utf8("2024-01-01")', "timestamp[ns]"),
        (None, "chicago", "chicago", "timestamp[ns, tz=America/Chicago]"),
        (None, "date_trunc('day', us)", 'date_trunc(Utf8("day"),events.us)', "timestamp[us]"),
        (None, "us - ms", "events.us - events.ms", "duration[us]"),
        (None, "d + interval '1 day' AS next", "next", "date32[day]"),
        (None, "to_char(d, '%Y')", 'to_char(events.d,Utf8("%Y"))', "string"),
        (None, "id * 2", "events.id * Int64(2)", "int64"),
        (None, "sum(id)", "sum(events.id)", "int64"),
        (None, "avg(id::decimal(12, 2))", "avg(events.id)", "decimal128(16, 6)"),
        (None, "row_number() OVER () AS number", "number", "uint64"),
        ("Asia/Tokyo", "now()", "now()", "timestamp[ns, tz=Asia/Tokyo]"),
        ("Asia/Tokyo", "timestamptz '2024-01-01'", 'Utf8("2024-01-01")', "timestamp[ns, tz=Asia/Tokyo]"),
        ("Asia/Tokyo", "to_timestamp(0)", "to_timestamp(Int64(0))", "timestamp[ns, tz=Asia/Tokyo]"),
        ("Asia/Tokyo", "utc", "utc", "timestamp[us, tz=UTC]"),
    ],
)
def test_a_result_keeps_its_released_name_and_type(ours, zone, expression, name, type):
    [field] = ours.having({ZONE: zone} if zone else {}).client.table(f"SELECT {expression} FROM events").schema
    assert (field.name, str(field.type)) == (name, type)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("7 / 2", "3"),
        ("2.7::int", "2"),
        ("5 ^ 1", "4"),
        ("0.1 + 0.2 = 0.3", "false"),
        ("1.0 / 0", "inf"),
        ("round(2.5)", "3.0"),
        ("16777217::float = 16777216", "true"),
        ("'abcdef'::varchar(3)", "abcdef"),
        ("regexp_replace('ab', '(a)', '<$1>')", "<a>b"),
        ("to_char(date '2024-03-05', '%Y/%m')", "2024/03"),
        ("date_format(date '2024-03-05', '%d.%m.')", "05.03."),
        ("date '2024-01-31' + interval '1 day'", "2024-02-01"),
        ("timestamp '2024-01-01 00:00:00.123456789'", "2024-01-01T00:00:00.123456789"),
        ("timestamp '2024-01-01 10:00:00+02'", "2024-01-01T08:00:00"),
        ("to_unixtime(timestamp '1970-01-01 05:30:00' AT TIME ZONE '+05:30')", "0"),
        ("extract(second FROM timestamp '2024-01-01 00:00:05.5')", "5"),
        ("SELECT x FROM t ORDER BY x DESC LIMIT 1", None),
    ],
)
def test_a_released_choice_stays(ours, expression, text):
    assert ours.answer(f"SELECT ({expression})::text") == [(text,)]


@pytest.mark.parametrize(
    "rows",
    [
        "numbers WHERE x < 5",
        "numbers WHERE x = 5",
        "numbers WHERE x BETWEEN 1 AND 2",
        "ticks WHERE ts > '1972-08-01'",
        "ticks WHERE ts > timestamp '1972-08-01'",
        "ticks WHERE ts::date = date '1972-08-01'",
    ],
)
def test_a_filter_still_skips_row_groups(ours, rows):
    assert "row_groups_pruned_statistics=10 total → 1 matched" in str(
        ours.answer(f"EXPLAIN ANALYZE SELECT * FROM {rows}")
    )


@pytest.mark.parametrize("ending", ["", "OFFSET 1", "LIMIT 900"])
@pytest.mark.parametrize("distribution", ["off", "always"])
def test_a_result_keeps_its_order_below_a_projection(ours, ending, distribution):
    small_batches = {"datafusion.execution.batch_size": "7", "datafusion.execution.target_partitions": "4"}
    client = ours.having(small_batches | {"qc.distribution": distribution}).client
    numbers = [n for n, _ in client.rows(f"SELECT n, now() FROM numbers ORDER BY n DESC {ending}")]
    assert len(numbers) >= 900
    assert numbers == sorted(numbers, reverse=True)
