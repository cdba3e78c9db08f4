"""Trees of JSON values and arrays in one file: an uncompressed `.npz`, without pickle.

The member `tree.json` holds the tree, in which `{"__array__": N}` stands for the member `N.npy`.
Zip's checksums show damage.
"""

import json
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.io.atomic import replacing

_TREE = "tree.json"
_ARRAY = "__array__"


def dump_bundle(file: IO[bytes], tree: Any) -> None:
    """Write `tree` (dicts, lists, scalars and arrays); equal trees give equal bytes."""
    arrays: list[Array] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value)
        return {_ARRAY: len(arrays) - 1}

    with zipfile.ZipFile(file, "w") as bundle:
        bundle.writestr(zipfile.ZipInfo(_TREE), json.dumps(tree, default=set_aside))
        for index, array in enumerate(arrays):
            with bundle.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)


def write_bundle(path: Path, tree: Any) -> None:
    """Replace `path` with `tree`."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        dump_bundle(file, tree)


def read_bundle(source: Path | IO[bytes]) -> Any:
    """Return the whole tree."""
    return Bundle(source).load()


class Bundle:
    """An open bundle, whose arrays are read only when their branch is asked for."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        self._name = str(source) if isinstance(source, Path) else "a stored record"
        with self._naming_damage():
            self._zip = zipfile.ZipFile(source)
            if any(member.compress_type for member in self._zip.infolist()):
                raise ValueError("it is compressed")
            self.tree: Any = json.loads(self._zip.read(_TREE))

    def load(self, branch: Any = ...) -> Any:
        """Return a `branch` of `tree` (by default all of it) with its arrays, read-only."""
        with self._naming_damage():
            return _map_arrays(self.tree if branch is ... else branch, self._read_array)

    def checksums(self) -> list[int]:
        """Return each member's CRC-32, which identify the content without reading it."""
        return [member.CRC for member in self._zip.infolist()]

    def checksum(self, array: dict[str, int]) -> int:
        """Return the CRC-32 of one array of `tree`."""
        with self._naming_damage():
            return self._zip.getinfo(f"{array[_ARRAY]}.npy").CRC

    def _read_array(self, index: int) -> Array:
        name = f"{index}.npy"
        with self._zip.open(name) as member:
            npy.read_magic(member)
            shape, _, dtype = npy.read_array_header_1_0(member)
            start = member.tell()
        # Viewing the bytes that exist never allocates what a header merely claims.
        return np.frombuffer(self._zip.read(name), dtype, math.prod(shape), start).reshape(shape)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError, PermissionError, IsADirectoryError, MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy have a dozen ways to say this.
            raise SvkitError(
                f"{self._name} is damaged, or was not written by svkit ({error}); "
                "restore it from a copy or make it again"
            ) from error


def _map_arrays(node: Any, read: Callable[[int], Array]) -> Any:
    if isinstance(node, list):
        return [_map_arrays(item, read) for item in node]
    if not isinstance(node, dict):
        return node
    if _ARRAY in node:
        return read(node[_ARRAY])
    return {key: _map_arrays(item, read) for key, item in node.items()}
