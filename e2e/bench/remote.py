"""What a repeated query reads from S3."""

import tempfile
from contextlib import ExitStack

from harness import local, meter, s3, tpch

from .clusters import connected
from .timing import taking_turns


def measure() -> None:
    with s3.serve("127.0.0.1") as lake, meter.before(lake.endpoint) as metered:
        lake.upload(tpch.data(1), "lake")
        spec = {"storage": [s3.S3(metered.url).storage("lake")], "tables": tpch.tables("s3://lake")}
        cluster = local.resource("QueryCluster", "remote", workers={"replicas": 2}, **spec)
        with local.serve(cluster, s3.keys_secret()) as client, connected(client) as run:
            first, again = 0, 0
            for sql in tpch.QUERIES:
                run(sql)
                first += metered.take()
                run(sql)
                again += metered.take()
    print(f"TPC-H from S3: {first / 1e6:.0f} MB for the queries, {again / 1e6:.2f} MB to repeat each", flush=True)
    from_disk()


def from_disk() -> None:
    """With no byte ranges or columns in memory, so that each read goes to the disk cache or to the store."""
    with s3.serve("127.0.0.1") as lake, ExitStack() as stack:
        lake.upload(tpch.data(1), "lake")
        spec = {"storage": [lake.storage("lake")], "tables": tpch.tables("s3://lake")}
        cluster, runners = local.resource("QueryCluster", "remote", workers={"replicas": 2}, **spec), []
        for disk_bytes in [1 << 30, 0]:
            spill = stack.enter_context(tempfile.TemporaryDirectory())
            flags = ("--cache-bytes=0", f"--disk-cache-bytes={disk_bytes}", f"--spill-dir={spill}")
            client = stack.enter_context(local.serve(cluster, s3.keys_secret(), arguments=flags))
            runners.append(stack.enter_context(connected(client.with_settings({"qc.cache_columns": "false"}))))
        disk, store = map(sum, zip(*(taking_turns(runners, sql, rounds=3) for sql in tpch.QUERIES), strict=True))
    print(f"TPC-H from the disk cache: {disk:.1f} s, {disk / store:.2f}× the time from the store", flush=True)
