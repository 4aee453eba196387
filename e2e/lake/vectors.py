"""Deletion vectors, which both formats store alike."""

import struct
import zlib
from collections.abc import Iterable

from pyroaring import BitMap64

MAGIC = struct.pack("<I", 1681511377)


def bitmap(rows: Iterable[int]) -> bytes:
    return MAGIC + BitMap64(rows).serialize()


def framed(rows: Iterable[int]) -> bytes:
    body = bitmap(rows)
    return struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))
