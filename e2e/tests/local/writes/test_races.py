"""Changes to one table at the same time, by two coordinators and by other engines, and answers that get lost."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from deltalake.exceptions import CommitFailedError
from pyiceberg.exceptions import CommitFailedException

from harness import local
from harness.sql import rows_of
from harness.system import until
from lake import commits, lossy

WRITERS = 8
READ, LIST = b"/_delta_log/00000000000000000000.json ", b"list-type"
MADE_AGAIN = "DROP TABLE {0}; CREATE TABLE {0} AS SELECT 'next' AS other"
racing = pytest.mark.parametrize("warehouse", ["delta", "delta_s3", "iceberg"], indirect=True)


@pytest.fixture(scope="module")
def clients(admin, manifests):
    with local.serve(*manifests) as second:
        yield [admin, second]


def race(clients, works):
    """Each is SQL or a function. Returns the messages of those that fail."""
    start = Barrier(len(works))

    def run(at):
        start.wait()
        try:
            clients[at % 2].rows(works[at]) if isinstance(works[at], str) else works[at]()
        except Error as error:
            return str(error)

    with ThreadPoolExecutor(len(works)) as threads:
        return [error for error in threads.map(run, range(len(works))) if error]


def until_committed(work):
    while True:
        try:
            return work()
        except (CommitFailedError, CommitFailedException):
            continue


@racing
def test_every_append_lands(clients, warehouse, t):
    clients[0].rows(f"CREATE TABLE {t} (id BIGINT)")
    theirs = [partial(until_committed, partial(warehouse.append, t, pa.table({"id": [-n]}))) for n in [1, 2]]
    ours = [f"INSERT INTO {t} VALUES ({n})" for n in range(2 * WRITERS)]
    assert race(clients, [*ours, *theirs, f"OPTIMIZE {t}"]) == []
    assert sorted(warehouse.read(t)["id"].to_pylist()) == list(range(-2, 2 * WRITERS))


@racing
def test_no_update_is_lost(clients, warehouse, t):
    clients[0].rows(f"CREATE TABLE {t} AS SELECT 1 AS id, 0 AS n")
    merge = f"MERGE INTO {t} t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = n + 1"
    assert race(clients, [f"UPDATE {t} SET n = n + 1", merge] * (WRITERS // 2) + [f"OPTIMIZE {t}"]) == []
    assert rows_of(warehouse.read(t)) == [(1, WRITERS)]


@racing
def test_a_key_is_inserted_once(clients, warehouse, t):
    clients[0].rows(f"CREATE TABLE {t} (id BIGINT)")
    merge = f"MERGE INTO {t} t USING (SELECT 1 AS id) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *"
    insert = f"INSERT INTO {t} SELECT 1 WHERE NOT EXISTS (FROM {t})"
    assert race(clients, [merge, merge, insert, insert] * 2) == []
    assert rows_of(warehouse.read(t)) == [(1,)] and warehouse.stored_files(t) == warehouse.live_files(t)


@racing
def test_one_creation_and_one_overwrite_win(clients, warehouse, t):
    rows = [f"SELECT {writer} AS writer FROM range(5)" for writer in range(WRITERS)]
    failures = race(clients, [f"CREATE TABLE {t} AS {own}" for own in rows])
    assert len(failures) == WRITERS - 1 and all("already exists" in failure for failure in failures)
    assert len(warehouse.read(t)) == 5 and warehouse.stored_files(t) == warehouse.live_files(t)
    assert race(clients, [f"INSERT OVERWRITE {t} {own}" for own in rows]) == []
    assert clients[0].rows(f"SELECT count(*), count(DISTINCT writer) FROM {t}") == [(5, 1)]


@racing
def test_appends_land_while_columns_are_added(clients, warehouse, t):
    clients[0].rows(f"CREATE TABLE {t} (id BIGINT)")
    works = [f"INSERT INTO {t} (id) VALUES ({n})" for n in range(4)]
    failures = race(clients, works + [f"ALTER TABLE {t} ADD COLUMN {own}" for own in ["a INT", "a TEXT", "b INT"]])
    assert len(failures) == 1 and "already" in failures[0]
    rows = warehouse.read(t)
    assert len(rows) == 4 and sorted(rows.column_names) == ["a", "b", "id"]


@racing
def test_a_drop_leaves_no_broken_table(clients, warehouse, t):
    for _ in range(3):
        clients[0].rows(f"CREATE OR REPLACE TABLE {t} AS SELECT 1 AS id")
        works = [f"INSERT INTO {t} VALUES (2)", f"DROP TABLE {t}", f"CREATE TABLE IF NOT EXISTS {t} AS SELECT 3 AS id"]
        race(clients, [*works, works[0], works[2]])
        clients[0].rows(f"CREATE TABLE IF NOT EXISTS {t} AS SELECT 3 AS id")
        assert set(clients[1].column(f"FROM {t}")) - {2} == {3} == set(warehouse.read(t)["id"].to_pylist()) - {2}


@pytest.mark.parametrize("warehouse", ["iceberg"], indirect=True)
def test_a_change_runs_again_after_another_engines_or_is_refused_by_name(admin, warehouse, t):
    admin.rows(f"CREATE TABLE {t} AS SELECT 1 AS id")

    def after_their_append(commit, again=False):
        warehouse.append(t, pa.table({"id": [1]}))
        warehouse.catalog.faults += [partial(after_their_append, again=True)] * again
        return commit()

    warehouse.catalog.faults.append(after_their_append)
    assert admin.value(f"UPDATE {t} SET id = id + 1") == 2
    warehouse.catalog.faults.append(partial(after_their_append, again=True))
    try:
        assert f"a conflicting change to {t}" in admin.refusal(f"DELETE FROM {t}")
    finally:
        warehouse.catalog.faults.clear()
    assert admin.value(f"SELECT count(*) FROM {t} WHERE id = 2") == 2


FAULTS = {
    "the answer is lost": lambda commit: commit() and None,
    "the request is lost": lambda commit: None,
    "a proxy times out": lambda commit: commit() and commits.error(504, "late"),
    "a proxy sends it twice": lambda commit: commit() and commit(),
}


@pytest.mark.parametrize("warehouse", ["iceberg"], indirect=True)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_catalog_tells_whether_a_commit_has_happened(admin, warehouse, t, fault):
    for sql in ["CREATE TABLE {} AS SELECT 1 AS n", "UPDATE {} SET n = n + 1", "ALTER TABLE {} ADD COLUMN k TEXT"]:
        warehouse.catalog.faults.append(FAULTS[fault])
        admin.rows(sql.format(t))
        assert not warehouse.catalog.faults
    assert rows_of(warehouse.read(t)) == [(2, None)]


@pytest.mark.parametrize("warehouse", ["iceberg"], indirect=True)
def test_a_commit_that_may_yet_arrive_keeps_its_files(admin, warehouse, t):
    admin.rows(f"CREATE TABLE {t} (n INT)")
    late = []
    warehouse.catalog.faults += [late.append] * 5
    assert "it is not known whether" in admin.refusal(f"INSERT INTO {t} VALUES (1)")
    assert [commit()[0] for commit in late] == [200, 409, 409, 409, 409]
    assert admin.rows(f"FROM {t}") == [(1,)]


@pytest.mark.parametrize("warehouse", ["iceberg"], indirect=True)
def test_a_conflict_after_a_lost_request_does_not_prove_that_it_failed(admin, warehouse, t):
    admin.rows(f"CREATE TABLE {t} (n INT)")
    late, busy = [], commits.error(409, "the table is locked")
    warehouse.catalog.faults += [late.append, lambda _: busy, lambda commit: late[0]() and commit()]
    assert admin.value(f"INSERT INTO {t} VALUES (1)") == 1 and rows_of(warehouse.read(t)) == [(1,)]


@pytest.mark.parametrize("warehouse", ["iceberg"], indirect=True)
def test_a_statement_that_is_cancelled_while_it_commits_succeeds(admin, warehouse, t):
    admin.rows(f"CREATE TABLE {t} (n INT)")

    def after_a_cancel(commit):
        running = admin.value(f"SELECT query_id FROM system.queries WHERE sql = 'INSERT INTO {t} VALUES (1)'")
        admin.rows(f"CALL system.cancel_query('{running}')")
        return commit()

    warehouse.catalog.faults.append(after_a_cancel)
    assert admin.value(f"INSERT INTO {t} VALUES (1)") == 1 and admin.rows(f"FROM {t}") == [(1,)]


@pytest.mark.parametrize("warehouse", ["delta_s3"], indirect=True)
def test_the_log_tells_whether_a_commit_has_happened(admin, lakes, warehouse, t):
    with lossy.before(lakes.store.endpoint) as proxy:
        storage = lakes.store.storage("lake", writable=True)
        storage["options"]["endpoint"] = proxy.url
        with local.serve(*lakes.cluster(storage=[storage], catalogs=[warehouse.manifest()])) as client:
            for sql in ["CREATE TABLE {} AS SELECT 1 AS n", "UPDATE {} SET n = n + 1", "INSERT INTO {} VALUES (7)"]:
                proxy.answers_to_lose = 1
                assert client.value(sql.format(t)) == 1 and proxy.answers_to_lose == 0
    assert sorted(warehouse.read(t)["n"].to_pylist()) == [2, 7] and warehouse.delta(t).version() == 2


@pytest.mark.parametrize("warehouse", ["delta_s3"], indirect=True)
@pytest.mark.parametrize(
    ("steps", "then"),
    [([READ, LIST], "DROP TABLE {0}"), ([READ, LIST], MADE_AGAIN), ([READ, LIST, READ], MADE_AGAIN)],
    ids=["dropped", "made again", "made again before the replay"],
)
def test_a_table_that_is_dropped_while_its_log_is_read_gives_no_answer(admin, lakes, warehouse, t, steps, then):
    admin.rows(f"CREATE TABLE {t} AS SELECT 1 AS id")
    steps = [*steps]

    def drop_before_the_last_step(request):
        if steps and steps[0] in request and steps.pop(0) and not steps:
            admin.rows(then.format(t))

    with lossy.before(lakes.store.endpoint) as proxy:
        storage = lakes.store.storage("lake", writable=True)
        storage["options"]["endpoint"] = proxy.url
        with local.serve(*lakes.cluster(storage=[storage], catalogs=[warehouse.manifest()])) as client:
            proxy.before_request = drop_before_the_last_step
            assert "dropped while its log was being read" in client.refusal(f"FROM {t}")
            client.rows(f"CREATE TABLE IF NOT EXISTS {t} AS SELECT 'next' AS other")
            assert client.rows(f"SELECT other FROM {t}") == [("next",)]


def test_vacuum_spares_a_running_write(admin, warehouse, t):
    admin.rows(f"CREATE TABLE {t} (id BIGINT)")
    batch = pa.record_batch({"id": range(20_000)})

    def batches():
        yield from [batch, batch]
        written = until("a whole file", lambda: {name for name in warehouse.stored_files(t) if "#" not in name})
        assert admin.value(f"VACUUM {t} RETAIN 0 HOURS") == 0 and warehouse.stored_files(t) >= written
        yield batch

    with admin.with_headers({"x-qc-set-qc.target_file_bytes": "1000"}).connect() as connection:
        place = {"catalog_name": warehouse.name, "db_schema_name": "s"}
        rows = pa.RecordBatchReader.from_batches(batch.schema, batches())
        with connection.cursor() as cursor:
            assert cursor.adbc_ingest(t.split(".")[2], rows, "append", **place) == 60_000
    assert len(warehouse.read(t)) == 60_000
