"""What stands before the console in a company: TLS, a path prefix, and each request to the next coordinator."""

import itertools
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from . import certificates

PREFIX = "/tools/sql"
OWN_HEADERS = {"connection", "content-length", "transfer-encoding"}


@contextmanager
def serve(coordinators: list[str], authority: str) -> Iterator[str]:
    """The console's URL. The coordinators have TLS too."""
    turns, upstream = itertools.cycle(coordinators), ssl.create_default_context(cadata=authority)
    upstream.check_hostname = False

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            # The browser may leave at any time.
            with closing(HTTPSConnection(next(turns), context=upstream)) as connection, suppress(OSError):
                connection.request(self.command, self.path.removeprefix(PREFIX), body, dict(self.headers))
                response = connection.getresponse()
                answer = response.read()
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    if name.lower() not in OWN_HEADERS:
                        self.send_header(name, value)
                self.send_header("content-length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

        do_GET = do_POST = forward

    own = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with tempfile.TemporaryDirectory() as name:
        keys = certificates.write(Path(name), certificates.issue())
        own.load_cert_chain(keys / "tls.crt", keys / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = own.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}{PREFIX}/"
        finally:
            server.shutdown()
