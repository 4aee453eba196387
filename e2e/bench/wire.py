"""The cost of Flight SQL itself: the smallest result, and a large one."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from pyarrow import dataset, flight

from harness import local, tpch
from harness.sql import statement

from .clusters import connected, over_files
from .timing import report, seconds, taking_turns

ROUND_TRIPS = 500
LARGE = "SELECT * FROM lineitem"


class Bare(flight.FlightServerBase):  # type: ignore[misc]
    """Streams the table's files or, asked for `memory`, rows that it has decoded beforehand."""

    def __init__(self, table: Path) -> None:
        super().__init__("grpc://127.0.0.1:0")
        self.files = dataset.dataset(table)
        self.rows = self.files.to_table(batch_size=8192)

    def do_get(self, _: object, ticket: flight.Ticket) -> flight.RecordBatchStream:
        in_memory = ticket.ticket == b"memory"
        return flight.RecordBatchStream(self.rows if in_memory else self.files.scanner(batch_size=8192).to_reader())


def serve_bare(table: Path, announce: Connection) -> None:
    server = Bare(table)
    announce.send(server.port)
    server.serve()


@contextmanager
def bare_server(table: Path) -> Iterator[flight.FlightClient]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve_bare, args=(table, theirs))
    process.start()
    theirs.close()
    try:
        with flight.connect(f"grpc://127.0.0.1:{ours.recv()}") as connection:
            yield connection
    finally:
        process.kill()


def count(stream: flight.FlightStreamReader) -> int:
    return sum(chunk.data.num_rows for chunk in stream)


def measure() -> None:
    data = tpch.data(1)
    with local.serve(over_files(data)) as client, flight.connect(client.url) as connection:
        with connected(client) as run:
            report("SELECT 1", [seconds(run, "SELECT 1") * 1000 for _ in range(ROUND_TRIPS)], "ms")

        def ours(sql: str) -> int:
            options = client.call_options()
            ticket = connection.get_flight_info(statement(sql), options).endpoints[0].ticket
            return count(connection.do_get(ticket, options))

        with bare_server(data / "lineitem") as bare:
            assert ours(LARGE) == count(bare.do_get(flight.Ticket("files")))
            took, from_files, from_memory = taking_turns(
                [
                    ours,
                    lambda _: count(bare.do_get(flight.Ticket("files"))),
                    lambda _: count(bare.do_get(flight.Ticket("memory"))),
                ],
                LARGE,
            )
    print(
        f"{LARGE}: {took:.2f} s; a bare Flight server takes {from_files:.2f} s from the same files "
        f"(ratio {took / from_files:.2f}) and {from_memory:.2f} s from memory (ratio {took / from_memory:.2f})",
        flush=True,
    )
