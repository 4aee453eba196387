"""Iceberg tables that pyiceberg writes with no catalog server, and the deletes that it cannot write."""

import json
import struct
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
from pyarrow import parquet
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import load_file_io
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.serializers import ToOutputFile
from pyiceberg.table import CommitTableResponse, StaticTable, Table
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.typedef import Record

from . import vectors

Entry = dict[str, Any]
# Given a file's rows, the positions of those to delete.
Pick = Callable[[pa.Table], list[int]]

POSITIONS, EQUALITIES = 1, 2
FILE_PATH_ID, POSITION_ID = 2147483546, 2147483545
# The fields that a vector needs, which pyiceberg leaves out.
VECTOR_FIELDS = {
    "referenced_data_file": (143, "string"),
    "content_offset": (144, "long"),
    "content_size_in_bytes": (145, "long"),
}


class _Files(NoopCatalog):
    """It only numbers a table's metadata files."""

    def save(self, metadata: TableMetadata, number: int) -> str:
        location = f"{metadata.location}/metadata/{number:05}-{uuid.uuid4()}.metadata.json"
        ToOutputFile.table_metadata(metadata, load_file_io(self.properties, location).new_output(location))
        return location

    def load_table(self, identifier: Any) -> Table:
        return load(local(self.properties["location"]))

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        metadata = update_table_metadata(table.metadata, updates, metadata_location=table.metadata_location)
        location = self.save(metadata, int(table.metadata_location.rpartition("/")[2][:5]) + 1)
        return CommitTableResponse.model_validate({"metadata": metadata, "metadata-location": location})


def create(location: Path | str, schema: pa.Schema, version: int = 2, **store: str) -> Table:
    url = f"file://{location}" if isinstance(location, Path) else location
    columns, properties = Catalog._convert_schema_if_needed(schema), {"format-version": str(version)}
    metadata = new_table_metadata(columns, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, url, properties)
    catalog = _Files("files", location=url, **store)
    return Table(("test", "t"), metadata, catalog.save(metadata, 0), load_file_io(store, url), catalog)


def data_file(table: Table, path: Path, size: int, rows: int, partition: Any) -> DataFile:
    """An entry for a file that pyiceberg has not written."""
    kind: Entry = {"content": DataFileContent.DATA, "file_format": FileFormat.PARQUET, "partition": Record(partition)}
    file = DataFile.from_args(**kind, file_path=f"file://{path}", file_size_in_bytes=size, record_count=rows)
    file.spec_id = table.spec().spec_id
    return file


def newest(root: Path) -> Path:
    return max((root / "metadata").glob("*.metadata.json"))


def load(root: Path) -> Table:
    found = StaticTable.from_metadata(f"file://{newest(root)}")
    return Table(("test", "t"), found.metadata, found.metadata_location, found.io, _Files("files", location=str(root)))


def edit(root: Path, change: Callable[[Entry], object]) -> None:
    """Adds a metadata file, which `change` makes of the last."""
    metadata = json.loads(newest(root).read_text())
    change(metadata)
    (root / f"metadata/{int(newest(root).name[:5]) + 1:05}-{uuid.uuid4()}.metadata.json").write_text(
        json.dumps(metadata)
    )


def local(url: str) -> Path:
    return Path(url.removeprefix("file://"))


def read_avro(url: str) -> tuple[Entry, dict[str, str], list[Any]]:
    """Its schema, its own metadata and its records."""
    with local(url).open("rb") as file:
        reader = fastavro.reader(file)
        own = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
        return json.loads(reader.metadata["avro.schema"]), own, list(reader)


def write_avro(path: Path, schema: Entry, metadata: dict[str, str], records: list[Any]) -> None:
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, metadata=metadata, codec="deflate")


def current_snapshot(root: Path) -> Entry:
    metadata = json.loads(newest(root).read_text())
    snapshots: list[Entry] = metadata["snapshots"]
    return next(own for own in snapshots if own["snapshot-id"] == metadata["current-snapshot-id"])


