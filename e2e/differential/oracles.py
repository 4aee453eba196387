"""Our answer against PostgreSQL's, which is the reference, and DuckDB's."""

from collections.abc import Callable
from dataclasses import replace

from .answers import Answer, Failure, same, shown
from .generator.queries import Query
from .stage import Case, Stage
from .verdict import Verdict


def judge(ours: Answer, postgres: Answer, duckdb: Answer, exact: Callable[[], Answer], ordered: bool) -> Verdict:
    """`exact` asks PostgreSQL again, with integers that cannot overflow."""

    def agrees(one: Answer, other: Answer) -> bool:
        return isinstance(one, list) and isinstance(other, list) and same(one, other, ordered)

    if isinstance(ours, Failure) and ours.kind == "internal":
        return Verdict("internal error of ours", shown(ours), (ours.gist(),))
    if isinstance(postgres, Failure) and postgres.kind == "refusal":
        return Verdict("rejected by PostgreSQL", shown(postgres), (postgres.gist(),))
    if isinstance(ours, Failure):
        if isinstance(postgres, Failure):
            return Verdict("agreed", notes=("on an error",))
        return Verdict("refused by us", shown(ours), (ours.gist(),))
    if isinstance(postgres, Failure):
        if agrees(ours, duckdb) or agrees(ours, exact()):
            return Verdict("agreed", notes=("on the true value, where PostgreSQL raises an error",))
        if postgres.kind == "constant" and not ours:
            return Verdict("rejected by PostgreSQL", shown(postgres), ("for a constant that no row needs",))
    elif agrees(ours, postgres):
        notes = ["with rows" if ours else "without rows"]
        if not agrees(postgres, duckdb):
            notes.append("DuckDB rejects it" if isinstance(duckdb, Failure) else "the oracles disagree")
        return Verdict("agreed", notes=tuple(notes))
    note = "from PostgreSQL, and as DuckDB" if agrees(ours, duckdb) else "from both"
    answers = (
        f"PostgreSQL: {shown(postgres, ours)}\nDuckDB:     {shown(duckdb, ours)}\nours:       {shown(ours, postgres)}"
    )
    return Verdict("different", answers, (note,))


def compare(stage: Stage, case: Case, query: Query) -> Verdict:
    sql, oracles = query.sql, stage.oracles
    text = sql.spelt()
    ours, place = case.ours.on_workers(text)
    postgres = oracles.postgres(sql.spelt("postgres"), case.zone)
    # Its answer could not change the verdict on a refusal.
    duckdb = ours if isinstance(ours, Failure) else oracles.duckdb(sql.spelt("duckdb"), case.zone)
    verdict = judge(ours, postgres, duckdb, lambda: oracles.postgres(sql.spelt("exact"), case.zone), query.ordered)
    notes = (*verdict.notes, place) if verdict.kind == "agreed" else verdict.notes
    return Verdict(verdict.kind, f"{case.description}\n{text}\n{verdict.report or verdict.kind}", notes)


def check(stage: Stage, number: int) -> Verdict:
    case = stage.case("oracles", number)
    return compare(stage, case, case.queries.query())


def check_and_shrink(stage: Stage, number: int) -> Verdict:
    """A difference is shown by the smallest query that still has one."""
    case = stage.case("oracles", number)
    query = case.queries.query()
    verdict = compare(stage, case, query)
    if verdict.difference and query.ordered and compare(stage, case, Query(query.sql)).difference:
        query = Query(query.sql)
    # Where only the order is wrong, the order must stay.
    ending = "".join(query.sql.spelt("postgres").rpartition(" ORDER BY ")[1:]) if query.ordered else ""
    tried = set()
    while verdict.difference:
        for sql in query.sql.smaller():
            text = sql.spelt("postgres")
            if text in tried or not text.endswith(ending) or len(text) >= len(query.sql.spelt("postgres")):
                continue
            tried.add(text)
            accepted = stage.oracles.postgres(text, case.zone)
            if isinstance(accepted, Failure) and accepted.kind == "refusal":
                continue
            smaller = replace(query, sql=sql)
            if (found := compare(stage, case, smaller)).difference:
                query, verdict = smaller, found
                break
        else:
            break
    return verdict
