"""What must hold for any answer, and so needs no oracle."""

from .answers import Failure, same, shown
from .stage import Stage
from .switches import OPTIONAL
from .verdict import Verdict


def _failed(report: str, failure: Failure) -> Verdict:
    if failure.kind == "internal":
        return Verdict("internal error of ours", f"{report}\n{shown(failure)}", (failure.gist(),))
    return Verdict("refused by us", f"{report}\n{shown(failure)}")


def switches(stage: Stage, number: int) -> Verdict:
    """The same rows with one optional thing off, and with all of them off."""
    case = stage.case("switches", number)
    query = case.queries.query()
    sql = query.sql.spelt()
    report = f"{case.description}\n{sql}"
    usual, _ = case.ours.on_workers(sql)
    if isinstance(usual, Failure):
        return _failed(report, usual)
    for names in [[OPTIONAL[number % len(OPTIONAL)]], OPTIONAL]:
        plain, _ = case.ours.having(dict.fromkeys(names, "false")).on_workers(sql)
        # Pruning may spare a query the row that would fail it.
        if isinstance(plain, Failure):
            return Verdict("fails only with something off", f"{report}\n{shown(plain)}", (plain.gist(),))
        if not same(usual, plain, query.ordered):
            off = "everything optional" if names == OPTIONAL else names[0]
            answers = f"as usual: {shown(usual, plain)}\nwithout {off}: {shown(plain, usual)}"
            return Verdict("different", f"{report}\n{answers}")
    return Verdict("agreed", report)


def partition(stage: Stage, number: int) -> Verdict:
    """Each row is kept by exactly one of `p`, `NOT p` and `p IS NULL`."""
    case = stage.case("partition", number)
    select, condition = (part.spelt() for part in case.queries.partition())
    report = f"{case.description}\n{select} WHERE {condition}"
    answers = []
    for where in [f" WHERE {condition}", f" WHERE NOT ({condition})", f" WHERE ({condition}) IS NULL", ""]:
        answer, _ = case.ours.on_workers(select + where)
        if isinstance(answer, Failure):
            return _failed(report, answer)
        answers.append(answer)
    true, false, unknown, whole = answers
    if same(true + false + unknown, whole, ordered=False):
        return Verdict("agreed", report)
    counts = f"true for {len(true)} rows, false for {len(false)} and NULL for {len(unknown)}, of {len(whole)}"
    return Verdict("different", f"{report}\n{counts}")
