import pytest

from harness import tpch


@pytest.mark.parametrize("number", range(1, 23))
def test_workers_give_duckdbs_answer(client, tpch_answers, number):
    sql, reference = tpch.QUERIES[number - 1], tpch_answers[number - 1]
    placement = client.distributed().column(f"EXPLAIN {sql}")[0]
    assert placement.endswith("stages on 2 workers")
    ours = client.distributed().rows(sql)
    assert tpch.same_answer(ours, reference), (ours[:3], reference[:3])


def test_both_workers_scan(client):
    assert client.distributed().column("SELECT DISTINCT node_name() FROM lineitem ORDER BY 1") == [
        "worker-0",
        "worker-1",
    ]
    assert client.column("SELECT DISTINCT node_name() FROM lineitem") == ["coordinator"]
    assert client.column("SELECT name FROM system.workers ORDER BY 1") == ["worker-0", "worker-1"]
