import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from harness import local, workers
from harness.local import resource
from harness.sql import Client, statement
from harness.system import PROGRAMS, children, run, until
from harness.workers import ENDLESS, on

SHUFFLE = "SELECT count(*), sum(n) FROM (SELECT l_suppkey, count(*) AS n FROM lineitem GROUP BY 1)"


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as stack:
        yield [stack.enter_context(workers.start(tmp_path / name, "--memory-bytes=200000000")) for name in "ab"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_is_lost_in_a_query_is_named(client, pair, fault):
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(on(client, pair, retries=0).rows, ENDLESS)
        until("the tasks to run", lambda: all(worker.gauge("memory_reserved_bytes") for worker in pair))
        pair[1].process.send_signal(fault)
        with pytest.raises(Error, match=f"worker {pair[1].address} cannot be reached, or stopped answering"):
            query.result(60)
    until("the other worker to let go", pair[0].is_idle, timeout=45)
    assert on(client, pair[:1]).rows(SHUFFLE) == client.rows(SHUFFLE)


def test_a_result_that_is_cut_short_ends_in_an_error(client, pair):
    with on(client, pair).stream("SELECT repeat(l_comment, 100) FROM lineitem") as rows:
        rows.read_next_batch()
        pair[0].process.kill()
        with pytest.raises(OSError, match=f"safe to retry: worker {pair[0].address} cannot be reached"):
            rows.read_all()


def test_a_frozen_worker_leaves_the_members_until_it_thaws(cluster_spec, tmp_path):
    manifest = local.write(
        tmp_path / "cluster.yaml", resource("QueryCluster", "own", **cluster_spec | {"profiles": {}})
    )
    with local.process("local", "--port=0", manifest) as (process, url):
        client, frozen = Client(url, "").distributed(), children(process)[0]
        expected, members = client.rows(SHUFFLE), "SET qc.distribution = off; SELECT count(*) FROM system.workers"
        os.kill(frozen, signal.SIGSTOP)
        try:
            assert client.rows(SHUFFLE) == expected
            until("it to leave", lambda: client.value(members) == 1)
            assert client.with_headers({"x-qc-set-qc.retries": "0"}).rows(SHUFFLE) == expected
        finally:
            os.kill(frozen, signal.SIGCONT)
        until("it to return", lambda: client.value(members) == 2)
        assert client.rows(SHUFFLE) == expected


def test_a_worker_of_another_build_takes_no_task(client, pair, tmp_path):
    ours, program = run(PROGRAMS / "querycluster", "--version").split()[-1], tmp_path / "querycluster"
    other = ours[:-4] + "-old"
    program.write_bytes((PROGRAMS / "querycluster").read_bytes().replace(ours.encode(), other.encode()))
    program.chmod(0o755)
    with workers.start(tmp_path / "old", program=program) as old, pytest.raises(Error) as refusal:
        on(client, [pair[0], old]).rows(SHUFFLE)
    program.unlink()
    assert f"on worker {old.address}" in str(refusal.value)
    assert f"of another build ({other}) than the coordinator ({ours})" in str(refusal.value)


def test_a_client_that_leaves_takes_its_tasks_memory_and_spill_files_along(client, pair):
    job = on(client, pair)
    with flight.connect(job.url) as connection:
        [endpoint] = connection.get_flight_info(statement(ENDLESS), job.call_options()).endpoints
        with pytest.raises(flight.FlightTimedOutError):
            connection.do_get(endpoint.ticket, job.call_options(timeout=1)).read_all()
        until("the workers to let go", lambda: all(worker.is_idle() for worker in pair))

    with job.connect() as connection, connection.cursor() as cursor, ThreadPoolExecutor(1) as pool:
        query = pool.submit(lambda: cursor.execute(ENDLESS).fetchall())
        until("a spill", lambda: any(worker.spill_files() for worker in pair))
        assert job.rows(SHUFFLE) == client.rows(SHUFFLE), "a query that spills leaves room for others"
        cursor.adbc_cancel()
        with pytest.raises(Error, match="CANCELLED"):
            query.result(60)
    until("the workers to let go", lambda: all(worker.is_idle() for worker in pair))


@pytest.mark.parametrize("keys", ["true", "a.value % 2 = b.l_suppkey % 2"])
def test_a_join_that_finds_no_rows_is_stopped_too(client, pair, keys):
    job = on(client, pair).with_headers({"x-qc-set-datafusion.optimizer.join_reordering": "false"})
    sql = f"""SELECT count(*) FROM generate_series(1, 500000) a JOIN lineitem b
        ON {keys} AND md5((a.value + b.l_suppkey)::TEXT) = ''"""
    with job.connect() as connection, connection.cursor() as cursor, ThreadPoolExecutor(1) as pool:
        query = pool.submit(lambda: cursor.execute(sql).fetchall())
        until("the join", lambda: any(worker.gauge("memory_reserved_bytes") > 4_000_000 for worker in pair))
        cursor.adbc_cancel()
        with pytest.raises(Error, match="CANCELLED"):
            query.result(60)
    until("the workers to let go", lambda: all(worker.is_idle() for worker in pair))


def test_a_query_larger_than_the_pool_spills_or_fails_alone(client, pair):
    wide = "repeat(l_comment, 100)"
    ranked = f"SELECT rank() OVER (PARTITION BY l_suppkey ORDER BY {wide}, l_orderkey, l_linenumber) AS r FROM lineitem"
    job = on(client, pair).with_headers({"x-qc-set-datafusion.execution.batch_size": "64"})
    assert job.value(f"SELECT sum(r) FROM ({ranked})") == client.value(
        f"SELECT sum(r) FROM ({ranked.replace(wide, '1')})"
    )
    for text in ["LargeUtf8", "Utf8View"]:
        with pytest.raises(Error, match=r"(?s)on worker 127.0.0.1:\d+: .*ResourceExhausted"):
            job.rows(f"SELECT cardinality(array_agg(arrow_cast({wide} || {wide}, '{text}'))) FROM lineitem")
    assert job.rows(SHUFFLE) == client.rows(SHUFFLE)
    until("the workers to let go", lambda: all(worker.is_idle() for worker in pair))


def test_clients_that_do_not_read_hold_up_no_other_query(client, pair):
    job = on(client, pair)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(
                job.stream("SELECT md5(l_comment), repeat(l_comment, 30), * FROM lineitem")
            ).read_next_batch()
        assert job.rows(SHUFFLE) == client.rows(SHUFFLE)
