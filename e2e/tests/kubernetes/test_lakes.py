import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from deltalake import DeltaTable, write_deltalake

from harness import local, s3
from harness.system import until
from lake import iceberg, rest

ROWS = pa.table({"id": [1, 2, 3]})


def test_pods_read_catalogs_and_report_one_that_is_down(k, lake, tmp_path):
    lake.files.create_dir("tables")
    write_deltalake("s3://tables/wh/a/t", ROWS, storage_options=lake.for_deltalake)
    DeltaTable("s3://tables/wh/a/t", storage_options=lake.for_deltalake).delete("id = 1")
    table = iceberg.create("s3://tables/prod/t", ROWS.schema, **lake.for_pyiceberg)
    table.append(ROWS)
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/1.metadata.json").write_text(table.metadata.model_dump_json())
    with rest.serve(k.host_address()) as server:
        server.tables, server.tokens = {("a", "t"): tmp_path}, {"first-token"}
        directory = {"name": "wh", "type": "directory", "location": "s3://tables/wh/"}
        spec = {
            "workers": {"replicas": 2},
            "storage": [lake.storage("tables")],
            "tables": [{"name": "files", "location": "s3://tables/wh/a/t/", "format": "parquet"}],
            "catalogs": [directory, server.manifest("prod", credentialsSecret="prod")],
        }
        k.apply(s3.keys_secret(), local.secret("prod", {"token": "first-token"}))
        k.apply(local.resource("QueryCluster", "lake", **spec))
        client, pods = k.ready("lake").distributed(), k.pods("coordinator")
        assert client.value("SELECT sum(id) FROM wh.a.t JOIN prod.a.t USING (id)") == 5
        assert "files is a Delta table" in k.condition("qc/lake", "ConfigValid")["message"]
        k.condition("qc/lake", "CatalogsReady")

        server.tokens = {"second-token"}
        with pytest.raises(Error, match='the catalog "prod" is unavailable'):
            client.rows("FROM prod.a.t")
        assert client.value("SELECT count(*) FROM wh.a.t") == 2
        assert '"prod"' in k.condition("qc/lake", "CatalogsReady", "False", "CatalogUnavailable")["message"]
        k.condition("qc/lake", "Ready")
        assert "first-token" not in k.kubectl("get", "qc,events,configmaps", "-oyaml") + k.kubectl("logs", *pods)

        k.apply(local.secret("prod", {"token": "second-token"}))
        assert until("the new token", lambda: client.value("SELECT count(*) FROM prod.a.t")) == 3
        k.condition("qc/lake", "CatalogsReady")
        assert k.pods("coordinator") == pods
