"""Checks that each crate's modules import downwards only, as docs/architecture.md draws them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
# From the top down. Modules on one line do not import each other.
LAYERS = {
    "worker-image/server/src": [
        "commands",
        "coordinator",
        "protocols",
        "service",
        "distributed",
        "net",
        "manifests process",
        "allocator",
    ],
    "worker-image/server/src/protocols": ["console flight postgres", "client_types http_headers"],
    "worker-image/engine/src": [
        "compat",
        "session",
        "execution",
        "catalog optimizer",
        "postgres tables",
        "idioms",
        "extensions",
        "sql",
        "repairs",
        "io names",
        "memory",
        "common",
    ],
    "operator/src": ["controllers", "resources runtime", "model"],
}
# The crates whose types a folder must not know.
FORBIDDEN = {"worker-image/server/src/service": ["arrow_flight", "axum", "http", "tonic"]}
ROOTS = {"lib", "main", "mod"}


def code(source: str) -> str:
    """Without comments and unit tests, which may reach further."""
    return re.sub(r"//.*", "", re.split(r"^#\[cfg\(test\)\]\nmod \w+ \{", source, flags=re.M)[0])


def names_after(prefix: str, source: str) -> Iterator[str]:
    """What follows the prefix in each path, which is several names in `prefix{a, b::{c, d}}`."""
    for match in re.finditer(rf"(?<![\w:]){prefix}(\w+|\{{[^;]*\}};)", source):
        names = match[1].removeprefix("{")
        while (flat := re.sub(r"\{[^{}]*\}", "", names)) != names:
            names = flat
        yield from re.findall(r"(?:^|,)\s*(\w+)", names)


def upward_imports(folder: Path, layers: list[str]) -> Iterator[str]:
    level = {name: depth for depth, line in enumerate(layers) for name in line.split()}
    absolute = "crate::" if folder.name == "src" else f"crate::{folder.name}::"
    for path in sorted(folder.rglob("*.rs")):
        parts = path.relative_to(folder).with_suffix("").parts
        own, source = parts[0], code(path.read_text())
        if own in ROOTS:
            continue
        if own not in level:
            yield f"{path}: `{own}` is in no layer; add it to {Path(__file__).name} and to docs/architecture.md"
            continue
        relative = "super::" * (len(parts) - (parts[-1] == "mod"))
        for name in sorted({*names_after(absolute, source), *names_after(relative, source)} - {own}):
            if level.get(name, -1) <= level[own]:
                yield f"{path}: `{own}` imports `{name}`, which is not in a layer below it"


def forbidden_crates(folder: Path, crates: list[str]) -> Iterator[str]:
    for path in sorted(folder.rglob("*.rs")):
        source = code(path.read_text())
        yield from (f"{path}: uses `{crate}`" for crate in crates if any(names_after(f"{crate}::", source)))


def main() -> bool:
    faults = [fault for folder, layers in LAYERS.items() for fault in upward_imports(ROOT / folder, layers)]
    faults += [fault for folder, crates in FORBIDDEN.items() for fault in forbidden_crates(ROOT / folder, crates)]
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
