"""EXPLAIN ANALYZE shows a tenant no figures for a statement that reads a table with a row filter."""

import re
from dataclasses import replace

from .answers import Failure
from .stage import FILTERED, TENANT, Stage
from .verdict import Verdict

METRICS = re.compile(
    r"metrics=\[[^\]]|output_rows|output_bytes|selectivity|elapsed_compute|_pruned|Rows=(Exact|Inexact)"
)


def check(stage: Stage, number: int, token: str = TENANT) -> Verdict:
    tables = {name: rows for name, rows in stage.sizes.items() if rows <= 10} | dict.fromkeys(FILTERED, 8)
    case = replace(stage, sizes=tables).case("concealment", number)
    queries = case.queries
    sql = ""
    while not re.search(r"\bown", sql):
        sql = queries.pick(queries.query, queries.query, queries.totals, queries.count_of_join)().sql.spelt()
    explain = f"EXPLAIN ANALYZE {queries.pick('', '', 'VERBOSE ')}{sql}"
    tenant = replace(case.ours, client=case.ours.client.with_token(token))
    report, notes = f"{case.description}\n{explain}", []
    for answer, place in [
        (tenant.having({"qc.distribution": "off"}).answer(explain), "on the coordinator"),
        tenant.on_workers(explain),
    ]:
        if isinstance(answer, Failure):
            continue
        lines = [line for row in answer for value in row for line in str(value).splitlines()]
        if leak := next(filter(METRICS.search, lines), None):
            return Verdict("different", f"{report}\n{place}: {leak.strip()[:400]}")
        notes.append(place)
    return Verdict("concealed" if notes else "refused by us", report, tuple(dict.fromkeys(notes)))
