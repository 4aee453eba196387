"""`make reference`: the manual's pages that are made from the code."""

from collections.abc import Iterator
from typing import Any

import yaml

from harness import local
from harness.system import ROOT

NOTICE = "Made by `make reference`; change the comments in the code, not this page."
Schema = dict[str, Any]


def table(names: list[str], rows: list[tuple[Any, ...]]) -> str:
    cells = ([" ".join(str(cell or "").split()).replace("|", r"\|") for cell in row] for row in [names, *rows])
    head, *body = (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join([head, "|---" * len(names) + "|", *body])


def kind_of(schema: Schema) -> str:
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"] if value is not None)
    if "items" in schema:
        return f"list of {kind_of(schema['items'])}"
    return "map" if "additionalProperties" in schema else str(schema.get("type", "any"))


def fields(path: str, schema: Schema, seen: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    for name, field in schema.get("properties", {}).items():
        inner = field.get("items", field)
        full, shape = f"{path}{name}", str(inner.get("properties"))
        kind = kind_of(field) + (", required" if name in schema.get("required", []) else "")
        earlier = seen.setdefault(shape, full) if "properties" in inner else full
        yield f"`{full}`", kind if earlier == full else f"as `{earlier}`", field.get("description", "")
        if earlier == full and name != "conditions":
            yield from fields(f"{full}{'[]' * ('items' in field)}.", inner, seen)


def resources() -> str:
    parts = [f"# Resource reference\n\n{NOTICE}"]
    for path in sorted((ROOT / "crds").glob("*.yaml")):
        crd = yaml.safe_load(path.read_text())["spec"]
        [version] = crd["versions"]
        rows = list(fields("", version["schema"]["openAPIV3Schema"], {}))
        parts += [f"## {crd['names']['kind']}", table(["Field", "Type", "Meaning"], list(rows))]
    return "\n\n".join(parts) + "\n"


def settings() -> str:
    # DataFusion lists an extension's settings without their prefix.
    described = "SELECT concat('qc.', name), value, description FROM information_schema.df_settings ORDER BY name"
    extensions = "SELECT DISTINCT concat('`', name, '`'), description FROM system.extensions ORDER BY 1"
    options = """SELECT concat('`', option, '`'), option_type, option_default, option_description
        FROM system.extensions WHERE option IS NOT NULL ORDER BY 1"""
    with local.serve(local.resource("QueryCluster", "reference")) as client:
        known = {name for name, _ in client.rows("SHOW ALL")}
        ours = [(f"`{name}`", *rest) for name, *rest in client.rows(described) if name in known]
        parts = [
            f"# Settings reference\n\n{NOTICE}",
            "[DataFusion's own](https://datafusion.apache.org/user-guide/configs.html) apply too. `SHOW ALL` lists "
            "every setting with its value, and [Distribution](../distribution.md) has those whose defaults differ.",
            table(["Setting", "Default", "Meaning"], ours),
            "## Built-in extensions",
            table(["Extension", "Brings"], client.rows(extensions)),
            table(["Setting", "Type", "Default", "Meaning"], client.rows(options)),
        ]
    return "\n\n".join(parts) + "\n"


PAGES = {ROOT / "docs/reference/resources.md": resources, ROOT / "docs/reference/settings.md": settings}

if __name__ == "__main__":
    for page, text in PAGES.items():
        page.write_text(text())
