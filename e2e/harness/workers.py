"""Worker processes that a test starts by hand, and can watch."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from . import local
from .sql import Client
from .system import PROGRAMS, free_port, http_get

# Each worker joins for hours, and a sort above the shuffle keeps all that it is sent.
ENDLESS = """SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY a.l_suppkey ORDER BY b.l_comment) AS r
    FROM (SELECT l_suppkey FROM lineitem) a, lineitem b)"""


@dataclass(frozen=True)
class Worker:
    process: subprocess.Popen[str]
    url: str
    http_port: int
    spill_dir: Path

    @property
    def address(self) -> str:
        return self.url.removeprefix("grpc://")

    def get(self, path: str) -> str:
        return http_get(f"127.0.0.1:{self.http_port}", path)[1]

    def gauge(self, name: str) -> int:
        lines = self.get("/metrics").splitlines()
        [value] = [line.split()[1] for line in lines if line.startswith(f"querycluster_{name} ")]
        return int(value)

    def spill_files(self) -> list[Path]:
        return [path for path in self.spill_dir.rglob("*") if path.is_file()]

    def is_idle(self) -> bool:
        return not (self.gauge("tasks") or self.gauge("memory_reserved_bytes") or self.spill_files())


@contextmanager
def start(spill_dir: Path, *arguments: str, program: Path = PROGRAMS / "querycluster") -> Iterator[Worker]:
    port = free_port()
    spill_dir.mkdir()
    flags = ["--port=0", f"--http-port={port}", f"--spill-dir={spill_dir}", *arguments]
    with local.process("worker", *flags, program=program) as (process, url):
        try:
            yield Worker(process, url, port, spill_dir)
        finally:
            process.send_signal(signal.SIGCONT)


def on(client: Client, members: list[Worker], **settings: object) -> Client:
    """A client whose queries run on these workers, with these `qc.*` settings."""
    settings["worker_urls"] = quote(",".join(member.url for member in members))
    return client.distributed().with_settings({f"qc.{key}": value for key, value in settings.items()})
