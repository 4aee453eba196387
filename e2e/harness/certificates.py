"""Certificates from an authority that is made on the spot."""

import tempfile
from pathlib import Path

from .system import run


def issue(name: str = "localhost", algorithm: str = "EC") -> dict[str, str]:
    """The keys of a TLS Secret, as cert-manager writes them: the private key is not PKCS #8."""
    with tempfile.TemporaryDirectory() as directory:
        at = {key: Path(directory, key) for key in ["ca.key", "ca.crt", "tls.key", "tls.crt"]}
        run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", at["ca.key"])
        if algorithm == "RSA":
            run("openssl", "genrsa", "-traditional", "-out", at["tls.key"], "2048")
        else:
            run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", at["tls.key"])
        certify = ["openssl", "req", "-x509", "-days", "2"]
        run(*certify, "-key", at["ca.key"], "-subj", "/CN=test", "-out", at["ca.crt"])
        extensions = ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"]
        signer: list[str | Path] = ["-CA", at["ca.crt"], "-CAkey", at["ca.key"]]
        run(*certify, "-key", at["tls.key"], "-subj", f"/CN={name}", *extensions, *signer, "-out", at["tls.crt"])
        return {key: at[key].read_text() for key in ["ca.crt", "tls.crt", "tls.key"]}


def write(directory: Path, keys: dict[str, str]) -> Path:
    directory.mkdir(exist_ok=True)
    for key, value in keys.items():
        (directory / key).write_text(value)
    return directory
