"""Users who each send one small filtered aggregate after another."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import pyarrow

from harness import local
from harness.sql import Client

from . import suites
from .clusters import with_tenants
from .load import connect, fetch
from .timing import heading, milliseconds, row

SITES = [f"site-{n}" for n in range(20)]
CHECKED_A_USER = 10
PANELS = [
    "SELECT count(*) AS n, sum(order_total) AS revenue FROM hits WHERE {}",
    "SELECT status, count(*) AS n, avg(server_ms) AS serving FROM hits WHERE {} GROUP BY 1 ORDER BY 1",
    "SELECT country, count(*) AS n FROM hits WHERE {} AND NOT is_robot GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    "SELECT date_trunc('minute', hit_time) AS at, sum(bytes_sent) AS sent FROM hits WHERE {} GROUP BY 1 ORDER BY 1",
]


class Answer(NamedTuple):
    sql: str
    rows: pyarrow.Table
    seconds: float


def ask_until(end: float, admin: Client, site: str) -> list[Answer]:
    """Each query is about an hour of its own, so few texts come twice."""
    answers, choice, client = [], random.Random(site), admin.with_token(site)
    with connect(client) as connection:
        while (start := time.monotonic()) < end:
            day, hour, minute = choice.randint(1, 30), choice.randrange(23), choice.randrange(60)
            bounds = (f"TIMESTAMP '2025-03-{day:02} {at:02}:{minute:02}:00'" for at in [hour, hour + 1])
            sql = choice.choice(PANELS).format(f"site = '{site}' AND hit_time BETWEEN {' AND '.join(bounds)}")
            answers.append(Answer(sql, fetch(connection, client, sql).read_all(), time.monotonic() - start))
    return answers


def round_of(scale: float, seconds: float) -> None:
    suite = suites.of_script("web-log", scale)
    with local.serve(*with_tenants(suite.data, SITES)) as admin, ThreadPoolExecutor(len(SITES)) as pool:
        start = time.monotonic()
        users = list(pool.map(partial(ask_until, start + seconds, admin), SITES))
        took = time.monotonic() - start
    with suite.duckdb() as duck:
        for answers in users:
            for sql, rows, _ in answers[-CHECKED_A_USER:]:
                suites.check(sql, rows, duck.execute(sql).fetchall())
    waits = [answer.seconds for answers in users for answer in answers]
    cut = statistics.quantiles(waits, n=100)
    print(row(suite.data.name, round(len(waits) / took), milliseconds(cut[49]), milliseconds(cut[98])), flush=True)


def measure(scales: tuple[float, ...] = (0.01, 1), seconds: float = 20) -> None:
    """The smaller table stays on the coordinator. The larger goes to the workers, which skip most of it."""
    print(heading(f"{len(SITES)} users", "answers a second", "median", "99%"))
    for scale in scales:
        round_of(scale, seconds)
