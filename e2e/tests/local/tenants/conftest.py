"""One cluster with two tenants. Whatever only globex may see has the word `hidden` in it, or is above 1000."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from harness import local
from harness.local import resource, secret, user
from harness.system import free_port

OWN = "tenant = request_header('x-tenant')"


def write_orders(root):
    for part in range(3):
        rows = [("acme", part * 3 + n, str(n)) for n in (1, 2, 3)]
        rows += [("globex", 7770 + part, "hidden") for _ in range(1234)]
        tenant, amount, note = zip(*rows, strict=True)
        kind = pa.array(note).dictionary_encode()
        nested = pa.StructArray.from_arrays([kind], ["kind"])
        table = pa.table({"tenant": tenant, "amount": amount, "note": note, "kind": kind, "nested": nested})
        parquet.write_table(table, root / f"orders/{part}.parquet")


@pytest.fixture(scope="package")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("tenants") / "lake"
    files = {
        "events/tenant=acme/day=1/a.csv": "n\n1\n",
        "events/tenant=acme/day=2/a.csv": "n\n2\n",
        "events/tenant=hidden/day=1/a.csv": "n\n7777\n",
        "broken/a.csv": "tenant,qty\nacme,1\nglobex,hidden\n",
        "salaries/a.csv": "name,pay\nx,7777\ny,7779\n",
        "in/acme/a.csv": "n\n1\n",
        "in/acme-corp/a.csv": "n\nhidden\n",
        "in/globex/a.csv": "n\nhidden\n",
        "out/acme/kept/a.csv": "n\n1\n",
        "out/globex/a.csv": "n\nhidden\n",
        "orders/.keep": "",
        "../outside/a.csv": "n\nhidden\n",
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    write_orders(root)
    return root


@pytest.fixture(scope="package")
def tenants_spec(root):
    lake = root.as_uri()
    shared = ["orders", "events", "broken", "by_prefix", "by_day", "totals", "reports.*"]
    acme = {"tables": shared, "read": [f"{lake}/in/acme"], "write": [f"{lake}/out/acme/"]}
    columns = [{"name": "tenant", "type": "TEXT"}, {"name": "qty", "type": "INT"}]
    filtered = {
        "orders": ("orders", OWN),
        "events": ("events", OWN),
        "by_prefix": ("orders", "concat(substr(tenant, 1, 4), nullif(note, 'hidden')) NOT IN ('glob', 'x')"),
        "by_day": ("orders", "to_unixtime(to_timestamp(concat('1970-01-01 00:00:0', length(tenant)))) <= 4"),
    }
    return {
        "workers": {"replicas": 2},
        "storage": [
            {"name": "lake", "url": lake, "writable": True},
            {"name": "kept", "url": f"{lake}/out/acme/kept"},
        ],
        "tables": [
            *({"name": name, "location": f"{lake}/{at}/", "rowFilter": sql} for name, (at, sql) in filtered.items()),
            {"name": "broken", "location": f"{lake}/broken/", "rowFilter": OWN, "columns": columns},
            {"name": "hr.hidden_salaries", "location": f"{lake}/salaries/"},
        ],
        "views": [
            {"name": "totals", "sql": "SELECT tenant, sum(amount) AS total FROM orders GROUP BY 1"},
            {"name": "reports.staff", "sql": "SELECT count(*) AS n FROM hr.hidden_salaries"},
            {"name": "reports.by_path", "sql": f"SELECT count(*) AS n FROM '{root}/salaries/a.csv'"},
            {"name": "hidden_view", "sql": "SELECT * FROM hr.hidden_salaries"},
        ],
        "session": {"forwardHeaders": ["x-request-id"]},
        "profiles": {
            "acme": {"session": {"headers": {"x-tenant": "acme"}}, "access": acme},
            "wide": {"session": {"headers": {"x-tenant": "acme"}}, "access": {"write": [root.parent.as_uri()]}},
            "hidden": {"session": {"headers": {"x-tenant": "globex"}}},
        },
        "users": [
            user("acme", "acme", "wide", allowJobs=True),
            user("globex", "hidden"),
            user("plain", allowJobs=True),
        ],
    }


@pytest.fixture(scope="package")
def tokens():
    return secret("tokens", {name: f"{name}-token\n" for name in ["acme", "globex", "plain"]})


@pytest.fixture(scope="package")
def http_address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture(scope="package")
def admin(tenants_spec, tokens, http_address):
    arguments = (f"--http-port={http_address.split(':')[1]}",)
    with local.serve(tokens, resource("QueryCluster", "shared", **tenants_spec), arguments=arguments) as admin:
        yield admin


@pytest.fixture
def acme(admin):
    return admin.with_token("acme-token")


@pytest.fixture
def globex(admin):
    return admin.with_token("globex-token")


@pytest.fixture(params=["local", "distributed"])
def anywhere(request, acme):
    return acme.distributed() if request.param == "distributed" else acme
