from differential import verdicts


def test_random_queries_give_on_workers_what_they_give_in_one_process():
    judged = list(verdicts(range(60, 140)))
    assert [verdict.difference for verdict in judged if verdict.difference] == []
    assert sum("several workers" in verdict.kind for verdict in judged) > len(judged) / 3


def test_a_window_keeps_its_order_above_a_shuffle_and_above_the_cut_to_the_workers():
    assert [(verdict.kind.split(":")[0], verdict.difference) for verdict in verdicts([163, 2715])] == [
        ("distributed", None)
    ] * 2
