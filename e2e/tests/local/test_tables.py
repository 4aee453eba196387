import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import yaml
from adbc_driver_manager import Error
from pyarrow import parquet

from harness import local, s3
from harness.local import resource
from harness.system import PROGRAMS, CommandFailed, run


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def cluster(folder, tables, **spec):
    tables = [table | {"location": f"{folder.as_uri()}/{table['location']}"} for table in tables]
    return resource("QueryCluster", "files", storage=[{"name": "here", "url": folder.as_uri()}], tables=tables, **spec)


def test_declared_tables_read_alike_everywhere(folder):
    write(folder, {
        "rates.txt": "EUR;1.10\nCHF;1.25\n",
        "events/a.jsonl": '{"id": 1, "tags": ["x"]}\n',
        "events/old/b.jsonl": '{"id": 2, "note": "é"}\n',
        "sales/day=2026-01-01/shop=a%20b/0.csv": "n\n1\n",
        "sales/day=2026-01-02/shop=__HIVE_DEFAULT_PARTITION__/0.csv": "n\n2\n",
        "sales/_SUCCESS": "done",
        "sales/.trash/0.csv": "n\n99\n",
    })  # fmt: skip
    columns = [{"name": "Code", "type": "VARCHAR"}, {"name": "rate", "type": "DECIMAL(5,2)"}]
    options = {"delimiter": ";", "hasHeader": False}
    tables = [
        {"name": "fx.Rates", "location": "rates.txt", "format": "csv", "options": options, "columns": columns},
        {"name": "events", "location": "events"},
        {"name": "inferred", "location": "sales/"},
        {"name": "typed", "location": "sales/", "partitionBy": [{"name": "day", "type": "DATE"}]},
        {"name": "later", "location": "later/", "format": "csv", "columns": columns},
    ]
    with local.serve(cluster(folder, tables, workers={"replicas": 2})) as served:
        for client in [served, served.distributed()]:
            assert client.rows('SELECT "Code", rate FROM fx.rates ORDER BY 2') == [
                ("EUR", Decimal("1.10")),
                ("CHF", Decimal("1.25")),
            ]
            assert client.rows("SELECT id, tags, note FROM events ORDER BY id") == [(1, ["x"], None), (2, None, "é")]
            assert client.rows("SELECT * FROM inferred ORDER BY n") == [
                (1, "2026-01-01", "a b"),
                (2, "2026-01-02", None),
            ]
            assert client.rows("SELECT * FROM typed WHERE day > '2026-01-01'") == [(2, datetime.date(2026, 1, 2))]
            assert client.rows("SELECT * FROM later") == []
        write(folder, {"sales/day=2026-01-03/shop=c/0.csv": "n\n4\n"})
        assert served.distributed().value("SELECT sum(n) FROM typed") == 7


def test_views_may_be_declared_in_any_order(anywhere):
    assert anywhere.column("SELECT id FROM main.reports.ids ORDER BY 1") == [1, 2]


@pytest.mark.parametrize(
    ("table", "spec", "message"),
    [
        ({"location": "gone/"}, {}, r"spec.tables\[0\]: cannot read t: there are no files at file://.*/gone/"),
        ({"location": "mixed/"}, {}, "README.md.* and .*a.csv.* are different kinds of file"),
        ({"location": "stray/"}, {}, r'"a.csv" is not in the partition directories k=…/'),
        ({"location": "mixed/README.md"}, {}, "set `format`"),
        ({"options": {"delimeter": ";"}}, {}, "delimeter"),
        ({"columns": [{"name": "id", "type": "INT) AS x --"}]}, {}, "is not an SQL type"),
        ({}, {"views": [{"name": "v", "sql": "SELECT * FROM v"}]}, r"spec.views\[0\]: .* the view v depends on itself"),
        ({}, {"views": [{"name": "v", "sql": "DROP TABLE t"}]}, "a view is one SELECT statement"),
        ({}, {"session": {"extensions": ["jsno"]}}, 'spec.session.extensions: unknown extension "jsno"'),
        ({}, {"session": {"locked": {"settings": ["guardrail.*"]}}}, "locked.settings: .* matches no setting"),
        ({}, {"profiles": {"p": {"session": {"settings": {"qc.x": 1}}}}}, "spec.profiles.p.session.settings: unknown"),
    ],
)
def test_local_refuses_a_config_that_does_not_work(folder, table, spec, message):
    write(folder, dict.fromkeys(["mixed/a.csv", "mixed/README.md", "stray/a.csv", "stray/k=1/a.csv"], "n\n1\n"))
    manifest = folder / "cluster.yaml"
    manifest.write_text(yaml.safe_dump(cluster(folder, [{"name": "t", "location": "mixed/a.csv"} | table], **spec)))
    with pytest.raises(CommandFailed, match=message):
        run("timeout", "60", PROGRAMS / "querycluster", "local", "--port=0", manifest)


def test_sql_reaches_only_the_declared_storage(client, writable, tpch_data):
    for location in [
        "file:///etc/passwd",
        f"{writable.as_uri()}/../x.csv",
        f"{writable.as_uri()}2/x.csv",
        "s3://other/x.csv",
    ]:
        with pytest.raises(Error, match="outside the cluster's storage"):
            client.rows(f"CREATE EXTERNAL TABLE x STORED AS CSV LOCATION '{location}'; SELECT * FROM x")
    with pytest.raises(Error, match='storage "tpch" is read-only'):
        client.rows(f"COPY t TO '{tpch_data.as_uri()}/t.csv'")


def test_exec_needs_no_server(folder):
    write(folder, {"a.csv": "n\n1\n2\n"})
    (folder / "cluster.yaml").write_text(yaml.safe_dump(cluster(folder, [{"name": "t", "location": "a.csv"}])))
    command = [PROGRAMS / "querycluster", "exec", folder / "cluster.yaml", "--format=csv", "-c"]
    assert run(*command, "SELECT sum(n) AS total FROM t") == "total\n3\n"


def test_s3_is_read_and_written_with_the_keys_of_a_secret():
    with s3.serve("127.0.0.1") as store:
        for bucket, number in [("one", 1), ("two", 2)]:
            store.files.create_dir(bucket)
            parquet.write_table(pa.table({"n": [number]}), f"{bucket}/t/same.parquet", filesystem=store.files)
        spec = {
            "workers": {"replicas": 1},
            "storage": [store.storage("one", writable=True), store.storage("two")],
            "tables": [{"name": name, "location": f"s3://{name}/t"} for name in ["one", "two"]],
        }
        with local.serve(s3.keys_secret(), resource("QueryCluster", "lake", **spec)) as served:
            client = served.distributed()
            assert client.rows("SELECT one.n, two.n FROM one, two") == [(1, 2)]
            for mode, expected in [("append", [1, 20]), ("overwrite", [20])]:
                client.rows(
                    f"COPY (SELECT n * 10 AS n FROM two) TO 's3://one/t/' STORED AS PARQUET OPTIONS (mode '{mode}')"
                )
                assert client.column("SELECT n FROM one ORDER BY n") == expected
            assert parquet.read_table("one/t", filesystem=store.files)["n"].to_pylist() == [20]
        manifests = yaml.safe_dump_all([s3.keys_secret("wrong"), resource("QueryCluster", "lake", **spec)])
        with pytest.raises(CommandFailed, match="403"):
            run(PROGRAMS / "querycluster", "exec", "/dev/stdin", "-c", "SELECT * FROM one", stdin=manifests)
