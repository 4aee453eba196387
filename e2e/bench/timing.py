import time
from collections.abc import Callable
from statistics import median

ROUNDS = 5


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def report(what: str, samples: list[float], unit: str) -> None:
    print(f"{what}: median {median(samples):.2f} {unit}, worst {max(samples):.2f}, of {len(samples)}", flush=True)
