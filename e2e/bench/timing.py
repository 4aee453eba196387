import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

ROUNDS = 5


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def cpu_seconds(processes: list[int]) -> float:
    """User and system time. A process that has died has no such file, and its time would be missing."""
    stats = [Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split() for process in processes]
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def taking_turns(runners: Iterable[Callable[[str], object]], sql: str, rounds: int = ROUNDS) -> list[float]:
    """The median seconds of each. Going first costs a little, so that passes round."""
    each: list[tuple[Callable[[str], object], list[float]]] = [(runner, []) for runner in runners]
    for number in range(rounds):
        for runner, samples in each[number % len(each) :] + each[: number % len(each)]:
            samples.append(seconds(runner, sql))
    return [median(samples) for _, samples in each]


def report(what: str, samples: list[float], unit: str) -> None:
    print(f"{what}: median {median(samples):.2f} {unit}, worst {max(samples):.2f}, of {len(samples)}", flush=True)


def milliseconds(took: float) -> str:
    return f"{took * 1000:,.0f} ms"


def row(*cells: object) -> str:
    """Of a Markdown table."""
    return "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def heading(*names: str) -> str:
    return f"\n{row(*names)}\n{'|---' * len(names)}|"
