"""Writes to one target at the same time, through two coordinators."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from adbc_driver_manager import Error

from harness import local, s3
from harness.system import until

WRITERS, ROWS = 6, 40


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    return tmp_path_factory.mktemp("races")


@pytest.fixture(scope="module")
def clients(volume):
    with s3.serve("127.0.0.1") as store:
        store.files.create_dir("lake")
        storage = [{"name": "here", "url": volume.as_uri(), "writable": True}, store.storage("lake", writable=True)]
        manifests = [s3.keys_secret(), local.resource("QueryCluster", "races", storage=storage)]
        with local.serve(*manifests) as first, local.serve(*manifests) as second:
            yield [first, second]


@pytest.fixture(params=["volume", "s3"])
def root(request, volume):
    base = volume.as_uri() if request.param == "volume" else "s3://lake"
    return f"{base}/{request.node.originalname}"


def copy(writer, target, mode, by="PARTITIONED BY (k)"):
    rows = f"SELECT {writer} AS writer {', value % 4 AS k' if by else ''} FROM range({ROWS})"
    return f"COPY ({rows}) TO '{target}' STORED AS PARQUET {by} OPTIONS (mode '{mode}')"


def race(clients, statements):
    """The message of each one that fails, by its position."""
    start = Barrier(len(statements))

    def run(at):
        start.wait()
        try:
            clients[at % len(clients)].value(statements[at])
        except Error as error:
            return str(error)

    with ThreadPoolExecutor(len(statements)) as threads:
        return {at: error for at, error in enumerate(threads.map(run, range(len(statements)))) if error}


def rows_by_writer(client, target, where="true"):
    table = f"CREATE EXTERNAL TABLE x STORED AS PARQUET LOCATION '{target}'"
    return dict(client.rows(f"{table}; SELECT writer, count(*) FROM x WHERE {where} GROUP BY writer"))


def test_one_overwrite_wins(clients, root):
    for _ in range(3):
        assert race(clients, [copy(writer, f"{root}/", "overwrite") for writer in range(WRITERS)]) == {}
        assert list(rows_by_writer(clients[0], f"{root}/").values()) == [ROWS]


def test_every_append_lands(clients, root):
    assert race(clients, [copy(writer, f"{root}/", "append") for writer in range(WRITERS)]) == {}
    assert rows_by_writer(clients[0], f"{root}/") == dict.fromkeys(range(WRITERS), ROWS)


@pytest.mark.parametrize("name", ["directory/", "file.parquet"])
def test_only_one_write_finds_the_target_empty(clients, root, name):
    failed = race(clients, [copy(writer, f"{root}/{name}", "error", by="") for writer in range(WRITERS)])
    [winner] = set(range(WRITERS)) - set(failed)
    assert all("already holds data" in message for message in failed.values())
    assert rows_by_writer(clients[0], f"{root}/{name}") == {winner: ROWS}


def test_appends_that_do_not_fit_each_other_do_not_both_land(clients, root):
    failed = race(clients, [copy(writer, f"{root}/", "append") for writer in [1, "'one'"]])
    [message] = failed.values()
    assert "cannot append" in message and list(rows_by_writer(clients[0], f"{root}/").values()) == [ROWS]


def test_an_overwrite_of_one_partition_takes_turns_with_one_of_all(clients, root):
    for _ in range(5):
        assert race(clients, [copy(0, f"{root}/", "overwrite"), copy(1, f"{root}/k=1/", "overwrite", by="")]) == {}
        assert rows_by_writer(clients[0], f"{root}/", "k = 1") in [{0: ROWS // 4}, {1: ROWS}]


@pytest.mark.parametrize("holder", ["", "out", "out/k=1"])
def test_a_write_waits_for_a_lock_until_it_expires(clients, volume, tmp_path, holder):
    folder = volume / tmp_path.name
    lock = folder / holder / "_qc-locks" / f"{'9' * 15}-other"
    lock.parent.mkdir(parents=True)
    lock.write_text("lock")
    with ThreadPoolExecutor() as threads:
        write = threads.submit(clients[0].value, copy(1, f"{folder.as_uri()}/out/", "error"))
        [own] = until("its own lock", lambda: list(folder.glob(f"out/_qc-locks/0{'?' * 47}")))
        first = own.stat().st_mtime
        until("a renewal", lambda: own.stat().st_mtime > first)
        assert not write.done() and not list(folder.rglob("qc-*"))
        os.utime(lock, (first - 31, first - 31))
        assert write.result() == ROWS
    assert not (folder / "out/_qc-locks").exists()
