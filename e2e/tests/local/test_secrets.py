"""Every secret here has the word `marker` in it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from harness import local
from harness.local import resource, secret, user

KEYS = {"AWS_ACCESS_KEY_ID": "id-marker", "AWS_SECRET_ACCESS_KEY": "key-marker", "AWS_SESSION_TOKEN": "sts-marker"}


class Indiscreet(BaseHTTPRequestHandler):
    """Refuses as S3 does a wrong signature: with the request's own headers."""

    def do_GET(self):
        self.send_error(403, explain=str(self.headers))

    do_HEAD = do_PUT = do_POST = do_GET

    def log_message(self, *_):
        pass


def test_a_store_that_quotes_the_credentials_does_not_get_them_shown(capfd):
    with ThreadingHTTPServer(("127.0.0.1", 0), Indiscreet) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        options = {"endpoint": f"http://127.0.0.1:{store.server_port}", "region": "r"}
        storage = {
            "name": "lake",
            "url": "s3://lake",
            "options": options,
            "credentialsSecret": "keys",
            "writable": True,
        }
        cluster = resource("QueryCluster", "c", storage=[storage], users=[user("u")])
        with local.serve(cluster, secret("keys", KEYS), secret("tokens", {"u": "user-marker"})) as admin:
            for sql in ["CREATE EXTERNAL TABLE t LOCATION", "COPY (SELECT 1) TO"]:
                with pytest.raises(Error, match=r"(?s)Credential=\[redacted\]") as error:
                    admin.rows(f"{sql} 's3://lake/t/' STORED AS CSV")
                assert "marker" not in str(error.value)
            shown = admin.rows("SELECT * FROM system.queries")
        store.shutdown()
    assert "marker" not in f"{shown}{capfd.readouterr()}"


def test_a_users_text_stays_on_its_line_of_the_log(capfd):
    with local.serve() as client:
        forged = "SELECT 1\n2026-01-01 INFO forged"
        job = flight.Action("RunJob", json.dumps({"queryId": forged, "sql": forged}).encode())
        list(flight.connect(client.url).do_action(job, client.call_options()))
    lines = [line for line in capfd.readouterr().err.splitlines() if "forged" in line]
    assert lines and all("query ended" in line for line in lines)
