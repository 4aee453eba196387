"""Every function has an example that gives its result. `functions/examples.yaml` has them."""

import re

import pyarrow as pa
import pytest
from pyarrow import flight, parquet

from functions import AGGREGATES, COLUMNS, ROWS, entries, page, spelled
from harness import local
from harness.sql import statement
from harness.system import ROOT

ENTRIES = entries()
PLAIN = [entry for entry in ENTRIES if not entry.extension]
MACROS = ROOT / "worker-image/engine/src/idioms/macros"
# Neither information_schema nor a macro file has these.
UNLISTED = {
    "map_filter",
    "transform_keys",
    "transform_values",
    "zip_with",
    "from_json",
    "format",
    "struct_pack",
    "try",
    "array_transform",
    "array_filter",
    "array_any_match",
    "array_first",
}
# Only the json extension can make a union in SQL, so these have their entries there.
OF_UNIONS = {"union_extract", "union_tag"}
EXAMPLES_IN_A_QUERY = 25


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    root = tmp_path_factory.mktemp("functions")
    for number, rows in enumerate([ROWS[:3], ROWS[3:]]):
        records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
        parquet.write_table(pa.Table.from_pylist(records), root / f"{number}.parquet")
    storage, tables = [{"name": "lake", "url": root.as_uri()}], [{"name": "t", "location": f"{root.as_uri()}/"}]
    cluster = local.resource("QueryCluster", "functions", workers={"replicas": 2}, storage=storage, tables=tables)
    with local.serve(cluster) as client:
        yield client


def under(extension, client):
    return client.with_headers({"x-qc-extensions": extension}) if extension else client


def outcomes(client, listed):
    """Each example with its entry, and with its result or its error."""
    options = client.call_options()

    def run(examples, source):
        items = ", ".join(f"{example} AS c{number}" for number, example in enumerate(examples))
        sql = examples[0] if source is None else f"SELECT {items} {source}"
        try:
            [endpoint] = connection.get_flight_info(statement(sql), options).endpoints
            columns = connection.do_get(endpoint.ticket, options).read_all().columns
        except pa.ArrowException as error:
            if len(examples) == 1:
                return [error]
            middle = len(examples) // 2
            return run(examples[:middle], source) + run(examples[middle:], source)
        return ["; ".join(map(spelled, column.to_pylist())) for column in columns]

    by_source = {}
    for entry in listed:
        for name in entry.names:
            by_source.setdefault(entry.source, []).append((entry.example_with(name), entry))
    with flight.connect(client.url) as connection:
        for source, cases in by_source.items():
            size = 1 if source is None else EXAMPLES_IN_A_QUERY
            for start in range(0, len(cases), size):
                examples, owners = zip(*cases[start : start + size], strict=True)
                yield from zip(examples, owners, run(examples, source), strict=True)


def assert_results(client, listed):
    found = outcomes(client, listed)
    wrong = [f"{example} gives {got}, not {entry.result}" for example, entry, got in found if got != entry.result]
    assert not wrong, "\n".join(wrong)


def routines(client):
    names = client.column("SELECT DISTINCT routine_name FROM information_schema.routines")
    # What the spark extension replaces is kept under another name, for our own use.
    return {name for name in names if not name.startswith("qc_") and not name.endswith("_before_spark")}


def macros(extension):
    files = [
        path for path in MACROS.glob("*.sql") if (path.stem if path.stem in ["spark", "trino"] else None) == extension
    ]
    heads = [head for path in files for head in re.findall(r"^(\w[\w |]*)\(", path.read_text(), re.M)]
    return {name for head in heads for name in head.split(" | ") if not name.startswith("qc_")}


def names_of(extension):
    return {name for entry in ENTRIES if entry.extension == extension for name in entry.names}


@pytest.mark.parametrize("topic", dict.fromkeys(entry.topic for entry in PLAIN))
def test_each_example_gives_its_result(client, topic):
    assert_results(client, [entry for entry in PLAIN if entry.topic == topic])


@pytest.mark.parametrize("extension", page.EXTENSIONS)
def test_each_example_of_an_extension_gives_its_result(client, extension):
    assert_results(under(extension, client), [entry for entry in ENTRIES if entry.extension == extension])


def test_the_aggregates_give_their_results_on_workers(client):
    assert_results(client.distributed(), [entry for entry in PLAIN if entry.topic == AGGREGATES])


@pytest.mark.parametrize("extension", page.EXTENSIONS)
def test_no_extension_breaks_a_call(client, extension):
    found = outcomes(under(extension, client), PLAIN)
    broken = [f"{example}: {got}" for example, _, got in found if isinstance(got, Exception)]
    assert not broken, "\n".join(broken)


def test_every_function_has_an_entry(client):
    assert macros(None)
    assert names_of("json") >= OF_UNIONS
    assert (routines(client) | macros(None) | UNLISTED) - names_of(None) == OF_UNIONS
    for extension in client.column("SELECT DISTINCT name FROM system.extensions"):
        known = names_of(None) | names_of(extension) | OF_UNIONS
        assert routines(under(extension, client)) - known == set(), extension
        assert macros(extension) - names_of(extension) == set(), extension


def test_the_page_is_current():
    assert page.PAGE.read_text() == page.text(), "run `python -m functions` in e2e/"
