"""What workers really receive, read off the wire by a proxy in front of each."""

import base64
import json
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import hpack
import pytest
from adbc_driver_manager import Error

from harness import local, s3, tpch
from harness.local import resource
from harness.system import until

PREFACE_BYTES, HEADERS, CONTINUATION, END_HEADERS = 24, 1, 9, 4
SESSION = "x-datafusion-distributed-config-querycluster.session"


def relay_requests(source, target, record):
    stream, decoder, block = source.makefile("rb"), hpack.Decoder(max_header_list_size=1 << 20), b""
    target.sendall(stream.read(PREFACE_BYTES))
    while head := stream.read(9):
        payload = stream.read(int.from_bytes(head[:3]))
        if head[3] in (HEADERS, CONTINUATION):
            block += payload
            if head[4] & END_HEADERS:
                call = dict(decoder.decode(block))
                # Only a query that takes over a second is asked how far it is.
                if "/Progress/" not in call[":path"]:
                    record(call)
                block = b""
        target.sendall(head + payload)


def relay_responses(source, target):
    while data := source.recv(1 << 16):
        target.sendall(data)


def in_background(work, *arguments):
    def until_closed():
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()


@contextmanager
def recorded_worker(connections):
    """Adds to `connections` a list of calls for each connection that the worker gets."""
    with local.process("worker", "--port=0") as (_, url), socket.create_server(("127.0.0.1", 0)) as listener:
        sockets = []

        def accept():
            while True:
                caller, worker = listener.accept()[0], socket.create_connection(("127.0.0.1", int(url.split(":")[-1])))
                sockets.extend([caller, worker])
                connections.append([])
                in_background(relay_requests, caller, worker, connections[-1].append)
                in_background(relay_responses, worker, caller)

        in_background(accept)
        yield f"grpc://127.0.0.1:{listener.getsockname()[1]}"
        for open_socket in sockets:
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)


def test_selected_headers_and_no_others_travel_on_every_hop(cluster_spec):
    session = {"headers": {"X-Region": "Zürich 1"}, "forwardHeaders": ["x-request-id"]}
    cluster = resource("QueryCluster", "recorded", **cluster_spec | {"session": session, "profiles": {}})
    sql = "SELECT n, count(*) FROM (SELECT o_custkey, count(*) AS n FROM orders GROUP BY 1) GROUP BY 1"
    connections = []
    with ExitStack() as stack:
        urls = [stack.enter_context(recorded_worker(connections)) for _ in range(2)]
        client = stack.enter_context(local.serve(cluster, arguments=(f"--worker-urls={' , '.join(urls)}",)))
        client = client.distributed().with_headers({"x-request-id": "a=1; b %41", "x-other": "private"})
        assert client.column(f"EXPLAIN {sql}")[0] == "distributed: 3 stages on 2 workers"
        assert connections == [], "starting, planning and EXPLAIN call no worker"
        assert client.rows(sql)
        until("the workers' calls", lambda: sum(map(bool, connections)) >= 4)

    def sets_plans(calls):
        return any(call[":path"].endswith("/CoordinatorChannel") for call in calls)

    from_workers = [call for calls in connections if not sets_plans(calls) for call in calls]
    assert len(from_workers) == 4, "two shuffles, each between two workers"
    for call in (call for calls in connections for call in calls):
        assert (call["x-region"], call["x-request-id"]) == ("Zürich 1", "a=1; b %41")
        assert (SESSION in call) == call[":path"].endswith("/CoordinatorChannel")
        assert not [name for name in call if name in ("x-other", "authorization", "cookie") or name.startswith("x-qc-")]


def test_workers_are_told_a_users_paths_and_no_secret(tpch_data):
    connections = []
    with s3.serve("127.0.0.1") as store, recorded_worker(connections) as url:
        store.upload(tpch_data, "lake")
        spec = {"storage": [store.storage("lake")], "tables": tpch.tables("s3://lake"), "users": [local.user("u")]}
        manifests = [resource("QueryCluster", "c", **spec), s3.keys_secret(), local.secret("tokens", {"u": "marker"})]
        # The worker was started without the Secret, so it could only have the keys from the call.
        with local.serve(*manifests, arguments=(f"--worker-urls={url}",)) as admin:
            user = admin.with_token("marker").distributed()
            with pytest.raises(Error, match='the Secret "s3-keys" is not there'):
                user.rows("SELECT n_name FROM nation")
    calls = [call for calls in connections for call in calls]
    [session] = [json.loads(base64.b64decode(f"{call[SESSION]}==")) for call in calls if SESSION in call]
    assert session["paths"] == {"read": [], "write": [], "tables": ["s3://lake/nation/"], "withheld": []}
    assert not [value for value in ["marker", s3.KEY, s3.SECRET, admin.token] if value in f"{calls}{session}"]
