"""`make bench`: all parts, or those named in ARGS."""

import os
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from harness import tpch
from harness.sql import Client

from . import (
    cancels,
    dashboards,
    engines,
    faults,
    lakes,
    load,
    many_workers,
    on_kubernetes,
    planning,
    plugins,
    postgres,
    remote,
    rules,
    subqueries,
    suites,
    tenant,
    wire,
    writes,
)

PARTS: dict[str, Callable[[], None]] = {
    "tpch-1": lambda: engines.measure(suites.of_tpch(1), rounds=5),
    "tpch-10": lambda: engines.measure(suites.of_tpch(10), rounds=3),
    "web-log": lambda: engines.measure(suites.of_script("web-log"), rounds=3),
    "star": lambda: engines.measure(suites.of_script("star"), rounds=3),
    "tenant": tenant.measure,
    "dashboards": dashboards.measure,
    "many-workers": many_workers.measure,
    "memory": lambda: engines.within_memory(10),
    "rules": rules.measure,
    "planning": planning.measure,
    "cancels": cancels.measure,
    "subqueries": subqueries.measure,
    "lakes": lakes.measure,
    **writes.PARTS,
    "wire": wire.measure,
    "postgres": postgres.measure,
    "s3": remote.measure,
    "faults": lambda: faults.measure(tpch.data(1)),
    "plugins": lambda: plugins.measure(tpch.data(1)),
    "load": load.measure,
}


def main() -> None:
    known = [*PARTS, *on_kubernetes.PARTS]
    parser = ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--url", help="run only TPC-H, on this cluster, with the token in QC_TOKEN")
    parser.add_argument("--data", type=Path, help="with --url: a local copy of the cluster's eight tables")
    arguments = parser.parse_args()
    os.environ.setdefault("RUST_LOG", "warn")
    if arguments.url:
        if not arguments.data or "QC_TOKEN" not in os.environ:
            parser.error("--url needs --data, and the token in QC_TOKEN")
        client = Client(arguments.url, os.environ["QC_TOKEN"])
        return engines.measure_running(client, suites.Suite(arguments.data, tpch.QUERIES), rounds=3)
    if unknown := set(arguments.parts) - set(known):
        parser.error(f"unknown parts {sorted(unknown)}; there are {known}")
    for name in filter(PARTS.__contains__, arguments.parts):
        PARTS[name]()
    if rest := [name for name in arguments.parts if name not in PARTS]:
        sys.exit(subprocess.call([sys.executable, "-m", "harness.node", "-m", on_kubernetes.__name__, *rest]))


if __name__ == "__main__":
    main()
