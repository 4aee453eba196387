"""What a repeated query reads from S3."""

from harness import local, meter, s3, tpch

from .clusters import connected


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
