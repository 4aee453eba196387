"""Runs the cases with the given numbers, prints each difference, and counts the verdicts."""

import os
import sys
import time
from argparse import ArgumentParser
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from harness import postgres

from .runs import SHARES, batches, run

MOST_NOTES = 40


def main() -> bool:
    parser = ArgumentParser("differential", description="A case is made from its check's name and its number alone.")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(SHARES)}; by default all")
    parser.add_argument("--start", type=int, default=0, help="the first case")
    parser.add_argument("--count", type=int, default=100_000, help="cases of each check that is named")
    parser.add_argument("--jobs", type=int, default=2, help="clusters at once")
    parser.add_argument("--shrink", action="store_true", help="reduce each query that differs from the oracles")
    parser.add_argument("--verbose", action="store_true", help="print the cases that do not differ too")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(SHARES):
        parser.error(f"there is no check {', '.join(unknown)}")
    counts = {check: options.count for check in options.checks}
    counts = counts or {check: options.count // share for check, share in SHARES.items()}
    work = batches({check: range(options.start, options.start + count) for check, count in counts.items()})

    # The servers would log every query.
    os.environ.setdefault("RUST_LOG", "off")
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    notes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    examples: dict[tuple[str, str, str], int] = {}
    started = time.monotonic()
    with postgres.serve() as address, ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for batch, verdicts in zip(work, pool.map(partial(run, address, shrink=options.shrink), work), strict=True):
            for number, verdict in zip(batch.numbers, verdicts, strict=True):
                kinds[batch.check][verdict.kind] += 1
                notes[batch.check, verdict.kind].update(verdict.notes)
                for note in verdict.notes:
                    examples.setdefault((batch.check, verdict.kind, note), number)
                if verdict.difference or options.verbose:
                    print(verdict.report or verdict.kind, end="\n\n", flush=True)

    for check, counted in kinds.items():
        print(f"{check}: {counted.total()} cases")
        for kind, cases in counted.most_common():
            print(f"{cases:8} {cases / counted.total():6.1%}  {kind}")
            for note, cases in notes[check, kind].most_common(MOST_NOTES):
                print(f"{cases:22}  {note} (first: {examples[check, kind, note]})")
    print(f"{time.monotonic() - started:.0f} s")
    return any("different" in counted for counted in kinds.values())


if __name__ == "__main__":
    sys.exit(main())
