"""Clients that never pause and never try again, and what a cluster goes through meanwhile."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event

from .kube import Kubernetes
from .sql import Client, rows_of
from .system import until

SHORT = "SELECT o_orderstatus, count(*), sum(o_custkey) FROM orders GROUP BY 1 ORDER BY 1"
# Its result is far larger than all buffers, so the workers go on with its shuffle only as it is read.
LONG = """SET datafusion.optimizer.hash_join_single_partition_threshold = 0;
    SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0;
    SELECT b.l_comment FROM lineitem a JOIN lineitem b USING (l_partkey)"""
LONG_ROWS = "SELECT sum(n * n) FROM (SELECT count(*) AS n FROM lineitem GROUP BY l_partkey)"


@dataclass
class Traffic:
    answers: list[bool] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def goes_on(self, queries: int = 10) -> None:
        goal = len(self.answers) + queries
        until("more answers", lambda: len(self.answers) >= goal or self.failures)
        assert not self.failures and all(self.answers), self.failures[:3]


@contextmanager
def traffic(client: Client, must_hold: bool = True) -> Iterator[Traffic]:
    """One client keeps its connection, and one makes a new one for each query."""
    seen, stop, expected = Traffic(), Event(), client.rows(SHORT)

    def ask(query: Callable[[], object]) -> None:
        while not stop.is_set() and len(seen.failures) < 100:
            try:
                seen.answers.append(query() == expected)
            except Exception as error:
                seen.failures.append(str(error))

    with client.connect() as kept, kept.cursor() as cursor, ThreadPoolExecutor(2) as pool:
        pool.submit(ask, lambda: rows_of(cursor.execute(SHORT).fetch_arrow_table()))
        pool.submit(ask, lambda: client.rows(SHORT))
        try:
            yield seen
        finally:
            stop.set()
    assert not must_hold or (not seen.failures and all(seen.answers)), seen.failures[:3]


@contextmanager
def long_query(client: Client) -> Iterator[None]:
    """It begins before the block, and must end well after it."""
    expected = client.value(LONG_ROWS)
    with client.stream(LONG) as rows:
        first = rows.read_next_batch().num_rows
        yield
        assert first + sum(batch.num_rows for batch in rows) == expected


def terminating(k: Kubernetes) -> list[str]:
    return [pod["metadata"]["name"] for pod in k.get("pods")["items"] if "deletionTimestamp" in pod["metadata"]]


def disruptions(k: Kubernetes, name: str) -> dict[str, Callable[[], object]]:
    """For a cluster with one coordinator and two workers, in this order."""

    def upgrade() -> None:
        k.patch(f"qc/{name}", spec={"image": k.another_image("next")})
        until("the new revision", lambda: len(k.pods("coordinator")) > 1)
        k.kill(k.operator_pods()[0])

    def stop(action: Callable[[], object]) -> Callable[[], object]:
        return lambda: (action(), until("a pod to be stopping", lambda: terminating(k)))

    return {
        "a scale-down": stop(lambda: k.kubectl("scale", f"qc/{name}", "--replicas=1")),
        "the only worker's eviction": stop(lambda: until("the budget", lambda: evicted(k))),
        "a scale-up": lambda: k.kubectl("scale", f"qc/{name}", "--replicas=2"),
        "the coordinator's deletion": stop(lambda: k.kubectl("delete", "--wait=false", "pod", *k.pods("coordinator"))),
        "an image upgrade, during which the operator is killed": stop(upgrade),
        "an operator restart": lambda: k.kubectl(
            "delete", "pod", "-n", "querycluster-system", k.operator_pods()[0]["metadata"]["name"]
        ),
    }


def evicted(k: Kubernetes) -> bool:
    k.evict(k.pods("worker")[0])
    return True


def go_through(k: Kubernetes, name: str, client: Client, meanwhile: Callable[[Traffic], None]) -> Traffic:
    with traffic(client) as seen:
        for what, disrupt in disruptions(k, name).items():
            print(f"after {len(seen.answers)} queries: {what}", flush=True)
            with long_query(client):
                disrupt()
                for condition in ["CoordinatorReady", "WorkersReady"]:
                    k.condition(f"qc/{name}", condition)
                meanwhile(seen)
            # The grace period is an hour.
            until("the old pods to go", lambda: not terminating(k))
            k.settled(name)
            seen.goes_on()
    return seen
