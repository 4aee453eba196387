"""What has been read from a store is not read again, until it changes."""

import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from harness import local, meter, s3

ROWS = 20_000
SUM = "SELECT sum(n) FROM t"


@pytest.fixture(scope="module")
def lake():
    with s3.serve("127.0.0.1") as lake:
        lake.files.create_dir("lake")
        yield lake


def write(lake, kind, first):
    for part in range(4):
        with lake.files.open_output_stream(f"lake/{kind}/{part}.{kind}") as file:
            rows = pa.table({"n": range(first, first + ROWS)})
            (csv.write_csv if kind == "csv" else parquet.write_table)(rows, file)
    return 4 * sum(range(first, first + ROWS))


def cluster(metered, kind):
    table = {"name": "t", "location": f"s3://lake/{kind}/", "refreshInterval": "0s"}
    storage = [s3.S3(metered.url).storage("lake")]
    return local.resource("QueryCluster", "cached", workers={"replicas": 2}, storage=storage, tables=[table])


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_workers_read_each_version_of_a_file_once(lake, kind):
    write(lake, kind, 0)
    with meter.before(lake.endpoint) as metered, local.serve(cluster(metered, kind), s3.keys_secret()) as client:
        for first in [100_000, 200_000]:
            expected = write(lake, kind, first)
            assert client.distributed().value(SUM) == expected
            cold = metered.take()
            # Routed at random, two workers would all but surely trade their files once.
            for _ in range(8):
                assert client.distributed().value(SUM) == expected
                assert metered.take() < cold / 20


def test_the_cache_keeps_to_its_size(lake):
    expected = write(lake, "parquet", 0)
    with meter.before(lake.endpoint) as metered:
        manifests = [cluster(metered, "parquet"), s3.keys_secret()]
        with local.serve(*manifests, arguments=("--cache-bytes=1000",)) as client:
            for _ in range(2):
                assert client.distributed().value(SUM) == expected
                assert metered.take() > 4 * ROWS


def test_what_memory_cannot_keep_is_read_from_disk_until_it_changes(lake, tmp_path):
    write(lake, "parquet", 0)
    arguments = ("--cache-bytes=1000", f"--spill-dir={tmp_path}")
    with meter.before(lake.endpoint) as metered:
        manifests = [cluster(metered, "parquet"), s3.keys_secret()]
        with local.serve(*manifests, arguments=arguments) as client:
            for first in [100_000, 200_000]:
                expected = write(lake, "parquet", first)
                assert client.distributed().value(SUM) == expected
                cold = metered.take()
                assert client.distributed().value(SUM) == expected
                assert metered.take() < cold / 20
