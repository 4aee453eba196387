"""Object stores that are busy, elsewhere or incomplete."""

import re
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml
from adbc_driver_manager import Error

from harness import local, s3
from harness.local import resource, secret
from harness.system import PROGRAMS, CommandFailed, run

TABLE = "CREATE EXTERNAL TABLE x STORED AS CSV LOCATION 's3://lake/t/';"
SUM = f"{TABLE} SELECT sum(n) AS total FROM x"
OVERWRITE = "COPY (SELECT 5 AS n) TO 's3://lake/t/' STORED AS CSV OPTIONS (mode 'overwrite')"


class Bucket(ThreadingHTTPServer):
    """As much of S3 as small files need. `fault` gives the status and headers with which to refuse a request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.objects = {"t/a.csv": b"n\n1\n2\n"}
        self.fault = lambda request: None
        self.refused = 0


class Request(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if fault := self.server.fault(self):
            self.server.refused += 1
            return self.answer(*fault)
        url, objects = urlsplit(self.path), self.server.objects
        key = unquote(url.path).removeprefix("/lake/")
        if "list-type" in url.query:
            return self.answer(200, body=self.listing(parse_qs(url.query).get("prefix", [""])[0]))
        if self.command == "POST":
            keys = re.findall("<Key>(.*?)</Key>", body.decode())
            for key in keys:
                objects.pop(key, None)
            deleted = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
            return self.answer(200, body=f"<DeleteResult>{deleted}</DeleteResult>".encode())
        if self.command == "DELETE":
            objects.pop(key, None)
            return self.answer(204)
        if self.command == "PUT":
            source = self.headers["x-amz-copy-source"]
            objects[key] = objects[unquote(source).partition("lake/")[2]] if source else body
            return self.answer(200)
        if key not in objects:
            return self.answer(404)
        content = objects[key]
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("range", "")):
            first, last = int(wanted[1]), min(int(wanted[2] or len(content)), len(content) - 1)
            return self.answer(
                206, {"content-range": f"bytes {first}-{last}/{len(content)}"}, content[first : last + 1]
            )
        return self.answer(200, body=content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(content)}</Size><ETag>1</ETag>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for key, content in sorted(self.server.objects.items())
            if key.startswith(prefix)
        )
        return f"<ListBucketResult>{entries}</ListBucketResult>".encode()

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        usual = {"content-length": len(body), "etag": 1, "last-modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket():
    with Bucket() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def execute(sql, storage, keys):
    manifests = yaml.safe_dump_all([keys, resource("QueryCluster", "lake", storage=[storage])])
    command = [PROGRAMS / "querycluster", "exec", "/dev/stdin", "--format=csv", "-c", sql]
    return run("timeout", "60", *command, stdin=manifests).split()


def query(port, sql=SUM, **options):
    storage = s3.S3(f"http://127.0.0.1:{port}").storage("lake", writable=True)
    storage["options"] |= options
    return execute(sql, storage, s3.keys_secret())


def test_a_listing_is_dropped_only_when_a_store_fails_a_query_of_its_table(bucket):
    listings = []

    def list_slowly(request):
        if "list-type" in request.path:
            listings.append(request.path)
            # A quick listing is not cached.
            time.sleep(0.3)

    bucket.fault = list_slowly
    storage = s3.S3(f"http://127.0.0.1:{bucket.server_port}").storage("lake", writable=True)
    table = {"name": "t", "location": "s3://lake/t/", "refreshInterval": "1h"}
    with local.serve(resource("QueryCluster", "lake", storage=[storage], tables=[table]), s3.keys_secret()) as client:
        assert client.value("SELECT sum(n) FROM t") == 3
        listings.clear()
        with pytest.raises(Error, match="more than one row"):
            client.rows("SELECT (SELECT n FROM t)")
        assert (client.value("SELECT sum(n) FROM t"), listings) == (3, [])

        bucket.fault = lambda request: (403,) if "other" in request.path else list_slowly(request)
        for source, lists_again in [("SELECT 1", False), ("FROM t", True)]:
            with pytest.raises(Error, match="(?s)INTERNAL.*403"):
                client.rows(f"COPY ({source}) TO 's3://lake/other/' STORED AS CSV")
            assert (client.value("SELECT sum(n) FROM t"), bool(listings)) == (3, lists_again)


def test_a_busy_store_is_asked_until_it_answers(bucket):
    statuses = iter([503, 429, 500, 503, 503, 503])
    bucket.fault = lambda _: (status := next(statuses, None)) and (status,)
    assert query(bucket.server_port) == ["total", "3"]
    assert bucket.refused == 6


def test_a_request_that_times_out_is_sent_again(bucket):
    held, answered = [], threading.Event()

    def hold_the_first(request):
        if not held:
            held.append(request)
            answered.wait()

    bucket.fault, bucket.handle_error = hold_the_first, lambda *_: None
    try:
        assert query(bucket.server_port, timeout="1s") == ["total", "3"]
    finally:
        answered.set()


def test_max_retries_bounds_the_requests(bucket):
    bucket.fault = lambda _: (503,)
    with pytest.raises(CommandFailed, match="after 2 retries.*503"):
        query(bucket.server_port, max_retries=2)
    assert bucket.refused == 3


@pytest.mark.parametrize(("retry_timeout", "most"), [("0s", 1), ("300ms", 5)])
def test_retry_timeout_bounds_the_requests(bucket, retry_timeout, most):
    """A pause is at least 100 ms, so a slow machine sends fewer requests and none sends more."""
    bucket.fault = lambda _: (503,)
    with pytest.raises(CommandFailed, match="503 Service Unavailable"):
        query(bucket.server_port, retry_timeout=retry_timeout)
    assert 1 <= bucket.refused <= most


@pytest.mark.parametrize("option", ["max_retries", "retry_timeout"])
def test_a_retry_option_that_makes_no_sense_is_named(bucket, option):
    with pytest.raises(CommandFailed, match=f"{option}.*plenty"):
        query(bucket.server_port, **{option: "plenty"})


def test_a_refusal_is_not_retried(bucket):
    bucket.fault = lambda _: (403,)
    with pytest.raises(CommandFailed, match="403"):
        query(bucket.server_port)
    assert bucket.refused == 1


def test_a_store_that_refuses_connections_is_not_retried_like_a_busy_one():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        with pytest.raises(CommandFailed, match=f"127.0.0.1:{port}.*error sending request") as failure:
            query(port, max_retries=2)
    assert "after 2 retries" not in str(failure.value)


@pytest.mark.parametrize("status", [301, 400])
def test_a_bucket_in_another_region_names_it(bucket, status):
    bucket.fault = lambda _: (status, {"x-amz-bucket-region": "eu-central-1"})
    with pytest.raises(CommandFailed, match=r"eu-central-1.*option .?region"):
        query(bucket.server_port)


def test_a_write_leaves_only_its_files(bucket):
    assert query(bucket.server_port, f"{OVERWRITE}; {SUM}") == ["total", "5"]
    assert [key[:5] for key in bucket.objects] == ["t/qc-"]


@pytest.mark.parametrize("status", [400, 405, 501])
def test_a_store_without_bulk_delete_is_named(bucket, status):
    bucket.fault = lambda request: request.command == "POST" and (status,)
    with pytest.raises(CommandFailed, match="DeleteObjects"):
        query(bucket.server_port, OVERWRITE)
    assert query(bucket.server_port) == ["total", "3"]


def test_a_key_with_two_slashes_is_named(bucket):
    bucket.objects["t/2026//b.csv"] = b"n\n4\n"
    with pytest.raises(CommandFailed, match="t/2026//b.csv"):
        query(bucket.server_port)


@pytest.mark.parametrize("missing", ["AZURE_TENANT_ID", "AZURE_CLIENT_ID"])
def test_an_azure_client_secret_needs_its_tenant_and_client(bucket, missing):
    keys = {"AZURE_CLIENT_SECRET": "made-up-secret", "AZURE_TENANT_ID": "a-tenant", "AZURE_CLIENT_ID": "a-client"}
    del keys[missing]
    # Should the Secret be accepted, no request is signed and none leaves this test.
    here = f"http://127.0.0.1:{bucket.server_port}"
    options = {"account_name": "a", "endpoint": here, "msi_endpoint": here, "skip_signature": True}
    storage = {"name": "lake", "url": "az://lake", "options": options, "credentialsSecret": "keys"}
    with pytest.raises(CommandFailed, match=missing):
        execute(SUM.replace("s3://", "az://"), storage, secret("keys", keys))
