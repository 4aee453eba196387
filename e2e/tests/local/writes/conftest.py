"""One cluster with a writable catalog of each kind. Each has the schema `s`, and `shared`, whose rows are tenants'."""

import itertools

import pytest

from harness import local, s3
from lake import warehouses

BY_TENANT = [{"tables": "shared.*", "filter": "tenant = request_header('x-tenant')"}]
NUMBERS = itertools.count()


@pytest.fixture(scope="package")
def lakes(tmp_path_factory):
    with s3.serve("127.0.0.1") as store, warehouses.serve(tmp_path_factory.mktemp("writes"), store) as lakes:
        yield lakes


@pytest.fixture(scope="package")
def manifests(lakes):
    catalogs = [own.manifest(rowFilters=BY_TENANT) for own in lakes.by_name.values()]
    catalogs.append(lakes.by_name["delta"].manifest(name="frozen", writable=False))
    everything, as_acme = ["delta.*", "iceberg.*", "frozen.*"], {"headers": {"x-tenant": "acme"}}
    profiles = {
        "acme": {"session": as_acme, "access": {"tables": everything, "modify": ["delta.shared.*", "iceberg.*"]}},
        "reader": {"session": as_acme, "access": {"tables": ["delta.s.*"]}},
        "loader": {"access": {"modify": ["delta.s.*"]}},
    }
    users = [local.user(name, name) for name in profiles]
    tokens = local.secret("tokens", {name: name for name in profiles})
    return [tokens, *lakes.cluster(catalogs=catalogs, profiles=profiles, users=users)]


@pytest.fixture(scope="package")
def admin(lakes, manifests):
    with local.serve(*manifests) as admin:
        for name in lakes.by_name:
            admin.rows(f"CREATE SCHEMA {name}.s; CREATE SCHEMA {name}.shared")
        # A while after its last table is dropped, SeaweedFS removes a schema as an empty folder.
        admin.rows("CREATE TABLE seaweed.s.kept AS SELECT 1 AS a")
        yield admin


@pytest.fixture(params=["delta", "iceberg"])
def warehouse(request, lakes):
    return lakes.by_name[request.param]


@pytest.fixture
def t(warehouse):
    """A name that no table has yet."""
    return f"{warehouse.name}.s.t{next(NUMBERS)}"


@pytest.fixture(params=["local", "distributed"])
def anywhere(request, admin):
    return admin.distributed() if request.param == "distributed" else admin
