"""Files as people save them."""

import datetime
import gzip
import json
import shutil

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import parquet

from harness.files import table

CLEAN = "id,name\n1,Zoë\n2,b\n"
LINES = '{"id": 1, "name": "Zoë"}\n{"id": 2, "name": "b"}\n'
ROWS = [(1, "Zoë"), (2, "b")]
ARRAY = json.dumps([{"id": id, "name": name} for id, name in ROWS], indent=2)


def zstd(text):
    return pa.compress(text.encode(), "zstd", asbytes=True)


@pytest.mark.parametrize(
    "files",
    [
        {"bom.csv": "\ufeff" + CLEAN},
        {"utf-16.csv": CLEAN.encode("utf-16")},
        {"crlf.csv": CLEAN.replace("\n", "\r\n")},
        {"cr.csv": CLEAN.replace("\n", "\r")},
        {"blank.csv": "\n\nid,name\n\n1,Zoë\r\n  \n2,b\n\n"},
        {"unended.csv": '"id", name\n 1 ,"Zoë",\n2,b'},
        {"UPPER.CSV.GZ": gzip.compress(CLEAN.encode())},
        {"a.csv.zst": zstd(CLEAN)},
        {"a.tsv": CLEAN.replace(",", "\t")},
        {"é à/100% #1?.csv": CLEAN},
        {
            "a.csv": CLEAN,
            "empty.csv": "",
            "header.csv": "id,name\n",
            "bom.csv": "\ufeff",
            "z.csv.gz": gzip.compress(b""),
        },
        {"a.csv": CLEAN, "_SUCCESS": "x", ".a.csv.crc": "x", "_temporary/b.csv": CLEAN, ".DS_Store": "x"},
        {"mixed.csv.gz": gzip.compress("id,name\n1,Zoë\n".encode()), "reordered.tsv": "name\tid\nb\t2\n"},
        {"a.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n")},
        {"A.NDJSON.GZ": gzip.compress(LINES.encode())},
        {"array.json": "\ufeff\n" + ARRAY, "none.json": "[]"},
        {"array.json.zst": zstd(ARRAY)},
        {"pretty.json": ARRAY.strip("[]").replace("},", "}")},
        {"array.json": '[{"id": 1, "name": "Zoë"}]', "lines.jsonl": '{"name": "b", "id": 2}'},
        {
            "A.PARQUET": pa.table({"id": [1], "name": ["Zoë"]}),
            "b.parquet": pa.table({"name": ["b"], "id": [2]}),
            "c.parquet": "",
        },
    ],
    ids=lambda files: next(iter(files)),
)
def test_the_same_rows_as_a_clean_file(anywhere, folder, files):
    assert anywhere.rows(f"{table(folder, files)} SELECT * FROM x ORDER BY id") == ROWS


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.encode("cp1252"), "row 2, it is not UTF-8 text; set the option encoding", "encoding 'windows-1252'"),
        (CLEAN.encode("utf-16-le"), "not UTF-8 text", "encoding 'utf-16le'"),
        (gzip.compress(CLEAN.encode()), "if it is compressed, compression", "compression 'gzip'"),
    ],
    ids=range(3),
)
def test_a_doubt_names_the_file_and_the_option_that_settles_it(anywhere, folder, content, message, options):
    with pytest.raises(Error, match=f"{folder.name}/a.csv: .*{message}"):
        anywhere.rows(f"{table(folder, {'a.csv': content})} SELECT * FROM x")
    assert anywhere.rows(f"{table(folder, {'a.csv': content}, options)} SELECT * FROM x ORDER BY id") == ROWS


def test_a_first_row_of_data_is_not_taken_for_a_header(client, folder):
    def rows(options):
        return client.rows(f"{table(folder, {'a.csv': CLEAN.removeprefix('id,name')}, options)} SELECT * FROM x")

    with pytest.raises(Error, match="a.csv: its first row looks like data; set the option has_header"):
        rows("")
    assert (rows("has_header false"), rows("has_header true")) == (ROWS, ROWS[1:])


