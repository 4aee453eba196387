"""`make dist`: all that a release publishes for this machine's architecture."""

import os
import platform
import re
import shutil
import tarfile
import tempfile
import tomllib
from pathlib import Path

from harness import images
from harness.system import CACHE, CHART, PROFILE, PROGRAMS, ROOT, run

DIST = CACHE / "dist" / PROFILE
# Where the images will be pushed. The chart names them there.
REGISTRY = os.environ.get("REGISTRY", "localhost")
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
VERSION = PACKAGE["version"]
MACHINE = platform.machine()
CLIENTS = ["qc", "kubectl-qc"]
ALL_PROGRAMS = ["querycluster", *CLIENTS]
DESCRIPTION = """`querycluster local` serves SQL over your own files, and `qc` is the client of any QueryCluster.

    querycluster local --http-port 8080 --data DIRECTORY
    qc sql --url grpc://localhost:50051
"""


def archive(name: str, programs: list[Path]) -> None:
    def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(DIST / f"{name}-{platform.system()}-{MACHINE}.tar.gz", "w:gz", compresslevel=6) as tar:
        for file in [*programs, ROOT / "LICENSE"]:
            tar.add(file, file.name, filter=as_root)


def wheel(programs: list[Path], scratch: Path) -> None:
    """pip puts the programs on the PATH. Its tag is the oldest C library that has all of their symbols."""
    needed = max(map(int, re.findall(r"GLIBC_2\.(\d+)", run("objdump", "--private-headers", *programs))))
    root, name = scratch / "wheel", f"querycluster-{VERSION}"
    scripts, info = root / f"{name}.data/scripts", root / f"{name}.dist-info"
    for directory, files in [(scripts, programs), (info / "licenses", [ROOT / "LICENSE"])]:
        directory.mkdir(parents=True)
        for file in files:
            shutil.copy(file, directory)
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.4\nName: querycluster\nVersion: {VERSION}\nSummary: Distributed SQL on DataFusion\n"
        f"License-Expression: {PACKAGE['license']}\nLicense-File: LICENSE\n"
        f"Description-Content-Type: text/markdown\n\n{DESCRIPTION}"
    )
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_{needed}_{MACHINE}\n"
    )
    run("wheel", "pack", root, f"--dest-dir={DIST}")


def chart(scratch: Path) -> None:
    values = shutil.copytree(CHART, scratch / CHART.name) / "values.yaml"
    # As text, to keep the comments.
    values.write_text(re.sub(r"(?m)^(  repository: )", rf"\g<1>{REGISTRY}/", values.read_text()))
    run("helm", "package", values.parent, f"--version={VERSION}", f"--app-version={VERSION}", f"--destination={DIST}")


def main() -> None:
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=DIST.parent) as name:
        scratch = Path(name)
        for program in ALL_PROGRAMS:
            run("strip", "-o", scratch / program, PROGRAMS / program)
        archive("querycluster", [scratch / program for program in ALL_PROGRAMS])
        archive("qc", [scratch / program for program in CLIENTS])
        wheel([scratch / program for program in ALL_PROGRAMS], scratch)
        published = {f"{REGISTRY}/{Path(image).name}": images.DOCKERFILES[image] for image in images.PUBLISHED}
        for image in images.build(scratch, published, VERSION).iterdir():
            image.rename(DIST / f"{image.stem}-{MACHINE}.image.tar")
        chart(scratch)
    for file in sorted(DIST.iterdir()):
        print(f"{file.stat().st_size / 2**20:8.1f} MiB  {file}")


if __name__ == "__main__":
    main()
