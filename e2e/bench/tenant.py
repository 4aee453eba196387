"""What a row filter costs a selective query, against the same condition written into the query."""

from collections.abc import Callable
from functools import partial

import pyarrow

from harness import local

from . import suites
from .clusters import TENANT, connected, with_tenants
from .timing import heading, milliseconds, row, taking_turns

SITE = "site-0"
# The files are in order of time and of `hit_id`, so statistics rule out most row groups. They rule out no site.
QUERIES = {
    "One day's totals": "SELECT count(*), sum(bytes_sent) FROM {rows} hit_date = DATE '2025-03-12'",
    "Six hours' top pages": """SELECT url, count(*) AS n FROM {rows} hit_time >= TIMESTAMP '2025-03-20 06:00:00'
        AND hit_time < TIMESTAMP '2025-03-20 12:00:00' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10""",
    "Whole rows by id": "SELECT * FROM {rows} hit_id BETWEEN 5000 AND 5200 ORDER BY hit_id",
}
FILTERED, WRITTEN = "own_hits WHERE", f"hits WHERE site = '{SITE}' AND"


def ask(run: Callable[[str], pyarrow.Table], rows: str, template: str) -> pyarrow.Table:
    return run(template.format(rows=rows))


def measure(scale: float = 1) -> None:
    suite = suites.of_script("web-log", scale)
    # A row filter holds for the admin too, so the files are declared twice.
    hits = {"name": "hits", "location": f"{suite.data.as_uri()}/hits/"}
    tables = [hits, hits | {"name": "own_hits", "rowFilter": f"site = {TENANT}"}]
    print(heading("query", "a tenant, by a row filter", "the admin, by WHERE", "ratio"))
    with (
        local.serve(*with_tenants(suite.data, [SITE], tables=tables)) as client,
        connected(client.with_token(SITE)) as tenant,
        connected(client) as admin,
        suite.duckdb() as duck,
    ):
        runners = [partial(ask, tenant, FILTERED), partial(ask, admin, WRITTEN)]
        for name, template in QUERIES.items():
            for runner in runners:
                suites.check(template, runner(template), duck.execute(template.format(rows=WRITTEN)).fetchall())
            filtered, written = taking_turns(runners, template, rounds=20)
            print(row(name, milliseconds(filtered), milliseconds(written), filtered / written), flush=True)
