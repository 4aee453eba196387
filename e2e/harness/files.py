"""Tables over files that a test writes."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow
from pyarrow import parquet


def table(folder: Path, files: Mapping[str, str | bytes | pyarrow.Table], options: str = "", columns: str = "") -> str:
    """Writes the files, and returns SQL that makes them the table `x`."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pyarrow.Table):
            parquet.write_table(content, folder / name)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    kind = next((kind for kind in ["json", "parquet"] if kind in next(iter(files)).lower()), "csv")
    options = options and f"OPTIONS ({options})"
    return f"CREATE EXTERNAL TABLE x {columns} STORED AS {kind} LOCATION '{folder.as_uri()}' {options};"