def test_a_decimal_comma_is_never_guessed(anywhere, folder):
    def prices(options):
        return anywhere.column(f"{table(folder, files, options)} SELECT price FROM x ORDER BY id")

    files = {"a.csv": "id;price\n1;2\n2;1.234,5\n"}
    with pytest.raises(Error, match='a.csv: the column "price" has values such as "1.234,5"; .* decimal_separator'):
        prices("delimiter ';'")
    assert prices("delimiter ';', decimal_separator ','") == [2.0, 1234.5]
    assert prices("delimiter ';', decimal_separator '.'") == ["2", "1.234,5"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": 'id,name\n1,"a\n2,b\n'}, "a.csv: a quote in row 2 is never closed"),
        ({"a.csv": CLEAN + "3\n"}, "a.csv: row 4 has 1 fields, but the first row has 2; .* truncated_rows"),
        ({"a.csv": "id,price\n1,2,5\n"}, "a.csv: row 2 has 3 fields.* decimal_separator"),
        ({"a.csv.gz": gzip.compress(CLEAN.encode())[:-9]}, "a.csv.gz: "),
        ({"a.json": ARRAY[:-1]}, "a.json: .*closing bracket"),
        ({"a.json": ARRAY + ARRAY}, "a.json: .*trailing content"),
        ({"a.json": LINES[:-5]}, "a.json: .*EOF"),
        ({"a.json": "[1, 2]"}, "a.json: .*each row must be an object"),
        ({"a.json": LINES.encode("cp1252")}, "a.json: it is not UTF-8 text; set the option encoding"),
        ({"a.json": '{"a": 1}', "b.json": '{"a": {"b": 1}}'}, 'b.json, the column "a" is Struct'),
        ({"a.parquet": pa.table({"a": [1]}), "b.parquet": pa.table({"a": ["x"]})}, 'b.parquet, the column "a" is Utf8'),
        ({"a.parquet": CLEAN}, "a.parquet"),
        ({"a.csv": "name;price, EUR\ntea;1,50\n"}, "a.csv: its columns seem to be separated by ';'"),
        ({"a.csv": CLEAN, "b.csv": CLEAN.upper()}, 'b.csv, the column "id" of earlier files is spelt "ID"'),
        ({"a.csv": CLEAN, "b.csv": "x,y\nz,w\n"}, "b.csv, no column is one of earlier files'"),
    ],
    ids=range(15),
)
def test_a_broken_file_is_named_and_never_read_in_part(client, folder, files, message):
    with pytest.raises(Error, match=message):
        client.rows(f"{table(folder, files)} SELECT * FROM x")


def test_columns_are_matched_by_name_across_files(anywhere, folder):
    def required(**columns):
        return pa.table(columns, pa.schema(field.with_nullable(False) for field in pa.table(columns).schema))

    old, new = required(id=pa.array([1], pa.int32())), required(**{"Prix é": [2.5], "id": [2]})
    for kind, files in {
        "parquet": {"a.parquet": old, "b.parquet": new},
        "csv": {"a.csv": "id\n1\n", "b.csv": "Prix é,id\n2.5,2\n"},
        "json": {"a.json": '{"id": 1}', "b.json": '{"Prix é": 2.5, "id": 2}'},
    }.items():
        sql = f'{table(folder / kind, files)} SELECT id, "Prix é" FROM x ORDER BY id'
        assert anywhere.rows(sql) == [(1, None), (2, 2.5)]


def test_declared_columns_go_by_name_and_else_by_position(anywhere, folder):
    def rows(columns):
        return anywhere.rows(f"{table(folder, {'a.csv': CLEAN}, columns=columns)} SELECT * FROM x ORDER BY 1")

    assert rows("(name VARCHAR, id INT)") == [("Zoë", 1), ("b", 2)]
    assert rows("(name VARCHAR)") == [("Zoë",), ("b",)]
    assert rows("(id INT, label VARCHAR)") == ROWS
    with pytest.raises(Error, match="neither by name nor by position"):
        rows("(label VARCHAR, id INT)")
    with pytest.raises(Error, match="a.csv: in the column \"name\": .*'Zoë'"):
        rows("(id INT, name INT)")


def test_a_type_that_shows_late_holds_for_the_whole_column(anywhere, folder):
    early = {"number": 1, "code": 7, "day": None}
    rows = [early] * 5000 + [{"number": 0.5, "code": "007", "day": "2026-01-31"}]
    csv = "number,code,day\n" + "1,7,\n" * 5000 + "0.5,007,2026-01-31\n"
    sql = "SELECT sum(number), min(code), max(day::DATE) FROM x"
    for files in [{"a.csv": csv}, {"a.jsonl": "\n".join(map(json.dumps, rows))}]:
        [name] = files
        assert anywhere.rows(table(folder / name, files) + sql) == [(5000.5, "007", datetime.date(2026, 1, 31))]
        with pytest.raises(Error, match=f'{name}: in the column "number".* raise the option infer_bytes'):
            anywhere.rows(table(folder / name, files, "infer_bytes '1Ki'") + sql)


def test_declared_columns_are_never_silently_misread(anywhere, folder):
    def rows(files):
        create = table(folder / next(iter(files)), files, columns="(order_id INT, line_id INT)")
        return anywhere.rows(f"{create} SELECT * FROM x")

    assert rows({"a.csv": "Order Id,Line Id\n1,2\n", "b.csv": "Line Id,Order Id\n2,1\n"}) == [(1, 2)] * 2
    for files in [{"a.json": '{"OrderId": 1}'}, {"a.parquet": pa.table({"OrderId": [1]})}]:
        with pytest.raises(Error, match='the declared column "order_id" is spelt "OrderId" in the files'):
            rows(files)
    with pytest.raises(Error, match="b.json: in the column \"order_id\": .*'2.9'"):
        rows({"b.json": '{"order_id": 2.9}'})
    with pytest.raises(Error, match="c.csv: its first row looks like data"):
        rows({"c.csv": ",1\n2,3\n"})


