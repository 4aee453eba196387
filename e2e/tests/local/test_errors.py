"""An error's code says whose fault it is, wherever the error arose."""

import pytest
from adbc_driver_manager import Error


@pytest.mark.parametrize("distribution", ["off", "always"])
@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT (SELECT id FROM t)", "more than one row"),
        ("SELECT (SELECT b.id FROM t b WHERE b.id >= a.id) FROM t a", "more than one row"),
        ("SELECT 1 / (id - id), count(*) FROM t GROUP BY 1", "Divide by zero"),
        (
            "SET datafusion.execution.parquet.pushdown_filters = true; SELECT 1 FROM t WHERE 1 / (id - id) > 0",
            "[Zz]ero",
        ),
        ("SELECT regexp_replace(id::text, '(' || id, '') FROM t", "unclosed group"),
        ("SELECT to_timestamp(id::text, '%Y-%m') FROM t", "Error parsing timestamp"),
        ("SELECT make_date(2024, 12 + id, 1) FROM t", "[Mm]onth|date"),
        ("SELECT ('x' || id)::int FROM t", "Cannot cast"),
    ],
    ids=lambda text: text[:30],
)
def test_a_users_own_mistake_is_an_invalid_argument(client, distribution, sql, message):
    with pytest.raises(Error, match=f"(?s)INVALID_ARGUMENT.*({message})"):
        client.rows(f"SET qc.distribution = {distribution}; {sql}")


def test_a_file_of_the_wrong_format_is_an_invalid_argument(client, folder):
    (folder / "a.parquet").write_text("this is not Parquet")
    with pytest.raises(Error, match="(?s)INVALID_ARGUMENT.*a.parquet"):
        client.rows(f"CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION '{folder.as_uri()}/'; FROM x")
