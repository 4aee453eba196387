import pytest

from differential import verdicts


def test_random_queries_give_on_workers_what_they_give_in_one_process():
    judged = list(verdicts(range(60, 140)))
    assert [verdict.difference for verdict in judged if verdict.difference] == []
    assert sum("several workers" in verdict.kind for verdict in judged) > len(judged) / 3
    assert sum(bool(verdict.rules) for verdict in judged) > len(judged) / 10


@pytest.mark.parametrize(
    "case",
    [163, 2715, 8231, 9940],
    ids=["window above a shuffle", "window on the coordinator", "limited distinct over a sorted share", "rollup"],
)
def test_an_order_that_differs_on_workers_does_not_fail_the_query(case):
    [verdict] = verdicts([case])
    assert verdict.kind.startswith("distributed"), verdict.difference
