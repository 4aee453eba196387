"""`python -m idioms [substring]`: the cases that we refuse or answer differently, and how many there are."""

import argparse
from collections import Counter, defaultdict

from differential.answers import Failure, shown

from .cases import Case, Engines, engines, load


def judge(case: Case, both: Engines) -> str:
    expected, found = both.expected(case), both.found(case)
    title = f"[{case.engine}] {case.sql}"
    if isinstance(found, Failure):
        known = case.refusal is not None and case.refusal in found.message
        print(f"REFUSED{' (known)' if known else ''} {title}\n    {' '.join(found.message.split())[:200]}")
        return "refused"
    if not case.agrees(expected, found):
        print(f"DIFFERENT {title}\n    DuckDB: {shown(expected, found)}\n    ours:   {shown(found, expected)}")
        return "different"
    if case.refusal:
        print(f"NO LONGER REFUSED {title}")
    return "agreed"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m idioms", description=__doc__)
    parser.add_argument("substring", nargs="?", default="", help="of a case's engine or SQL")
    wanted = parser.parse_args().substring.lower()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with engines() as both:
        for case in load():
            if wanted in f"{case.engine} {case.sql}".lower():
                counts[case.engine][judge(case, both)] += 1
    for engine, count in counts.items():
        print(f"{engine:<11}", ", ".join(f"{count[kind]:>3} {kind}" for kind in ["agreed", "refused", "different"]))


if __name__ == "__main__":
    main()
