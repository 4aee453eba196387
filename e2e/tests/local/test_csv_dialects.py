"""A CSV file is read without options if only one reading fits it."""

import csv
import gzip
import io

import pandas
import pytest
from adbc_driver_manager import Error

from harness.files import table

HEADER = ("id", "name", "note")
ROWS = [(1, "Zoë", "a, b"), (2, "Li", "c; d"), (3, "Al", "e|f")]
QUOTED = 'say "hi", then go'
SPARKS_QUOTED = r'"say \"hi\", then go"'


def written(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


DIALECTS = {
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "all quoted": written(delimiter=";", quoting=csv.QUOTE_ALL),
    "pandas": pandas.DataFrame(ROWS, columns=HEADER).to_csv(sep=";", index=False).encode("utf-8-sig"),
    "unicode text": written(delimiter="\t").encode("utf-16"),
    "sep": "sep=;\r\n" + written(delimiter=";"),
    "sep after a bom": "\ufeffsep=,\r\n" + written(),
    "title": "Sales\n" + written(),
    "title with a comma": "Sales, January\n" + written(),
    "title and blank line": "Sales 2026\n\n" + written(),
    "padded title": written([("Sales 2026", "", ""), ("", "", ""), HEADER, *ROWS]),
    "title and semicolons": "Sales\nExported 2026-11-28\n" + written(delimiter=";"),
    "title and carriage returns": "Sales\r" + written(lineterminator="\r"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_one_reading_that_fits_is_taken(client, folder, dialect):
    read = client.table(f"{table(folder, {'a.csv': DIALECTS[dialect]})} SELECT * FROM x ORDER BY id")
    assert read.to_pylist() == [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def test_each_file_has_its_own_dialect(anywhere, folder):
    files = {f"{name}.csv": content for name, content in DIALECTS.items()}
    files["packed.csv.gz"] = gzip.compress(DIALECTS["title and semicolons"].encode())
    sql = f"{table(folder, files)} SELECT id, name, note, count(*) FROM x GROUP BY 1, 2, 3 ORDER BY id"
    assert anywhere.rows(sql) == [(*row, len(files)) for row in ROWS]


def test_declared_columns_are_found_under_a_title(client, folder):
    create = table(folder, {"a.csv": DIALECTS["title and semicolons"]}, columns="(name VARCHAR, id INT)")
    assert client.rows(f"{create} SELECT * FROM x ORDER BY id") == [(name, id) for id, name, _ in ROWS]


@pytest.mark.parametrize(("title", "readers"), [("", 2), ("Sales\n\n", 1)], ids=["cut", "whole under a title"])
def test_each_piece_of_a_file_is_read_in_the_files_dialect(client, folder, title, readers):
    content = title + written([("id", "s"), *((n, "a,b") for n in range(30_000))], delimiter=";")
    sql = "SELECT count(*), sum(id), min(s), max(s), count(DISTINCT node_name()) FROM x"
    script = f"SET datafusion.optimizer.repartition_file_min_size = 1; {table(folder, {'a.csv': content})} {sql}"
    assert client.distributed().rows(script) == [(30_000, sum(range(30_000)), "a,b", "a,b", readers)]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,tags\n1,a;b\n2,c;d\n", [(1, "a;b"), (2, "c;d")]),
        ("tags\na;b\nc\n", [("a;b",), ("c",)]),
        ("name\nZoë\n\nLi\n", [("Zoë",), ("Li",)]),
        ("id,name\n\n1,a\n", [(1, "a")]),
        (",name\n0,a\n1,b\n", [(0, "a"), (1, "b")]),
        ('id,path\n1,"C:\\temp\\"\n2,"a ""b"""\n', [(1, "C:\\temp\\"), (2, 'a "b"')]),
        ('id,doc\n1,"{""a"": ""\\""b\\""""}"\n', [(1, r'{"a": "\"b\""}')]),
    ],
    ids=["lists", "one column", "a gap", "a gap under the header", "pandas index", "windows path", "json value"],
)
def test_a_plain_file_is_not_taken_for_another_dialect(client, folder, content, rows):
    assert client.rows(f"{table(folder, {'a.csv': content})} SELECT * FROM x") == rows


@pytest.mark.parametrize(
    ("content", "option", "value", "rows"),
    [
        ("a;b|c\nd;e|f\ng;h|i\n", "delimiter", "'|'", [("d;e", "f"), ("g;h", "i")]),
        ("name;price, EUR\ntea;1,50\n", "delimiter", "';', decimal_separator ','", [("tea", 1.5)]),
        ("People\nname,city\nZoë,Paris\nLi,Rome\n", "skip_rows", "1", [("Zoë", "Paris"), ("Li", "Rome")]),
    ],
    ids=["two delimiters", "a comma in every row", "only text"],
)
def test_a_real_doubt_names_the_option_that_settles_it(client, folder, content, option, value, rows):
    with pytest.raises(Error, match=f"a.csv: .*{option}"):
        client.rows(f"{table(folder, {'a.csv': content})} SELECT * FROM x")
    assert client.rows(f"{table(folder, {'a.csv': content}, f'{option} {value}')} SELECT * FROM x") == rows


@pytest.mark.parametrize("content", ["name,city\na,Zoë,Paris\nb,Li,3\n", "name\nDoe, John\nRoe,2\n"], ids=range(2))
def test_a_header_with_too_few_names_is_not_taken_for_a_title(client, folder, content):
    with pytest.raises(Error, match="a.csv: row 2 has"):
        client.rows(f"{table(folder, {'a.csv': content})} SELECT * FROM x")


def test_an_option_is_never_overruled(client, folder):
    def rows(content, options):
        return client.rows(f"{table(folder, {'a.csv': content}, options)} SELECT * FROM x")

    assert rows("a;b\nc;1\n", "delimiter ','") == [("c;1",)]
    assert rows("Sales,\nid,name\n1,a\n", "skip_rows 0") == [("id", "name"), ("1", "a")]


def test_sparks_escaped_quotes_are_read(anywhere, folder):
    content = f'id,s\n1,{SPARKS_QUOTED}\n2,"\\"a\\""\n3,""\n4,\n5,C:\\temp\n'
    sql = f"{table(folder, {'a.csv': content})} SELECT s FROM x ORDER BY id"
    assert anywhere.column(sql) == [QUOTED, '"a"', "", None, "C:\\temp"]


@pytest.mark.parametrize(("value", "meant"), [(SPARKS_QUOTED, QUOTED), (r'"a \"b\" c"', 'a "b" c')])
def test_an_escaped_quote_that_shows_late_names_its_option(client, folder, value, meant):
    files = {"a.csv": "id,s\n" + "1,plain text\n" * 6000 + f"2,{value}\n"}
    sql = "SELECT s FROM x WHERE id = 2"
    with pytest.raises(Error, match="a.csv: .*option escape"):
        client.rows(table(folder, files) + sql)
    assert client.value(table(folder, files, "escape '\\'") + sql) == meant


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('s,n\n"",""\n,1\na,2\n', [("", None), (None, 1), ("a", 2)]),
        (written([("s", "n"), (None, None), ("a", 2)], quoting=csv.QUOTE_ALL), [(None, None), ("a", 2)]),
        (pandas.DataFrame({"s": [None, "a"]}).to_csv(index=False), [(None,), ("a",)]),
    ],
    ids=["quoted on purpose", "everything quoted", "one column"],
)
def test_two_quotes_are_the_empty_text_where_the_writer_had_a_choice(anywhere, folder, content, rows):
    assert anywhere.rows(f"{table(folder, {'a.csv': content})} SELECT * FROM x") == rows
