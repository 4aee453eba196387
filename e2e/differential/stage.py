"""What a run of cases needs: tables, a cluster that serves them, and the oracles with the same rows."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

from pyarrow import flight

from harness import local

from . import engines, switches
from .engines import Oracles, Ours
from .generator import tables
from .generator.queries import Queries
from .generator.values import ZONES

CASES_PER_LAYOUT = 500
SIZES = [0, 1, 4, 7, 10, 14, 20, 24]
# A table with a row filter, a view of it, and a view of that.
FILTERED = ["own", "own_view", "own_joined"]
TENANT = "tenant-token"


@dataclass(frozen=True)
class Case:
    queries: Queries
    ours: Ours
    zone: str
    description: str


@dataclass(frozen=True)
class Stage:
    ours: Ours
    oracles: Oracles
    sizes: dict[str, int]

    def case(self, check: str, number: int) -> Case:
        random = Random(f"{check} {number}")
        queries, settings = Queries(random, self.sizes), switches.drawn(random)
        zone = random.choice(ZONES) if "timestamptz" in queries.types or random.random() < 0.1 else "UTC"
        if zone != "UTC" or random.random() < 0.5:
            settings["datafusion.execution.time_zone"] = zone
        stated = ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in settings.items())
        return Case(queries, self.ours.having(settings), zone, f"{check} {number}: {stated}")


@contextmanager
def stage(layout: int, postgres_address: str) -> Iterator[Stage]:
    random = Random(f"tables {layout}")
    invented = [tables.invent(random, f"t{number}", size) for number, size in enumerate(SIZES)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        declared = [tables.write(random, table, folder / table.name) for table in invented]
        own = tables.write(random, tables.invent(random, "own", 24), folder / "own")
        cluster = local.resource(
            "QueryCluster",
            "random",
            workers={"replicas": 2},
            storage=[{"name": "here", "url": folder.as_uri()}],
            tables=[*declared, own | {"rowFilter": "id % 3 = 1"}],
            views=[
                {"name": "own_view", "sql": "SELECT * FROM own WHERE id < 20"},
                {"name": "own_joined", "sql": "SELECT t4.* FROM t4 JOIN own_view USING (id)"},
            ],
            users=[local.user("tenant")],
            session={"settings": switches.AS_IF_LARGE},
        )
        client = stack.enter_context(local.serve(local.secret("tokens", {"tenant": TENANT}), cluster))
        yield Stage(
            Ours(client, stack.enter_context(flight.connect(client.url))),
            stack.enter_context(engines.oracles(postgres_address, invented)),
            {table.name: len(table.rows) for table in invented},
        )
