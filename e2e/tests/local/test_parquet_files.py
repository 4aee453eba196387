"""Parquet as different tools write it into one table."""

import json
import random

import pandas
import polars
import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import parquet

from harness import local
from harness.files import table
from harness.local import resource


def over(folder):
    return f"CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION '{folder.as_uri()}';"


@pytest.mark.parametrize("sizes", [(100, 100, 100), (100, 200)], ids=["one index type", "two index types"])
def test_categoricals_may_have_more_values_than_any_one_file(anywhere, folder, sizes):
    shops = []
    for size in sizes:
        names = [f"shop {number:03}" for number in range(len(shops), len(shops) + size)]
        pandas.DataFrame({"shop": pandas.Categorical(names)}).to_parquet(folder / f"{len(shops)}.parquet")
        shops += names
    assert parquet.read_schema(folder / "0.parquet").field("shop").type.index_type == pa.int8()
    create = over(folder)
    assert anywhere.column(f"{create} SELECT shop FROM x ORDER BY shop") == shops
    assert dict(anywhere.rows(f"{create} SELECT shop, count(*) FROM x GROUP BY shop")) == dict.fromkeys(shops, 1)
    assert sorted(anywhere.column(f"{create} SELECT b.shop FROM x a JOIN x b ON a.shop = b.shop")) == shops


def test_lists_of_pyarrow_and_polars_are_one_column(anywhere, folder):
    parquet.write_table(pa.table({"id": [1], "tags": [["a"]], "more": [{"n": [1]}]}), folder / "a.parquet")
    polars.DataFrame({"id": [2], "tags": [["b", None]], "more": [{"n": [2]}]}).write_parquet(folder / "b.parquet")
    assert pa.types.is_large_list(parquet.read_schema(folder / "b.parquet").field("tags").type)
    rows = [(1, ["a"], {"n": [1]}), (2, ["b", None], {"n": [2]})]
    assert anywhere.rows(f"{over(folder)} SELECT * FROM x ORDER BY id") == rows


def test_athenas_file_without_an_extension_is_read_beside_others(anywhere, folder):
    files = {"a.parquet": pa.table({"id": [1]}), "20261128_101500_00012_abcde_0f1e": pa.table({"id": [2]})}
    assert anywhere.column(f"{table(folder, files)} SELECT id FROM x ORDER BY id") == [1, 2]
    with pytest.raises(Error, match="README"):
        anywhere.rows(f"{table(folder, files | {'README': 'These are the sales.'})} SELECT id FROM x")


def test_a_partition_without_a_value_is_null_unless_it_is_text(folder):
    table(folder, {"shop=7/a.parquet": pa.table({"id": [1]}), "shop=/b": pa.table({"id": [2]})})
    tables = [
        {"name": name, "location": folder.as_uri(), "partitionBy": [{"name": "shop", "type": kind}]}
        for name, kind in [("numbered", "INT"), ("named", "VARCHAR")]
    ]
    spec = {"workers": {"replicas": 1}, "storage": [{"name": "here", "url": folder.as_uri()}], "tables": tables}
    with local.serve(resource("QueryCluster", "shops", **spec)) as served:
        for client in [served, served.distributed()]:
            assert client.rows("SELECT * FROM numbered ORDER BY id") == [(1, 7), (2, None)]
            assert client.column("SELECT id FROM numbered WHERE shop IS NULL") == [2]
            assert client.column("SELECT id FROM numbered WHERE shop = 7") == [1]
            assert client.column("SELECT shop FROM named ORDER BY id") == ["7", ""]


@pytest.mark.parametrize("kind", ["parquet", "json"])
@pytest.mark.parametrize("odd", [0, 2, 4])
def test_a_declared_column_that_any_file_spells_otherwise_is_an_error(client, folder, kind, odd):
    rows = [{"unitCost" if number == odd else "unitcost": 10} for number in range(5)]
    content = json.dumps if kind == "json" else lambda row: pa.Table.from_pylist([row])
    files = {f"{number}.{kind}": content(row) for number, row in enumerate(rows)}
    with pytest.raises(Error, match='"unitcost" is spelt "unitCost"'):
        client.rows(f"{table(folder, files, columns='(unitcost BIGINT)')} SELECT sum(unitcost) FROM x")


