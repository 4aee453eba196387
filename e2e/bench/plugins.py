"""A plugin's functions against the very same ones, built in."""

from pathlib import Path

from harness import local
from harness.sql import Client
from harness.system import TEST_PLUGIN

from .clusters import over_files
from .timing import taking_turns

ROUNDS = 15
BATCHES = 20_000


def side_by_side(client: Client, sql: str) -> list[float]:
    """The seconds built in, and from the plugin."""
    built_in, plugin = (client.with_headers({"x-qc-extensions": names}) for names in ["spark", "spark,copies"])
    assert built_in.rows(sql) == plugin.rows(sql)
    return taking_turns([built_in.rows, plugin.rows], sql, ROUNDS)


def measure(data: Path) -> None:
    with local.serve(over_files(data, plugins=[{"path": str(TEST_PLUGIN)}])) as client:
        for function in ["md5", "xxhash64"]:
            a, b = side_by_side(client.distributed(), f"SELECT max({function}(l_comment)) FROM lineitem")
            print(f"{function}(l_comment): {a:.3f} s built in, {b:.3f} s from a plugin, ratio {b / a:.2f}", flush=True)
        settings = {f"x-qc-set-datafusion.execution.{key}": "1" for key in ["batch_size", "target_partitions"]}
        for kind, call in [("scalar", "max(xxhash64(value))"), ("aggregate", "sum(value)")]:
            a, b = side_by_side(client.with_headers(settings), f"SELECT {call} FROM generate_series(1, {BATCHES})")
            print(f"calling a plugin's {kind} function: {(b - a) / BATCHES * 1e6:.0f} µs more a batch", flush=True)
