"""What each of our optimizer's rules gives: on TPC-H, and on skewed data that breaks their assumptions."""

from contextlib import ExitStack

from differential import RULES, without
from harness import local
from harness.sql import rows_of

from . import suites
from .clusters import connected, over_files
from .timing import heading, row, taking_turns


def compare(suite: suites.Suite, rounds: int) -> None:
    print(heading(suite.data.name, "all rules, s", *(f"no {rule}" for rule in RULES), "no rule", "all to none"))
    with local.serve(over_files(suite.data)) as client, ExitStack() as stack:
        clients = [client, *(without(client, rule) for rule in RULES), without(client, *RULES)]
        runners, times = [stack.enter_context(connected(one)) for one in clients], []
        for number, sql in enumerate(suite.queries, 1):
            assert rows_of(runners[0](sql)) == rows_of(runners[-1](sql)), sql
            times.append(taking_turns(runners, sql, rounds))
            print(row(number, *times[-1], times[-1][0] / times[-1][-1]), flush=True)
    totals = [sum(column) for column in zip(*times, strict=True)]
    print(row("all", *totals, totals[0] / totals[-1]), flush=True)


def measure() -> None:
    compare(suites.of_tpch(1), rounds=3)
    compare(suites.of_script("shop"), rounds=3)
