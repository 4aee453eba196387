"""`spec.history`: queries that outlive their coordinator."""

import json
import subprocess

import pytest

from harness import gate, local
from harness.local import resource, secret, user
from harness.system import PROGRAMS, free_port, http_get, until


def cluster(root, **spec):
    storage = [{"name": "here", "url": root.as_uri(), "writable": True}]
    spec = {"storage": storage, "history": {"location": f"{root.as_uri()}/past"}} | spec
    return resource("QueryCluster", "c", **spec)


def test_the_next_coordinator_shows_each_user_their_own_past_queries(tmp_path):
    spec = {
        "users": [user("a"), user("b")],
        "session": {"forwardHeaders": ["x-key"], "headers": {"x-key": "the-credential-too"}},
    }
    manifests, port = [secret("tokens", {"a": "a-token", "b": "b-token"}), cluster(tmp_path, **spec)], free_port()
    with local.serve(*manifests) as admin:
        admin.with_token("a-token").with_headers({"x-key": "the-credential"}).rows("SELECT 7 * 7 FROM range(3)")
        for number in range(120):
            admin.rows(f"SELECT -{number}")
    files = sorted((tmp_path / "past").iterdir())
    assert len(files) == 2 and "the-credential" not in files[1].read_text()
    assert "x-key" in files[0].read_text() and "the-credential" not in files[0].read_text()
    (tmp_path / "past/_qc-history-damaged.json").write_text("[{")
    with local.serve(*manifests, arguments=(f"--http-port={port}",)) as admin:
        until("the files to be read", lambda: gate.states(admin, "SELECT -") == ["succeeded"] * 120)
        find = "SELECT query_id FROM system.queries WHERE starts_with(sql, 'SELECT 7')"
        [query_id] = admin.with_token("a-token").column(find)
        assert admin.with_token("b-token").column(find) == []
        own, other = (http_get(f"127.0.0.1:{port}", f"/api/v1/queries/{query_id}", f"{name}-token") for name in "ab")
        assert json.loads(own[1])["stages"][0]["tasks"][0]["work"]["rows"] == 3 and other[0] == 404


def test_a_query_is_saved_before_its_coordinator_ends_and_only_the_oldest_files_go(tmp_path):
    (tmp_path / "past").mkdir()
    (tmp_path / "past/notes.txt").write_text("not ours")
    for number in range(30):
        rows = [{"query": {"id": str(number), "sql": "old", "state": "failed"}}]
        (tmp_path / f"past/_qc-history-old-{number:02}.json").write_text(json.dumps(rows))
    with local.serve(cluster(tmp_path)) as admin:
        admin.rows("SELECT 'new'")
        until("room to be made", lambda: not (tmp_path / "past/_qc-history-old-00.json").exists())
        assert gate.states(admin, "SELECT ''new") == ["succeeded"] and len(gate.states(admin, "old")) >= 20
    assert (tmp_path / "past/notes.txt").exists()


@pytest.mark.parametrize("fault", ["is not in a writable", "everyone's SQL"])
def test_a_place_that_cannot_be_written_or_that_users_can_read_is_refused(tmp_path, fault):
    spec = {"storage": [{"name": "here", "url": tmp_path.as_uri()}]}
    if "SQL" in fault:
        spec = {"profiles": {"p": {"access": {"read": [tmp_path.as_uri()]}}}}
    file = local.write(tmp_path / "cluster.yaml", cluster(tmp_path, **spec))
    done = subprocess.run([PROGRAMS / "querycluster", "local", "--port=0", file], capture_output=True, text=True)
    assert done.returncode == 1 and "spec.history.location" in done.stderr and fault in done.stderr
