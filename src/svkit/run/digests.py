"""Content hashes of configuration and files, used as cache keys."""

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from svkit.long_arrays import pieces


def digest(value: Any) -> str:
    """Return 20 hexadecimal digits for a tree of JSON values and arrays."""

    def by_content(array: Any) -> str:
        content = hashlib.sha1()
        for piece in pieces(np.ascontiguousarray(array).reshape(-1).view(np.uint8)):
            content.update(piece.data)
        return f"{array.dtype}{array.shape}{content.hexdigest()}"

    text = json.dumps(value, sort_keys=True, default=by_content)
    return hashlib.sha1(text.encode()).hexdigest()[:20]


def stamp(path: str | Path) -> tuple[int, ...] | None:
    """Return a file's size, times and inode, or None if there is no such file.

    They change whenever the file is written or exchanged, even if its times are put back, and not
    when its folder moves. Users' audio and archives are known by this, without being read.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 - A Path for each of many files costs more than this.
    except OSError, ValueError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def file_digest(path: Path) -> str | None:
    """Return the digest of a file's content, or None if there is no such file."""
    return _file_digest(path.absolute(), stamp(path)) if path.is_file() else None


@lru_cache(maxsize=4096)
def _file_digest(path: Path, _stamp: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()[:20]


def tree_digest(path: Path) -> list[str | None]:
    """Return the digest of a file, or of each file under a folder."""
    return [file_digest(file) for file in (path, *sorted(path.rglob("*")))]