@pytest.mark.parametrize("files", [1, 21], ids=["in one file", "past the sample"])
def test_a_json_key_that_is_spelt_otherwise_is_an_error_wherever_it_is(client, folder, files):
    lines = [json.dumps({"unitCost" if number == 10 else "unitcost": 10, "more": "x" * 900}) for number in range(21)]
    content = {f"{number:02}.json": "\n".join(lines[number::files]) for number in range(files)}
    create = table(folder, content, "infer_bytes '1Ki'", "(unitcost BIGINT)")
    with pytest.raises(Error, match='"unitcost" is spelt "unitCost"'):
        client.rows(f"{create} SELECT sum(unitcost) FROM x")


def test_a_declared_column_that_a_file_lacks_is_null_there(anywhere, folder):
    files = {"a.parquet": pa.table({"id": [1]}), "b.parquet": pa.table({"id": [2], "cost": [20]})}
    create = table(folder, files, columns="(id BIGINT, cost BIGINT)")
    assert anywhere.rows(f"{create} SELECT * FROM x ORDER BY id") == [(1, None), (2, 20)]


def test_a_row_group_without_a_minimum_or_maximum_is_read(anywhere, folder):
    texts = ["m", "n", "a" * 5000, "z" * 5000]
    parquet.write_table(pa.table({"s": texts}), folder / "a.parquet", row_group_size=2)
    assert not parquet.read_metadata(folder / "a.parquet").row_group(1).column(0).statistics.has_min_max
    create = over(folder)
    assert anywhere.rows(f"{create} SELECT min(s), max(s) FROM x") == [(min(texts), max(texts))]
    assert anywhere.column(f"{create} SELECT s FROM x WHERE s > 'x'") == [max(texts)]
    assert anywhere.column(f"{create} SELECT s FROM x ORDER BY s LIMIT 1") == [min(texts)]


def written(path, **options):
    rows = range(3000)
    columns = {
        "n": [None if n % 7 == 0 else n * 7919 % 1000 for n in rows],
        "s": [f"text number {n % 300}" for n in rows],
        "l": [[n] * (n % 3) for n in rows],
    }
    parquet.write_table(pa.table(columns), path, row_group_size=1000, data_page_size=1000, **options)
    return bytearray(path.read_bytes())


def test_a_page_that_fails_its_checksum_is_an_error(anywhere, folder):
    path = folder / "rotten.parquet"
    data = written(path, compression="none", write_page_checksum=True)
    data[data.index(b"text number 123") + 12] = ord("9")
    path.write_bytes(data)
    refusal = anywhere.refusal(f"{over(folder)} SELECT count(DISTINCT s) FROM x")
    assert "rotten.parquet is damaged" in refusal and "checksum" in refusal


@pytest.mark.parametrize("part", ["pages", "footer"])
def test_any_damage_that_is_noticed_names_its_file(anywhere, folder, part):
    rng, refusals = random.Random(part), []
    for case in range(60):
        path = folder / f"case-{case}.parquet"
        data = written(path, compression=rng.choice(["none", "snappy"]), data_page_version=rng.choice(["1.0", "2.0"]))
        footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        for _ in range(rng.choice([1, 5, 40])):
            data[rng.randrange(*{"pages": (4, footer), "footer": (footer, len(data))}[part])] = rng.randrange(256)
        path.write_bytes(data)
        try:
            anywhere.table(f"SELECT * FROM read_parquet('{path.as_uri()}')")
        except Error as error:
            refusals.append((path.name, str(error)))
    assert len(refusals) > 20
    assert [text for name, text in refusals if name not in text or "INTERNAL" in text or "panic" in text] == []