def test_a_declared_integer_takes_whole_doubles_and_no_fraction(anywhere, folder):
    create = table(folder, {"a.parquet": pa.table({"v": [1.0, None, -0.0, 7.0]})}, columns="(v BIGINT)")
    assert anywhere.column(f"{create} SELECT v FROM x ORDER BY v") == [0, 1, 7, None]
    table(folder, {"b.parquet": pa.table({"v": [1.0, 2.5, 9.0]})})
    for query in ["SELECT sum(v) FROM x", "SELECT count(*) FROM x WHERE v = 2"]:
        with pytest.raises(Exception, match=r"the column v is declared as an integer, but a file has 2\.5"):
            anywhere.rows(f"{create} {query}")


def test_a_filter_finds_a_partition_however_its_directory_is_spelt(anywhere, folder):
    files = {"m=01/at=10%3A00/a.csv": "id,m\n7,1\n", "m=02/at=11%3A00/a.csv": "id,m\n8,2\n"}
    for condition in ["m = 1", "m = 1 AND at = '10:00'", "at IN ('10:00')"]:
        assert anywhere.column(f"{table(folder, files)} SELECT id FROM x WHERE {condition}") == [7]


@pytest.mark.parametrize(
    ("name", "row", "options", "readers"),
    [
        ("plain.csv", "{},a b c d\r\n", "", 2),
        ("quoted.csv", '{},"a\n1,b"\n', "", 1),
        ("quoted.csv", '{},"a\n1,b"\n', "newlines_in_values true, infer_bytes 1", 1),
        ("ended.csv", "{},a\nb~", "terminator '~'", 1),
        ("lines.jsonl", '{{"id": {}, "s": "a\\nb"}}\n', "", 2),
    ],
)
def test_a_file_is_cut_only_between_rows(client, folder, name, row, options, readers):
    header = "" if "json" in name else "id,s" + row[-1]
    create = table(folder, {name: header + "".join(map(row.format, range(30_000)))}, options)
    sql = "SELECT count(*), sum(id), count(DISTINCT s), count(DISTINCT node_name()) FROM x"
    small_pieces = "SET datafusion.optimizer.repartition_file_min_size = 1;"
    assert client.distributed().rows(small_pieces + create + sql) == [(30_000, sum(range(30_000)), 1, readers)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_that_is_replaced_under_a_query_is_an_error(anywhere, folder, kind):
    def write(number, value):
        content = pa.table({"id": [0, value] * 1000}) if kind == "parquet" else "id\n" + f"0\n{value}\n" * 1000
        return table(folder, {f"{number:02}.{kind}": content})

    create = [write(number, 1) for number in range(40)][0]
    # These rows are so wide that the scan must wait for its client long before its last file.
    with pytest.raises(OSError, match="has changed since the query began"):  # noqa: SIM117
        with anywhere.stream(f"{create} SELECT repeat(id::TEXT, 4000) FROM x") as rows:
            rows.read_next_batch()
            for number in range(40):
                write(number, 2)
            rows.read_all()
    assert anywhere.column(f"{create} SELECT DISTINCT id FROM x WHERE id > 0") == [2]


def test_a_faithful_copy_of_a_file_is_the_same_file(anywhere, folder):
    """As when each node has its own mount."""
    create = table(folder, {f"{number:02}.csv": "id\n" + "0\n1\n" * 1000 for number in range(40)})
    with anywhere.stream(f"{create} SELECT repeat(id::TEXT, 4000) FROM x") as rows:
        first = rows.read_next_batch().num_rows
        for file in list(folder.iterdir()):
            shutil.copy2(file, folder / ".copy").replace(file)
        assert first + sum(batch.num_rows for batch in rows) == 80_000


def test_sparks_timestamps_keep_their_year(anywhere, folder):
    times = [datetime.datetime(1, 1, 2), datetime.datetime(2024, 1, 1, 0, 0, 0, 1), datetime.datetime(9999, 12, 31)]
    rows = pa.table({"at": times, "nested": [[time] for time in times]})
    parquet.write_table(rows, folder / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    create = f"CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION '{folder.as_uri()}';"
    assert anywhere.rows(f"{create} SELECT x.at, nested[1] FROM x ORDER BY 1") == [(time, time) for time in times]
    assert anywhere.value(f"{create} SELECT count(*) FROM x WHERE x.at > now()") == 1
