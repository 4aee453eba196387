import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datafusion import SessionContext

from harness import kube, tpch
from harness.kube import Kubernetes
from harness.sql import Client, rows_of
from harness.system import until

from . import continuity, faults, load, many, plugins, rotation
from .clusters import cluster, mebibytes
from .timing import ROUNDS, report, seconds, taking_turns

NAME = "bench"
SCANNERS = "SELECT DISTINCT node_name() FROM lineitem ORDER BY 1"


def first_answer(k: Kubernetes, data: Path) -> None:
    def start(name: str) -> None:
        k.apply(cluster(data, name))
        assert len(k.ready(name).column(SCANNERS)) == 2

    samples = []
    for number in range(ROUNDS):
        samples.append(seconds(start, f"start-{number}"))
        k.kubectl("delete", f"qc/start-{number}")
        until("the pods to go", lambda: not k.get("pods")["items"])
    report("kubectl apply to the first distributed answer", samples, "s")


def memory_at_rest(k: Kubernetes) -> None:
    pods = {
        "operator": (k.within(kube.SYSTEM), k.operator_pods()[0]["metadata"]["name"]),
        "coordinator": (k, k.pods("coordinator")[0]),
        "worker": (k, k.pods("worker")[0]),
    }
    for role, (scope, pod) in pods.items():
        print(f"resident memory at rest, {role}: {mebibytes(scope, pod):.1f} MiB", flush=True)


def queries(k: Kubernetes, client: Client, data: Path) -> None:
    assert client.column(SCANNERS) == k.pods("worker")
    one_process = SessionContext()
    for table in tpch.TABLES:
        one_process.register_parquet(table, f"{data}/{table}/")
    totals = [0.0, 0.0]
    print("\n| query | ours, s | DataFusion, s | ratio | placement |\n|---|---|---|---|---|")
    with client.connect() as connection, connection.cursor() as cursor:

        def ours(sql: str) -> Any:
            cursor.execute(sql)
            return cursor.fetch_arrow_table()

        def theirs(sql: str) -> Any:
            return one_process.sql(sql).collect()

        for number, (sql, answer) in enumerate(zip(tpch.QUERIES, tpch.reference_answers(data), strict=True), 1):
            if not tpch.same_answer(rows_of(ours(sql)), answer):
                sys.exit(f"query {number} does not give DuckDB's answer")
            theirs(sql)
            a, b = taking_turns(ours, theirs, sql)
            totals = [totals[0] + a, totals[1] + b]
            print(f"| {number} | {a:.3f} | {b:.3f} | {a / b:.2f} | {client.column(f'EXPLAIN {sql}')[0]} |", flush=True)
    print(f"| all | {totals[0]:.2f} | {totals[1]:.2f} | {totals[0] / totals[1]:.2f} | |\n")


def edit_to_effect(k: Kubernetes, client: Client, data: Path) -> None:
    def edit(value: str) -> None:
        k.apply(cluster(data, NAME, session={"headers": {"x-edit": value}}))
        until("the edit", lambda: client.distributed().value("SELECT request_header('x-edit')") == value, pause=0.01)

    report("kubectl apply of an edit to its effect on a worker", [seconds(edit, f"v{n}") for n in range(ROUNDS)], "s")


def session_rebuild(k: Kubernetes, data: Path) -> None:
    log = {"name": "RUST_LOG", "value": "querycluster::distributed=debug"}
    template = {"spec": {"containers": [{"name": "querycluster", "env": [log]}]}}
    session = {"extensions": ["guardrails", "json", "spark"], "headers": {f"x-{n}": "value" for n in range(20)}}
    k.apply(cluster(data, NAME, podTemplate=template, session=session))
    k.condition(f"qc/{NAME}", "Progressing", "False", "Settled")
    client = k.ready(NAME).distributed()
    for _ in range(200):
        client.rows("SELECT node_name()")
    logs = "".join(k.kubectl("logs", pod) for pod in k.pods("worker"))
    report("rebuilding a worker's session", [int(n) / 1000 for n in re.findall(r"micros=(\d+)", logs)], "ms")


def serving(k: Kubernetes, data: Path) -> None:
    first_answer(k, data)
    k.apply(cluster(data, NAME))
    client = k.ready(NAME)
    memory_at_rest(k)
    queries(k, client, data)
    edit_to_effect(k, client, data)
    session_rebuild(k, data)
    k.kubectl("delete", f"qc/{NAME}")
    until("the pods to go", lambda: not k.get("pods")["items"])


def main() -> None:
    data = tpch.data(1)
    with kube.connect() as k:
        parts: dict[str, Callable[[], None]] = {
            "serving": lambda: serving(k, data),
            "rotation": lambda: rotation.measure(k),
            "continuity": lambda: continuity.measure(k, data),
            "faults": lambda: faults.measure(data),
            "plugins": lambda: plugins.measure(data),
            "load": load.measure,
            "many": lambda: many.measure(k),
        }
        if unknown := set(sys.argv[1:]) - set(parts):
            sys.exit(f"unknown parts {sorted(unknown)}; there are {list(parts)}")
        k.share(data)
        k.install_chart()
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
