import shutil

import pytest
from adbc_driver_manager import Error

from harness import local, s3
from harness.local import resource, user


def read(client, url, stored_as="CSV", more=""):
    return client.rows(f"CREATE EXTERNAL TABLE x STORED AS {stored_as} LOCATION '{url}' {more}; SELECT * FROM x")


def write(client, url, more="OPTIONS (mode 'overwrite')"):
    return client.value(f"COPY (SELECT 5 AS n) TO '{url}' STORED AS CSV {more}")


def files(root):
    return {path: path.read_bytes() for path in root.parent.rglob("*") if path.is_file()}


def refusal(attempt, *arguments):
    with pytest.raises(Error) as refused:
        attempt(*arguments)
    assert "hidden" not in str(refused.value)
    return str(refused.value)


def ways_out(granted, other):
    """Spellings of paths that are not under `granted`, whose sibling is `other`."""
    name = granted.rsplit("/", 1)[1]
    return [
        granted.removesuffix(name),
        granted.removesuffix(name) + f"{other}/",
        f"{granted}-corp/",
        *(f"{granted}/{up}/{other}/" for up in ["..", "%2e%2e", ".%2E", "x/../..", "/../.."]),
        *(f"{granted}{slash}..{slash}{other}/" for slash in ["%2F", "%2f", "\\", "%5C"]),
        f"{granted}/..%2F{other}/",
        f"{granted}*/",
    ]


def test_a_user_reads_and_writes_what_is_granted(anywhere, root):
    assert read(anywhere, f"{root.as_uri()}/in/acme/") == [(1,)]
    assert write(anywhere, f"{root.as_uri()}/out/acme/new/") == 1
    assert read(anywhere, f"{root.as_uri()}/out/%61cme/new/") == [(5,)]


def test_no_spelling_leads_out_of_a_grant(anywhere, root):
    before, lake = files(root), root.as_uri()
    for url in [*ways_out(f"{lake}/in/acme", "globex"), f"{lake}/salaries/", f"{root.parent.as_uri()}/outside/"]:
        assert "cannot read file" in (why := refusal(read, anywhere, url)) or "is not a path" in why, url
    for url in [*ways_out(f"{lake}/out/acme", "globex"), f"{lake}/in/acme/", f"{lake}/out/acme.csv"]:
        assert "cannot write file" in (why := refusal(write, anywhere, url)) or "is not a path" in why, url
    assert "UNAUTHORIZED" in refusal(write, anywhere, f"{lake}/out/globex/")
    assert "read-only" in refusal(write, anywhere, f"{lake}/out/acme/kept/")
    for glob in ["*", "**/*.csv", "%252e%252e/globex/"]:
        assert "there are no files" in refusal(read, anywhere, f"{lake}/in/acme/{glob}")
    assert files(root) == before


def test_a_path_in_from_needs_a_grant(admin, anywhere, root):
    assert anywhere.rows(f"FROM '{root}/in/acme/*.csv'") == [(1,)]
    for path in ["in/*/a.csv", "in/acme*/a.csv", "in/acme/../globex/*.csv", "salaries/a.csv"]:
        assert "outside the profile's access.read" in refusal(anywhere.rows, f"FROM '{root}/{path}'"), path
    assert "matches" in refusal(anywhere.rows, f"FROM '{root}/in/acme/*/../../globex/a.csv'")
    wide = anywhere.with_headers({"x-qc-profile": "wide"})
    for path in ["orders/*.parquet", "orders/0.parquet", "*/0.parquet", "**/*.parquet"]:
        refusal(wide.rows, f"FROM read_parquet('{root}/{path}')")
    assert admin.value(f"SELECT count(*) FROM '{root}/*/0.parquet'") == 1237


def test_a_declared_view_reads_a_path_that_its_reader_may_not(anywhere, root):
    assert anywhere.value("FROM reports.by_path") == 2
    refusal(anywhere.rows, f'FROM reports.by_path, main.public."{root}/salaries/a.csv (1)"')


def test_no_other_statement_reaches_a_path(acme, root):
    url = f"{root.as_uri()}/in/globex/a.csv"
    for sql in [
        f"SELECT * FROM '{url}'",
        f"SELECT * FROM read_csv('{url}')",
        f"SELECT * FROM parquet_metadata('{url}')",
        f"CREATE EXTERNAL TABLE x STORED AS CSV LOCATION '{root}/in/globex/'",
        f"CREATE EXTERNAL TABLE x STORED AS CSV LOCATION ('{root.as_uri()}/in/acme/', '{url}')",
        f"SET datafusion.catalog.location = '{root.as_uri()}/in/globex'; SELECT * FROM a",
        f"CREATE EXTERNAL TABLE x STORED AS CSV LOCATION '{root.as_uri()}/in/acme/'; INSERT INTO x VALUES (2)",
        f"EXPLAIN ANALYZE COPY (SELECT 1) TO '{url}'",
        f"PREPARE p AS COPY (SELECT 1) TO '{url}'; EXECUTE p",
    ]:
        refusal(acme.rows, sql)
    assert (root / "in/globex/a.csv").read_text() == "n\nhidden\n"


def test_a_partition_value_stays_in_its_directory(acme, root):
    target, before = root / "out/acme/by_value", files(root)
    acme.rows(f"COPY (SELECT 1 AS n, '/../../../globex' AS p) TO '{target.as_uri()}/' STORED AS CSV PARTITIONED BY (p)")
    assert all(path.is_relative_to(target) for path in files(root).keys() - before.keys())


