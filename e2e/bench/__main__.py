import re
import sys
from pathlib import Path
from typing import Any

from datafusion import SessionContext

from harness import kube, tpch
from harness.kube import Kubernetes
from harness.local import Manifest, resource
from harness.sql import Client, rows_of
from harness.system import until

from . import faults, load, plugins, rotation
from .timing import ROUNDS, report, seconds, taking_turns

NAME = "bench"
MOUNT = "file:///data/tpch"
SCANNERS = "SELECT DISTINCT node_name() FROM lineitem ORDER BY 1"


def cluster(data: Path, name: str = NAME, **more: Any) -> Manifest:
    storage = [{"name": "tpch", "url": MOUNT, "volume": {"hostPath": {"path": str(data)}}}]
    return resource("QueryCluster", name, workers={"replicas": 2}, storage=storage, tables=tpch.tables(MOUNT), **more)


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
    system = k.within(kube.SYSTEM)
    pods = {
        "operator": (
            system,
            system.get("pods", "--field-selector=status.phase=Running")["items"][0]["metadata"]["name"],
        ),
        "coordinator": (k, k.pods("coordinator")[0]),
        "worker": (k, k.pods("worker")[0]),
    }
    for role, (scope, pod) in pods.items():
        [kibibytes] = re.findall(r"VmRSS:\s*(\d+)", scope.kubectl("exec", pod, "--", "cat", "/proc/1/status"))
        print(f"resident memory at rest, {role}: {int(kibibytes) / 1024:.1f} MiB", flush=True)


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
        k.apply(cluster(data, session={"headers": {"x-edit": value}}))
        until("the edit", lambda: client.distributed().value("SELECT request_header('x-edit')") == value, pause=0.01)

    report("kubectl apply of an edit to its effect on a worker", [seconds(edit, f"v{n}") for n in range(ROUNDS)], "s")


def session_rebuild(k: Kubernetes, data: Path) -> None:
    log = {"name": "RUST_LOG", "value": "querycluster::distributed=debug"}
    template = {"spec": {"containers": [{"name": "querycluster", "env": [log]}]}}
    session = {"extensions": ["guardrails", "json", "spark"], "headers": {f"x-{n}": "value" for n in range(20)}}
    k.apply(cluster(data, podTemplate=template, session=session))
    k.condition(f"qc/{NAME}", "Progressing", "False", "Settled")
    client = k.ready(NAME).distributed()
    for _ in range(200):
        client.rows("SELECT node_name()")
    logs = "".join(k.kubectl("logs", pod) for pod in k.pods("worker"))
    report("rebuilding a worker's session", [int(n) / 1000 for n in re.findall(r"micros=(\d+)", logs)], "ms")


def main() -> None:
    data = tpch.data(1)
    with kube.connect() as k:
        k.share(data)
        k.install_chart()
        first_answer(k, data)
        rotation.measure(k)
        k.apply(cluster(data))
        client = k.ready(NAME)
        memory_at_rest(k)
        queries(k, client, data)
        edit_to_effect(k, client, data)
        session_rebuild(k, data)
    faults.measure(data)
    plugins.measure(data)
    load.measure()


if __name__ == "__main__":
    main()
