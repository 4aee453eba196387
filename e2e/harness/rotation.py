"""A cluster with a token, a storage credential and a certificate, and how to replace each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from adbc_driver_manager import Error

from . import certificates, s3, tpch
from .kube import Kubernetes
from .local import resource, secret, user
from .sql import Client

NAME = "tenants"
READ = "SELECT max(n_name) FROM nation"


def fails(client: Client, why: str, sql: str = "SELECT 1") -> bool:
    try:
        client.rows(sql)
    except Error as error:
        return why in str(error)
    return False


@dataclass
class Tenants:
    k: Kubernetes
    admin: Client
    acme: Client

    @classmethod
    def start(cls, k: Kubernetes, lake: s3.S3) -> "Tenants":
        keys, tables = certificates.issue(), tpch.tables("s3://lake")
        own = {"name": "own", "location": "s3://lake/nation/", "rowFilter": "n_regionkey = request_header('x-region')"}
        spec = {
            "workers": {"replicas": 1},
            "storage": [lake.storage("lake", writable=True)],
            "tables": [*tables, own],
            "profiles": {"acme": {"session": {"headers": {"x-region": 1}}, "access": {"write": ["s3://lake/acme/"]}}},
            "users": [user("acme", "acme", allowJobs=True), user("globex")],
            "tls": {"secretName": "tls"},
        }
        tokens = secret("tokens", {"acme": "marker-acme", "globex": "marker-globex"})
        k.apply(tokens, secret("tls", keys), s3.keys_secret(), resource("QueryCluster", NAME, **spec))
        admin = replace(k.ready(NAME), authority=keys["ca.crt"]).distributed()
        return cls(k, admin, admin.with_token("marker-acme"))

    # Each of these makes its change, and returns a probe of whether it has taken effect.

    def rotate_token(self, token: str) -> Callable[[], bool]:
        self.k.patch("secret/tokens", stringData={"acme": token})
        old, self.acme = self.acme, self.acme.with_token(token)
        return lambda: fails(old, "UNAUTHENTICATED") and self.acme.value("SELECT 1") == 1

    def rotate_credentials(self, key: str) -> Callable[[], bool]:
        [worker] = self.k.pods("worker")
        self.k.apply(s3.keys_secret(key))
        file = "/var/lib/querycluster/credentials/s3-keys/AWS_SECRET_ACCESS_KEY"
        return lambda: (
            fails(self.admin, "403", READ) == (key != s3.SECRET)
            and self.k.kubectl("exec", worker, "--", "cat", file).strip() == key
        )

    def rotate_certificate(self, keys: dict[str, str]) -> Callable[[], bool]:
        self.k.apply(secret("tls", keys))
        self.admin, self.acme = (replace(client, authority=keys["ca.crt"]) for client in (self.admin, self.acme))
        return lambda: self.admin.value("SELECT 1") == 1