@pytest.mark.parametrize("leads_to", ["lake/in/globex", "outside"])
def test_a_link_leads_nowhere_new(admin, anywhere, root, leads_to):
    links = root / "out/acme/links"
    links.mkdir()
    try:
        (links / "directory").symlink_to(root.parent / leads_to)
        (links / "file.csv").symlink_to(root.parent / leads_to / "a.csv")
        before = files(root)
        for client in [anywhere, admin] if leads_to == "outside" else [anywhere]:
            for name in ["", "directory/", "directory/a.csv", "directory/absent.csv", "file.csv"]:
                assert "a symbolic link leads outside" in refusal(read, client, f"{links.as_uri()}/{name}")
                assert "a symbolic link leads outside" in refusal(write, client, f"{links.as_uri()}/{name}")
        assert files(root) == before
    finally:
        shutil.rmtree(links)


def test_a_link_within_a_grant_works_but_opens_no_read_only_storage(anywhere, root):
    links = root / "out/acme/links"
    links.mkdir()
    try:
        (links / "kept").symlink_to(root / "out/acme/kept")
        (links / ".ignored").symlink_to(root.parent / "outside")
        assert read(anywhere, f"{links.as_uri()}/") == [(1,)]
        assert "read-only" in refusal(write, anywhere, f"{links.as_uri()}/kept/")
    finally:
        shutil.rmtree(links)


def test_a_wide_grant_opens_neither_a_filtered_table_nor_what_is_outside_the_storage(anywhere, root):
    wide = anywhere.with_headers({"x-qc-profile": "wide"})
    assert read(wide, f"{root.as_uri()}/in/acme/") == [(1,)]
    for path in ["orders/", "orders/0.parquet", ""]:
        assert "has a rowFilter" in refusal(read, wide, f"{root.as_uri()}/{path}", "PARQUET")
    before = files(root)
    for path, mode in [("orders/", "append"), ("orders/", "overwrite"), ("orders/x/", "error"), ("", "overwrite")]:
        assert "has a rowFilter" in refusal(write, wide, f"{root.as_uri()}/{path}", f"OPTIONS (mode '{mode}')")
    assert files(root) == before
    assert "outside the cluster's storage" in refusal(read, wide, f"{root.parent.as_uri()}/outside/")


def test_a_user_without_a_profile_has_every_table_and_no_path(admin, root):
    plain = admin.with_token("plain-token").distributed()
    assert plain.value("SELECT count(*) FROM hr.hidden_salaries") == 2
    assert "outside the profile's access.read" in refusal(read, plain, f"{root.as_uri()}/salaries/")


def test_a_table_that_is_not_granted_does_not_exist(anywhere):
    assert anywhere.value("SELECT n FROM reports.staff") == 2
    assert "a.csv" not in str(anywhere.rows("EXPLAIN ANALYZE SELECT n FROM reports.staff"))
    for sql in [
        "SELECT * FROM {}",
        "SELECT * FROM reports.staff, {}",
        "SELECT (SELECT max(pay) FROM {}) FROM reports.staff",
        "CREATE VIEW v AS SELECT * FROM reports.staff, {}; SELECT * FROM v",
        "DESCRIBE {}",
        "SHOW COLUMNS FROM {}",
        "EXPLAIN SELECT * FROM {}",
    ]:
        errors = []
        for name in ["hr.hidden_salaries", "hr.hidden_salariez"]:
            with pytest.raises(Error, match="not found") as error:
                anywhere.rows(sql.format(name))
            errors.append(str(error.value).replace(name, "NAME"))
        assert errors[0] == errors[1] and "hidden" not in errors[0]


def test_the_catalog_shows_only_what_may_be_read(acme):
    with acme.connect() as connection:
        [catalog] = connection.adbc_get_objects().read_all().to_pylist()
    assert [schema["db_schema_name"] for schema in catalog["catalog_db_schemas"]] == ["public", "reports", "system"]
    assert "hidden" not in str(catalog) and "amount" in str(catalog)
    for table, column in [("tables", "*"), ("columns", "*"), ("schemata", "*"), ("views", "table_name")]:
        shown = str(acme.rows(f"SELECT i.{column} FROM reports.staff, information_schema.{table} i"))
        assert "hidden" not in shown and "'hr'" not in shown and ("reports" in shown or "staff" in shown)


def test_grants_hold_on_s3_and_no_option_names_another_endpoint(root, tokens):
    with s3.serve("127.0.0.1") as store:
        for bucket in ["lake", "lake2"]:
            store.upload(root / "in", bucket)
        cluster = resource(
            "QueryCluster",
            "s3",
            workers={"replicas": 1},
            storage=[store.storage("lake", writable=True)],
            profiles={"acme": {"access": {"write": ["s3://lake/acme/"]}}},
            users=[user("acme", "acme")],
        )
        with local.serve(cluster, tokens, s3.keys_secret()) as admin:
            acme = admin.with_token("acme-token").distributed()
            assert read(acme, "s3://lake/acme/") == [(1,)]
            for url in [*ways_out("s3://lake/acme", "globex"), "s3://lake2/acme/", "s3a://lake/acme/"]:
                refusal(read, acme, url), refusal(write, acme, url)
            for option in ["aws.endpoint", "endpoint", "format.endpoint", "aws.bucket"]:
                more = f"OPTIONS ('{option}' '{store.endpoint}/lake2')"
                refusal(read, acme, "s3://lake/acme/", "CSV", more), refusal(write, acme, "s3://lake/acme/new/", more)
            assert read(admin, "s3://lake/globex/") == [("hidden",)]
