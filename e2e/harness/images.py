"""Images, from the project's Dockerfiles and the programs that cargo has built."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .system import CACHE, EXAMPLE_PLUGIN, PROFILE, PROGRAMS, ROOT, run

OPERATOR = "localhost/querycluster-operator"
WORKER = "localhost/querycluster"
PLUGIN = "localhost/example-plugin"
SANDBOX = "localhost/sandbox"
TAG = "test"
DOCKERFILES = {
    OPERATOR: ROOT / "operator/Dockerfile",
    WORKER: ROOT / "worker-image/Dockerfile",
    PLUGIN: ROOT / "worker-image/example-plugin/Dockerfile",
}
BINARIES = [PROGRAMS / name for name in ["querycluster-operator", "querycluster", "qc"]]

Buildah = Callable[..., str]


def archives() -> list[Path]:
    """An archive of each image. They are built again only when something in them has changed."""
    inputs = [*BINARIES, EXAMPLE_PLUGIN, *DOCKERFILES.values(), CACHE / "base.tar"]
    version = hashlib.sha256(str([path.stat().st_mtime_ns for path in inputs]).encode()).hexdigest()[:12]
    directory = CACHE / "images" / PROFILE / version
    if not directory.exists():
        shutil.rmtree(directory.parent, ignore_errors=True)
        directory.parent.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            _build(Path(scratch)).rename(directory)
    return sorted(directory.iterdir())


def _build(scratch: Path) -> Path:
    buildah = partial(run, "buildah", f"--root={scratch}/store", f"--runroot={scratch}/run", "--storage-driver=vfs")
    files, built = scratch / "programs", scratch / "built"
    for directory in [files / "usr/local/bin", files / "usr/local/lib", files / "etc/ssl/certs", built]:
        directory.mkdir(parents=True)
    for binary in BINARIES:
        run("strip", "-o", files / "usr/local/bin" / binary.name, binary)
    run("strip", "-o", files / "usr/local/lib" / EXAMPLE_PLUGIN.name, EXAMPLE_PLUGIN)
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", files / "etc/ssl/certs")
    _from_files(buildah, "localhost/programs", files)
    _from_files(buildah, "localhost/base", CACHE / "base.tar")
    _from_files(buildah, f"{SANDBOX}:{TAG}", Path("/bin/busybox"), '["/busybox", "sleep", "infinity"]')
    for image, dockerfile in DOCKERFILES.items():
        arguments = ["--build-arg=BASE=localhost/base", "--build-arg=PROGRAMS=localhost/programs"]
        buildah(
            "bud", "--isolation=chroot", "--pull-never", *arguments, "-f", dockerfile, "-t", f"{image}:{TAG}", built
        )
    for image in [*DOCKERFILES, SANDBOX]:
        buildah("push", f"{image}:{TAG}", f"docker-archive:{built / Path(image).name}.tar:{image}:{TAG}")
    return built


def _from_files(buildah: Buildah, image: str, source: Path, entrypoint: str = "[]") -> None:
    container = buildah("from", "scratch").strip()
    buildah("add", container, source, "/")
    buildah("config", "--entrypoint", entrypoint, container)
    buildah("commit", "--rm", container, image)
