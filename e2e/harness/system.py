"""Where things are, running programs, and waiting."""

import errno
import itertools
import os
import random
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("QC_CACHE", Path.home() / ".cache/querycluster"))
PROFILE = os.environ.get("QC_PROFILE", "debug")
PROGRAMS = Path(os.environ.get("CARGO_TARGET_DIR", CACHE / "target")) / PROFILE
EXAMPLE_PLUGIN = PROGRAMS / "libexample_plugin.so"
TEST_PLUGIN = PROGRAMS / "libtest_plugin.so"
CHART = ROOT / "charts/querycluster-operator"

os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), str(CACHE / "tools/bin"), os.environ["PATH"]])

# Below the NodePorts and those that the kernel hands out, with a range for each of pytest-xdist's processes.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 10)
_PORTS = itertools.cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + 1000), 1000))

T = TypeVar("T")


class CommandFailed(Exception):
    pass


def run(*command: str | Path, stdin: str | None = None) -> str:
    """The command's output. If it fails, the exception holds what it said."""
    done = subprocess.run(command, input=stdin or "", capture_output=True, text=True)
    if done.returncode != 0:
        raise CommandFailed(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stderr}{done.stdout}")
    return done.stdout


def until(what: str, probe: Callable[[], T | None], timeout: float = 90, pause: float = 0.1) -> T:
    """The probe's first true result. An exception counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := probe():
                return result
            last = repr(result)
        except Exception as error:
            last = repr(error)
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}; last saw {last}")
        time.sleep(pause)


def free_port(host: str = "127.0.0.1") -> int:
    """No other test or connection is given it before its server has started."""
    for port in itertools.islice(_PORTS, 1000):
        try:
            with socket.create_server((host, port)):
                return port
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise RuntimeError(f"the 1000 ports from {_FIRST_PORT} are all in use")


def http_get(address: str, path: str, token: str | None = None, authority: str | None = None) -> tuple[int, str]:
    """With an authority, over TLS. Whatever name the certificate has will do."""
    connection = HTTPConnection(address, timeout=20)
    if authority:
        context = ssl.create_default_context(cadata=authority)
        context.check_hostname = False
        connection = HTTPSConnection(address, timeout=20, context=context)
    connection.request("GET", path, headers={"authorization": f"Bearer {token}"} if token else {})
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def children(process: subprocess.Popen[str]) -> list[int]:
    pids: list[int] = []
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        # An idle thread may end meanwhile.
        with suppress(FileNotFoundError, ProcessLookupError):
            pids.extend(map(int, (thread / "children").read_text().split()))
    return pids
