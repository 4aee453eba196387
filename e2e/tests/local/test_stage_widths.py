"""A stage has no more tasks than pay for the hash tables that each of them builds."""

import re
from contextlib import ExitStack

import pytest

from harness import workers

JOIN = "SELECT count(*), {} FROM lineitem JOIN {}"
LARGE_SIDE = "orders ON l_orderkey = o_orderkey"


@pytest.fixture(scope="module")
def four(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with ExitStack() as stack:
        started = [stack.enter_context(workers.start(folder / name)) for name in "abcd"]
        yield workers.on(client, started, optimize_from_rows=1000)


@pytest.mark.parametrize(
    ("sql", "ratio", "tasks"),
    [
        (JOIN.format("sum(l_tax)", LARGE_SIDE), 20, 2),
        (JOIN.format("sum(l_tax)", LARGE_SIDE), 0, 4),
        (JOIN.format("sum(l_tax)", LARGE_SIDE), 1, 4),
        (JOIN.format("sum(l_tax)", "nation ON l_linenumber = n_nationkey"), 20, 4),
        (JOIN.format("sum(levenshtein(l_comment, o_comment))", LARGE_SIDE), 20, 4),
    ],
)
def test_a_large_broadcast_narrows_a_stage_whose_rows_are_cheap(client, four, sql, ratio, tasks):
    spread = four.with_settings({"qc.rows_per_broadcast_row": ratio})
    stages = "\n".join(spread.column(f"EXPLAIN {sql}")).split("┌")
    [joining] = [stage for stage in stages if "HashJoinExec: mode=CollectLeft" in stage]
    assert re.findall(r"── tasks=(\d+)", joining) == [str(tasks)]
    assert spread.rows(sql) == client.rows(sql)
