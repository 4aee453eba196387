"""The cases of worker_regressions.yaml."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from pyarrow import csv, parquet

from harness import local, workers
from harness.local import resource

CASES = yaml.safe_load(Path(__file__).with_name("worker_regressions.yaml").read_text(encoding="utf-8"))
COLUMNS = {"id": "BIGINT", "k": "BIGINT", "g": "BIGINT", "s": "VARCHAR", "v": "BIGINT"}
SCHEMA = pa.schema([(name, pa.string() if kind == "VARCHAR" else pa.int64()) for name, kind in COLUMNS.items()])


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    spill, most = tmp_path_factory.mktemp("spill"), max(case["workers"] for case in CASES)
    with ExitStack() as stack:
        yield [stack.enter_context(workers.start(spill / str(number))) for number in range(most)]


def write_table(root, files, **table):
    """Returns the table's declaration."""
    folder = root / table["name"]
    for file in files:
        path = folder / file["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in file["rows"]], SCHEMA)
        if table["format"] == "csv":
            csv.write_csv(rows, path)
        else:
            order = [parquet.SortingColumn(0)] if file.get("sorted") else None
            parquet.write_table(rows, path, row_group_size=file.get("row_group_size"), sorting_columns=order)
    if table["format"] == "csv":
        table["columns"] = [{"name": name, "type": kind} for name, kind in COLUMNS.items()]
    return table | {"location": folder.as_uri()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_an_order_that_differs_on_workers_does_not_fail_the_query(case, members, tmp_path):
    cluster = resource(
        "QueryCluster",
        "regression",
        storage=[{"name": "here", "url": tmp_path.as_uri()}],
        tables=[write_table(tmp_path, **table) for table in case["tables"]],
        session={"settings": case["settings"] | {"distributed.file_scan_config_bytes_per_partition": 1}},
    )
    sql, rows = case["sql"], [tuple(row) for row in case["rows"]]
    with local.serve(cluster) as alone:
        assert alone.rows(sql) == rows
        # The second has our own optimizer rules plan these tables, small as they are.
        for settings in [{}, {"optimize_from_rows": 0}]:
            spread = workers.on(alone, members[: case["workers"]], distribution="auto", **settings)
            assert spread.column(f"EXPLAIN {sql}")[0].startswith("distributed")
            assert spread.rows(sql) == rows
