"""Greedy queries beside small ones, and TPC-H, in pods with little memory."""

import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from pyarrow import ArrowException, flight

from harness import greedy, tpch
from harness.kube import Kubernetes
from harness.sql import Client, statement
from harness.system import until
from harness.traffic import traffic

from .clusters import cluster, mebibytes
from .timing import heading, row, seconds

SMALL_POD = {"resources": {"limits": {"memory": "512Mi"}}}
MINUTES = 10
GREEDY_CLIENTS = 3
STALLED_CLIENTS = 19


def small_cluster(k: Kubernetes, data: Path, timeout: str) -> Client:
    k.share(data)
    workers = {"replicas": 2} | SMALL_POD
    k.apply(cluster(data, "small", coordinator=SMALL_POD, workers=workers, limits={"queryTimeout": timeout}))
    return k.ready("small")


def end(k: Kubernetes) -> None:
    for pod in k.get("pods")["items"]:
        name, [container] = pod["metadata"]["name"], pod["status"]["containerStatuses"]
        restarts = f"{container['restartCount']} restarts {container.get('lastState') or ''}"
        print(
            f"{name}: at most {mebibytes(k, name, 'VmHWM'):.0f} MiB resident with the program, {restarts}", flush=True
        )
    k.kubectl("delete", "qc/small")
    until("the pods to go", lambda: not k.get("pods")["items"])


def start(client: Client, connection: flight.FlightClient, sql: str) -> flight.FlightStreamReader:
    [endpoint] = connection.get_flight_info(statement(sql), client.call_options()).endpoints
    return connection.do_get(endpoint.ticket, client.call_options())


def outcome(client: Client, sql: str) -> str:
    """The rows are read and dropped."""
    try:
        with flight.connect(client.url) as connection:
            for _ in start(client, connection, sql):
                pass
    except (ArrowException, OSError) as error:
        if "queryTimeout" in str(error):
            return "timed out"
        return "out of memory or disk" if re.search("esource.?[eE]xhausted", str(error)) else str(error)[:200]
    return "succeeded"


def stall(client: Client, for_seconds: float) -> None:
    with ExitStack() as stack:
        for _ in range(STALLED_CLIENTS):
            connection = stack.enter_context(flight.connect(client.url))
            try:
                stack.callback(start(client, connection, "SELECT * FROM lineitem").cancel)
            except ArrowException as error:
                print(f"a stalled client was refused: {str(error)[:200]}", flush=True)
        time.sleep(for_seconds)


def beside_small_queries(k: Kubernetes, data: Path) -> None:
    client, outcomes = small_cluster(k, data, "30s"), Counter[str]()
    with traffic(client, must_hold=False) as seen:
        print(heading("Query", "Outcome", "Seconds"))
        for name, sql in greedy.KNOWN.items():
            began = time.monotonic()
            print(row(name, outcome(client, sql), time.monotonic() - began), flush=True)
        deadline = time.monotonic() + MINUTES * 60

        def be_greedy(seed: int) -> None:
            rng = random.Random(seed)
            while time.monotonic() < deadline:
                known = rng.random() < 0.15
                outcomes[outcome(client, rng.choice([*greedy.KNOWN.values()]) if known else greedy.query(rng))] += 1

        with ThreadPoolExecutor(GREEDY_CLIENTS) as pool:
            clients = pool.map(be_greedy, range(GREEDY_CLIENTS))
            while time.monotonic() < deadline:
                stall(client, 20)
                time.sleep(40)
            list(clients)
    print(f"greedy queries: {dict(outcomes)}")
    print(
        f"small queries: {len(seen.answers)} answered, {seen.answers.count(False)} wrong, {len(seen.failures)} failed"
    )
    print(*seen.failures[:10], sep="\n", flush=True)
    end(k)


def tpch_in_small_pods(k: Kubernetes, data: Path) -> None:
    answers, client = tpch.reference_answers(data), small_cluster(k, data, "1h")

    def run_all() -> None:
        for sql, answer in zip(tpch.QUERIES, answers, strict=True):
            assert tpch.same_answer(client.rows(sql), answer), sql

    print(f"TPC-H in pods of 512 MiB: {seconds(run_all):.0f} s", flush=True)
    end(k)
