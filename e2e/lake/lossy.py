"""A proxy before a store that loses the answers to Delta's commits, or acts between two requests."""

import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

from harness import meter

COMMIT = re.compile(rb"PUT /\S*/_delta_log/\d+\.json")


class Lossy(meter.Meter):
    answers_to_lose = 0
    before_request: Callable[[bytes], None] | None = None


class Relay(meter.Relay):
    loses_answer = False

    def forward(self, source: socket.socket, sink: socket.socket, counts: bool) -> None:
        proxy = cast(Lossy, self.server)
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and not (counts and self.loses_answer):
                if proxy.answers_to_lose and COMMIT.match(data):
                    self.loses_answer, proxy.answers_to_lose = True, proxy.answers_to_lose - 1
                if proxy.before_request and not counts:
                    proxy.before_request(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def before(url: str) -> Iterator[Lossy]:
    with meter.running(Lossy(url)) as proxy:
        proxy.RequestHandlerClass = Relay
        yield proxy
