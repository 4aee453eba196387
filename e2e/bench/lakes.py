"""Delta and Iceberg tables beside the same files as plain Parquet, a table of many files, and a large catalog."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random

import pyarrow as pa
from deltalake import DeltaTable, convert_to_deltalake
from pyarrow import parquet
from pyiceberg.table import StaticTable
from pyiceberg.transforms import IdentityTransform

from harness import local, tpch
from harness.sql import rows_of
from lake import delta, iceberg, rest

from .clusters import connected, over_files
from .timing import heading, row, seconds, taking_turns

PARTITIONS, FILES_IN_A_PARTITION, PARTITIONS_IN_A_COMMIT = 1000, 100, 10
SMALL = pa.table({"id": range(100), "part": [7] * 100})


def a_twentieth(rows: pa.Table) -> list[int]:
    return sorted(Random(len(rows)).sample(range(len(rows)), len(rows) // 20))


def as_iceberg(root: Path) -> None:
    files = sorted(root.glob("*.parquet"))
    (root / "data").mkdir()
    iceberg.create(root, parquet.read_schema(files[0])).add_files([f"file://{file}" for file in files])


FORMS: dict[str, list[Callable[[Path], object]]] = {
    "Parquet": [],
    "Delta": [convert_to_deltalake],
    "Iceberg": [as_iceberg],
    "Delta, vectors": [convert_to_deltalake, partial(delta.delete_by_vectors, pick=a_twentieth)],
    "Iceberg, position deletes": [as_iceberg, partial(iceberg.delete_by_positions, pick=a_twentieth)],
}


def tpch_forms(folder: Path) -> None:
    with ExitStack() as stack:
        runners = []
        for number, steps in enumerate(FORMS.values()):
            data = Path(shutil.copytree(tpch.data(1), folder / f"tpch-{number}"))
            for step in steps:
                for table in data.iterdir():
                    step(table)
            runners.append(stack.enter_context(connected(stack.enter_context(local.serve(over_files(data))))))
        times = []
        for sql in tpch.QUERIES:
            plain, as_delta, as_iceberg, vectors, positions = (rows_of(run(sql)) for run in runners)
            assert tpch.same_answer(as_delta, plain) and tpch.same_answer(as_iceberg, plain), sql
            assert tpch.same_answer(vectors, positions), sql
            times.append(taking_turns(runners, sql))
    totals = [sum(column) for column in zip(*times, strict=True)]
    print(heading("TPC-H at scale factor 1", "all queries, s", "to Parquet", "the worst query"))
    for at, form in enumerate(FORMS):
        print(row(form, totals[at], totals[at] / totals[0], max(own[at] / own[0] for own in times)), flush=True)


def small_files(root: Path, part: int) -> list[Path]:
    """Only those of the partition that is read exist."""
    files = [root / f"data/{part}-{number}.parquet" for number in range(FILES_IN_A_PARTITION)]
    if part == 7:
        (root / "data").mkdir(parents=True)
        for file in files:
            parquet.write_table(SMALL, file)
    return files


def many_delta_files(root: Path, size: int) -> Callable[[], pa.Table]:
    columns = delta.metadata(delta.field("id", "long"), delta.field("part", "long"), partition_by=("part",))
    delta.commit(root, {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, columns)
    stats = {"numRecords": len(SMALL), "minValues": {"id": 0}, "maxValues": {"id": 99}, "nullCount": {"id": 0}}
    for first in range(0, PARTITIONS, PARTITIONS_IN_A_COMMIT):
        files = [
            (part, file) for part in range(first, first + PARTITIONS_IN_A_COMMIT) for file in small_files(root, part)
        ]
        delta.commit(
            root, *(delta.added(f"data/{file.name}", size, {"part": str(part)}, stats) for part, file in files)
        )
    DeltaTable(root).create_checkpoint()
    return lambda: DeltaTable(root).to_pyarrow_table(partitions=[("part", "=", "7")])


def many_iceberg_files(root: Path, size: int) -> Callable[[], pa.Table]:
    table = iceberg.create(root, SMALL.schema)
    table.update_spec().add_field("part", IdentityTransform()).commit()
    names = table.schema().name_mapping.model_dump_json()
    table.transaction().set_properties({"schema.name-mapping.default": names}).commit_transaction()
    for first in range(0, PARTITIONS, PARTITIONS_IN_A_COMMIT):
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
            for part in range(first, first + PARTITIONS_IN_A_COMMIT):
                for path in small_files(root, part):
                    append.append_data_file(iceberg.data_file(table, path, size, len(SMALL), part))
    return lambda: StaticTable.from_metadata(table.metadata_location).scan("part = 7").to_arrow()


def many_files(folder: Path) -> None:
    parquet.write_table(SMALL, folder / "small.parquet")
    print(
        heading("one partition of 100,000 files", "its writer's reader, s", "our first query to it", "a repeat to it")
    )
    for name, write in {"Delta": many_delta_files, "Iceberg": many_iceberg_files}.items():
        theirs = write(folder / name, (folder / "small.parquet").stat().st_size)
        sql, samples = f"SELECT * FROM '{(folder / name).as_uri()}/' WHERE part = 7", []
        storage = [{"name": "here", "url": folder.as_uri()}]
        for _ in range(5):
            cluster = local.resource("QueryCluster", "bench", storage=storage, workers={"replicas": 2})
            with local.serve(cluster) as client, connected(client) as ours:
                ours("SELECT 1")
                samples.append([seconds(theirs), seconds(ours, sql), seconds(ours, sql)])
                assert len(ours(sql)) == len(theirs()) == len(SMALL) * FILES_IN_A_PARTITION
        reader, first, repeat = (sorted(own)[2] for own in zip(*samples, strict=True))
        print(row(name, reader, first / reader, repeat / reader), flush=True)


def large_catalogs(folder: Path) -> None:
    iceberg.create(folder / "t", SMALL.schema).append(SMALL)
    with rest.serve() as small, rest.serve() as large:
        catalogs = []
        for size, server in {10: small, 10_000: large}.items():
            server.page_size = 1000
            server.tables = {("s", f"t{number}"): folder / "t" for number in range(size)}
            for number in range(size):
                # Only the one that is queried could be opened.
                (folder / f"{size}/s/t{number}/_delta_log").mkdir(parents=True)
            columns = delta.metadata(delta.field("id", "long"))
            delta.commit(folder / f"{size}/s/t7", delta.protocol(), columns, delta.add(folder / f"{size}/s/t7", SMALL))
            directory = {"name": f"directory{size}", "type": "directory", "location": f"{folder.as_uri()}/{size}/"}
            catalogs += [directory, server.manifest(f"iceberg{size}")]
        storage = [{"name": "here", "url": folder.as_uri()}]
        cluster = local.resource("QueryCluster", "bench", storage=storage, catalogs=catalogs)
        print(heading("a catalog of 10,000 tables", "its list, s", "a query, ms", "to that in a catalog of ten"))
        with local.serve(cluster) as client, connected(client) as ours:
            for kind in ["directory", "iceberg"]:
                listing = seconds(ours, f"SHOW TABLES FROM {kind}10000.s")
                assert len(ours(f"SHOW TABLES FROM {kind}10000.s")) == 10_000
                runners = [partial(lambda name, sql: ours(sql.format(name)), f"{kind}{size}") for size in [10, 10_000]]
                few, many = taking_turns(runners, "SELECT sum(id) FROM {}.s.t7", rounds=101)
                print(row(kind, listing, many * 1000, many / few), flush=True)


def measure() -> None:
    for part in [tpch_forms, many_files, large_catalogs]:
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
