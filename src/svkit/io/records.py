"""Named arrays for each of many items, appended to plain files and read back one at a time.

A record is a four-byte length, a JSON list of `[name, dtype, shape]`, then each array's bytes, all
padded to multiples of 16. Speaker stores hold records too, so this layout must stay readable.
"""

import json
import math
import os
from pathlib import Path
from typing import IO

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.long_arrays import MAX_HELD_BYTES, mapped, pieces

_ALIGN = 16


def append_record(file: IO[bytes], arrays: Arrays) -> tuple[int, int]:
    """Write one record, and return its offset and size."""
    start = file.tell()
    values = [np.asarray(value, order="C") for value in arrays.values()]
    layout = [[name, v.dtype.str, v.shape] for name, v in zip(arrays, values, strict=True)]
    header = json.dumps(layout).encode()
    file.write(len(header).to_bytes(4, "little") + header + bytes(-(4 + len(header)) % _ALIGN))
    for value in values:
        file.writelines(piece.data for piece in pieces(value.reshape(-1).view(np.uint8)))
        file.write(bytes(-value.nbytes % _ALIGN))
    return start, file.tell() - start


def read_record(path: str, offset: int, size: int) -> Arrays:
    """Return the arrays of the record at `offset` in a file. A long one is mapped, not read."""
    with Path(path).open("rb", buffering=0) as file:
        if size > MAX_HELD_BYTES:
            return parse_record(mapped(file.fileno(), offset, (size,), np.dtype(np.uint8)))
        return parse_record(os.pread(file.fileno(), size, offset))


def parse_record(data: bytes | Array) -> Arrays:
    """Return the arrays of one record, as views of `data`."""
    position = 4 + int.from_bytes(bytes(data[:4]), "little")
    arrays = {}
    for name, dtype, shape in json.loads(bytes(data[4:position])):
        position += -position % _ALIGN
        arrays[name] = np.frombuffer(data, dtype, math.prod(shape), position).reshape(shape)
        position += arrays[name].nbytes
    return arrays