def _commit_deletes(root: Path, deletes_for: Callable[[list[Entry]], list[Entry]]) -> None:
    """`deletes_for` is given the data files of each manifest."""
    parent = current_snapshot(root)
    number, sequence = uuid.uuid4().int >> 65, parent["sequence-number"] + 1
    list_schema, list_metadata, manifests = read_avro(parent["manifest-list"])
    for manifest in [own for own in manifests if own["content"] == 0]:
        schema, metadata, entries = read_avro(manifest["manifest_path"])
        if not (files := deletes_for([entry["data_file"] for entry in entries if entry["status"] != 2])):
            continue
        next(own for own in schema["fields"] if own["name"] == "data_file")["type"]["fields"] += [
            {"name": name, "field-id": id, "type": ["null", kind], "default": None}
            for name, (id, kind) in VECTOR_FIELDS.items()
        ]
        path = root / f"metadata/{uuid.uuid4()}.avro"
        added = [{"status": 1, "snapshot_id": number, "data_file": file} for file in files]
        write_avro(path, schema, metadata | {"content": "deletes"}, added)
        own = {"manifest_path": f"file://{path}", "manifest_length": path.stat().st_size, "content": 1}
        counts = {"added_files_count": len(files), "existing_files_count": 0, "deleted_files_count": 0}
        order = {"sequence_number": sequence, "min_sequence_number": sequence, "added_snapshot_id": number}
        manifests.append(manifest | own | counts | order)
    path = root / f"metadata/snap-{number}.avro"
    write_avro(path, list_schema, list_metadata, manifests)
    moment = {"snapshot-id": number, "timestamp-ms": time.time_ns() // 1_000_000}
    own = {"parent-snapshot-id": parent["snapshot-id"], "sequence-number": sequence, "manifest-list": f"file://{path}"}

    def add_snapshot(metadata: Entry) -> None:
        summary = parent["summary"] | {"operation": "delete"}
        metadata["snapshots"].append(
            parent | moment | own | {"summary": summary, "schema-id": metadata["current-schema-id"]}
        )
        metadata["snapshot-log"].append(moment)
        metadata["refs"]["main"]["snapshot-id"] = metadata["current-snapshot-id"] = number
        metadata.update({"last-sequence-number": sequence, "last-updated-ms": moment["timestamp-ms"]})

    edit(root, add_snapshot)


def _delete_file(root: Path, beside: Entry, content: int, columns: dict[int, tuple[str, Any]]) -> Entry:
    arrays = [pa.array(values) for _, values in columns.values()]
    fields = [
        pa.field(name, array.type, metadata={"PARQUET:field_id": str(id)})
        for (id, (name, _)), array in zip(columns.items(), arrays, strict=True)
    ]
    path = root / f"data/{uuid.uuid4()}-deletes.parquet"
    parquet.write_table(pa.Table.from_arrays(arrays, schema=pa.schema(fields)), path)
    file = {"file_path": f"file://{path}", "file_format": "PARQUET", "file_size_in_bytes": path.stat().st_size}
    return file | {"content": content, "partition": beside["partition"], "record_count": len(arrays[0])}


def _picked(files: list[Entry], pick: Pick) -> list[tuple[Entry, list[int]]]:
    picked = [(file, pick(parquet.ParquetFile(local(file["file_path"])).read())) for file in files]
    return [(file, rows) for file, rows in picked if rows]


def delete_by_positions(root: Path, pick: Pick, names_its_file: bool = True) -> None:
    """Trino's files of deletes say in their bounds which data file they are for, and Spark's need not."""

    def deletes(file: Entry, rows: list[int]) -> Entry:
        columns = {FILE_PATH_ID: ("file_path", [file["file_path"]] * len(rows)), POSITION_ID: ("pos", rows)}
        bound = [{"key": FILE_PATH_ID, "value": file["file_path"].encode()}] if names_its_file else None
        return _delete_file(root, file, POSITIONS, columns) | {"lower_bounds": bound, "upper_bounds": bound}

    _commit_deletes(root, lambda files: [deletes(file, rows) for file, rows in _picked(files, pick)])


def delete_by_keys(root: Path, keys: dict[int, tuple[str, Any]], partition: Entry | None = None) -> None:
    """`keys` has the name and the values of each field id."""

    def deletes(files: list[Entry]) -> list[Entry]:
        beside = [file for file in files if file["partition"] == (partition or {})][:1]
        return [_delete_file(root, file, EQUALITIES, keys) | {"equality_ids": [*keys]} for file in beside]

    _commit_deletes(root, deletes)


def delete_by_vectors(root: Path, pick: Pick) -> None:
    """It makes the table one of version 3, which pyiceberg cannot write to."""

    def deletes(files: list[Entry]) -> list[Entry]:
        path, stored, entries = root / f"data/{uuid.uuid4()}.puffin", b"PFA1", []
        blobs = []
        for file, rows in _picked(files, pick):
            blob, name = vectors.framed(rows), file["file_path"]
            own = {"referenced_data_file": name, "content_offset": len(stored), "content_size_in_bytes": len(blob)}
            entries.append(own | {"content": POSITIONS, "partition": file["partition"], "record_count": len(rows)})
            kind = {"type": "deletion-vector-v1", "fields": [POSITION_ID], "snapshot-id": -1, "sequence-number": -1}
            properties = {"referenced-data-file": name, "cardinality": str(len(rows))}
            blobs.append(kind | {"offset": len(stored), "length": len(blob), "properties": properties})
            stored += blob
        footer = json.dumps({"blobs": blobs}).encode()
        size = path.write_bytes(stored + b"PFA1" + footer + struct.pack("<iI", len(footer), 0) + b"PFA1")
        return [
            own | {"file_path": f"file://{path}", "file_format": "PUFFIN", "file_size_in_bytes": size}
            for own in entries
        ]

    _commit_deletes(root, deletes)
    edit(root, lambda metadata: metadata.update({"format-version": 3, "next-row-id": 0}))
