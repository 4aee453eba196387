from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

COLOURS = ["#0072b2", "#b0b0b0", "#e69f00"]


def draw(path: Path, engines: list[str], seconds_by_query: list[list[float]]) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    axes, numbers = figure.subplots(), range(1, len(seconds_by_query) + 1)
    width = 0.8 / len(engines)
    for at, (engine, times) in enumerate(zip(engines, zip(*seconds_by_query, strict=True), strict=True)):
        places = [number - 0.4 + (at + 0.5) * width for number in numbers]
        axes.bar(places, times, width, color=COLOURS[at], label=f"{engine}: {sum(times):.1f} s")
    axes.set(xticks=numbers, xlabel="query", ylabel="seconds")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", ncols=len(engines))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None})
