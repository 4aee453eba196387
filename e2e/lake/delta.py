"""Commits to a local Delta table that `deltalake` cannot make."""

import base64
import json
import string
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import parquet

from . import vectors

Action = dict[str, Any]
# Given a file's rows, the positions of those to delete.
Pick = Callable[[pa.Table], list[int]]

BASE_85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
Z85 = string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"


def _z85(data: bytes) -> str:
    return base64.b85encode(data, pad=True).decode().translate(str.maketrans(BASE_85, Z85))


def commits(root: Path) -> list[Path]:
    return sorted((root / "_delta_log").glob(f"{'[0-9]' * 20}.json"))


def commit(root: Path, *actions: Action, at: float | None = None) -> None:
    (root / "_delta_log").mkdir(parents=True, exist_ok=True)
    version = max((int(path.stem) + 1 for path in commits(root)), default=0)
    info = {"commitInfo": {"timestamp": int((at or time.time()) * 1000), "operation": "TEST"}}
    # A reader must never see half of it.
    partial = root / "_delta_log/.partial"
    partial.write_text("".join(json.dumps(action) + "\n" for action in [info, *actions]))
    partial.rename(root / f"_delta_log/{version:020}.json")


def protocol(*features: str) -> Action:
    listed = {"readerFeatures": [*features], "writerFeatures": [*features]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **listed}}


def field(name: str, kind: Any, number: int | None = None, **metadata: Any) -> Action:
    """With a number, its name in the files is `c` and that number."""
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"c{number}"} if number else {}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping | metadata}


def struct(*fields: Action) -> Action:
    return {"type": "struct", "fields": [*fields]}


def metadata(*fields: Action, partition_by: tuple[str, ...] = (), mapping: str | None = None) -> Action:
    settings = {"delta.columnMapping.mode": mapping, "delta.columnMapping.maxColumnId": "99"} if mapping else {}
    table = {"id": "test", "format": {"provider": "parquet", "options": {}}, "configuration": settings}
    return {"metaData": table | {"schemaString": json.dumps(struct(*fields)), "partitionColumns": [*partition_by]}}


def add(root: Path, rows: pa.Table, partition: dict[str, str | None] | None = None, **options: Any) -> Action:
    """Writes a file."""
    root.mkdir(parents=True, exist_ok=True)
    path = root / f"part {uuid.uuid4()}.parquet"
    parquet.write_table(rows, path, **options)
    return added(quote(path.name), path.stat().st_size, partition, {"numRecords": len(rows)})


def added(path: str, size: int, partition: dict[str, str | None] | None, stats: Action) -> Action:
    file = {"path": path, "size": size, "partitionValues": partition or {}, "stats": json.dumps(stats)}
    return {"add": file | {"modificationTime": 0, "dataChange": True}}


def live_files(root: Path) -> list[Action]:
    files: dict[str, Action] = {}
    for path in commits(root):
        actions = [json.loads(line) for line in path.read_text().splitlines()]
        for action in sorted(actions, key=lambda action: "add" in action):
            if "remove" in action:
                del files[action["remove"]["path"]]
            if "add" in action:
                files[action["add"]["path"]] = action["add"]
    return list(files.values())


def delete_by_vectors(root: Path, pick: Pick, inline: bool = False) -> None:
    """Each vector replaces its file's earlier one, so `pick` gives all that is deleted."""
    name, stored, actions = uuid.uuid4(), b"\x01", [protocol("deletionVectors", "timestampNtz")]
    for file in live_files(root):
        if not (rows := pick(parquet.ParquetFile(root / unquote(file["path"])).read())):
            continue
        vector: Action = {"sizeInBytes": len(vectors.bitmap(rows)), "cardinality": len(rows)}
        if inline:
            vector |= {"storageType": "i", "pathOrInlineDv": _z85(vectors.bitmap(rows))}
        else:
            vector |= {"storageType": "u", "pathOrInlineDv": _z85(name.bytes), "offset": len(stored)}
            stored += vectors.framed(rows)
        removed = {"path": file["path"], "dataChange": True, "deletionVector": file.get("deletionVector")}
        actions += [{"remove": removed}, {"add": file | {"deletionVector": vector}}]
    if not inline:
        (root / f"deletion_vector_{name}.bin").write_bytes(stored)
    commit(root, *actions)
