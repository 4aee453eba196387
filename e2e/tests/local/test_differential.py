import re
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from differential import concealment, histories, invariants, oracles, placement
from differential.answers import Failure
from differential.engines import Ours
from differential.generator.queries import Query
from differential.generator.tree import Sql
from differential.stage import stage
from differential.switches import SHORTCUTS
from harness import local, postgres

OVERFLOW = Failure("data", "bigint out of range")
REFUSAL = Failure("refusal", "not supported")


@pytest.fixture(scope="module")
def staged():
    with postgres.serve() as address, stage(0, address) as staged:
        yield staged


def differences(verdicts):
    return [verdict.difference for verdict in verdicts if verdict.difference]


def test_generated_queries_give_what_postgresql_gives(staged):
    judged = [oracles.check(staged, number) for number in range(250)]
    assert differences(judged) == []
    notes = Counter(note for verdict in judged for note in verdict.notes)
    assert notes["on workers"] > len(judged) * 0.7
    assert notes["with rows"] > len(judged) * 0.5


@pytest.mark.parametrize(
    ("check", "passed"),
    [(invariants.switches, "agreed"), (invariants.partition, "agreed"), (concealment.check, "concealed")],
    ids=["switches", "partition", "concealment"],
)
def test_what_must_hold_without_an_oracle(staged, check, passed):
    judged = [check(staged, number) for number in range(50)]
    assert differences(judged) == []
    assert sum(verdict.kind == passed for verdict in judged) > len(judged) * 0.6


@pytest.mark.parametrize(
    ("ours", "reference", "duckdb", "kind"),
    [
        ([(1,), (None,)], [(None,), (1,)], [(1,), (None,)], "agreed"),
        ([(0.1 + 0.2,)], [(Decimal("0.3"),)], [(0.3,)], "agreed"),
        ([(1,)], [(1,)], [(2,)], "agreed"),
        ([(2,)], [(1,)], [(2,)], "different"),
        ([(1,), (1,), (2,)], [(1,), (2,), (2,)], REFUSAL, "different"),
        ([(None,)], [(0,)], [(0,)], "different"),
        ([(2**53,)], [(2**53 + 1,)], [(2**53 + 1,)], "different"),
        ([(-(2**63),)], OVERFLOW, REFUSAL, "different"),
        ([(2**63,)], OVERFLOW, REFUSAL, "agreed"),
        (REFUSAL, OVERFLOW, REFUSAL, "agreed"),
        (REFUSAL, [(1,)], [(1,)], "refused by us"),
        (Failure("internal", "a task panicked"), OVERFLOW, REFUSAL, "internal error of ours"),
        ([(1,)], REFUSAL, [(2,)], "rejected by PostgreSQL"),
    ],
)
def test_the_judges_rule(ours, reference, duckdb, kind):
    assert oracles.judge(ours, reference, duckdb, lambda: [(Decimal(2**63),)], ordered=False).kind == kind


@pytest.mark.parametrize(
    ("wrong", "ordered", "kind"),
    [
        ("SELECT id FROM t2 WHERE id > 0", False, "different"),
        ("SELECT id FROM t2 ORDER BY id DESC", True, "different"),
        ("SELECT id FROM t2 ORDER BY id DESC", False, "agreed"),
    ],
)
def test_a_wrong_answer_is_reported_with_its_query(staged, wrong, ordered, kind):
    query = Query(Sql("SELECT id FROM t2 ORDER BY id", spellings={"ours": wrong}), ordered)
    verdict = oracles.compare(staged, staged.case("oracles", 0), query)
    assert verdict.kind == kind
    assert wrong in verdict.report


class Faulty(Ours):
    """Invents a row where a condition is negated, or statistics are off."""

    def answer(self, sql):
        rows = super().answer(sql)
        faulty = " WHERE NOT (" in sql or "x-qc-set-datafusion.execution.collect_statistics" in self.client.headers
        return [*rows, ("invented",)] if faulty and isinstance(rows, list) else rows


@pytest.mark.parametrize("check", [invariants.switches, invariants.partition])
def test_a_broken_invariant_is_reported(staged, check):
    faulty = replace(staged, ours=Faulty(staged.ours.client, staged.ours.connection))
    assert any(check(faulty, number).difference for number in range(5))


def test_generated_queries_reach_every_shortcut(staged):
    unreached = set(SHORTCUTS.values())
    for number in range(400):
        if unreached:
            case = staged.case("switches", number)
            plan = case.ours.answer(f"EXPLAIN ANALYZE {case.queries.query().sql.spelt()}")
            unreached -= set(re.findall(r"(\w+)=(?:{\d+:)?[1-9]", str(plan)))
    assert not unreached


def test_the_metrics_that_the_admin_sees_would_be_reported(staged):
    assert any(concealment.check(staged, number, local.TOKEN).difference for number in range(5))


def test_random_queries_give_on_workers_what_they_give_in_one_process():
    judged = list(placement.verdicts(range(60, 140)))
    assert differences(judged) == []
    assert sum("several workers" in verdict.kind for verdict in judged) > len(judged) / 3
    assert sum(bool(verdict.notes) for verdict in judged) > len(judged) / 10
    assert any("planned differently by qc.share_aggregates" in verdict.notes for verdict in judged)


def test_random_commits_give_the_rows_that_their_writer_reads():
    judged = list(histories.verdicts(range(24)))
    assert differences(judged) == []
    assert {"delete", "add_column", "delete_by_positions"} <= {note for verdict in judged for note in verdict.notes}
