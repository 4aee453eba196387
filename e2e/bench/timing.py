import time
from collections.abc import Callable
from statistics import median

ROUNDS = 5


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def taking_turns(
    first: Callable[[str], object], second: Callable[[str], object], sql: str, rounds: int = ROUNDS
) -> tuple[float, float]:
    """The median seconds of each."""
    pairs = [(seconds(first, sql), seconds(second, sql)) for _ in range(rounds)]
    a, b = (median(side) for side in zip(*pairs, strict=True))
    return a, b


def report(what: str, samples: list[float], unit: str) -> None:
    print(f"{what}: median {median(samples):.2f} {unit}, worst {max(samples):.2f}, of {len(samples)}", flush=True)
