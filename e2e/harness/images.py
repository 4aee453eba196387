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
PUBLISHED = [OPERATOR, WORKER]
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
            build(Path(scratch), DOCKERFILES, TAG, has_sandbox=True).rename(directory)
    return sorted(directory.iterdir())


def build(scratch: Path, dockerfiles: dict[str, Path], tag: str, has_sandbox: bool = False) -> Path:
    """A directory with an archive of each image."""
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
    _from_files(buildah, f"{SANDBOX}:{tag}", Path("/bin/busybox"), '["/busybox", "sleep", "infinity"]')
    for image, dockerfile in dockerfiles.items():
        arguments = ["--build-arg=BASE=localhost/base", "--build-arg=PROGRAMS=localhost/programs"]
        buildah(
            "bud", "--isolation=chroot", "--pull-never", *arguments, "-f", dockerfile, "-t", f"{image}:{tag}", built
        )
    for image in [*dockerfiles, *[SANDBOX] * has_sandbox]:
        buildah("push", f"{image}:{tag}", f"docker-archive:{built / Path(image).name}.tar:{image}:{tag}")
    return built


def _from_files(buildah: Buildah, image: str, source: Path, entrypoint: str = "[]") -> None:
    container = buildah("from", "scratch").strip()
    buildah("add", container, source, "/")
    buildah("config", "--entrypoint", entrypoint, container)
    buildah("commit", "--rm", container, image)
