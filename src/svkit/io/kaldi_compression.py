"""Kaldi's compressed matrices: CM (a byte a value, by column quartiles), CM2 and CM3 (linear).

This is the only module that imports kaldiio. It hands it bytes that were already checked, through
`read_matrix_or_vector`: kaldiio's other readers unpickle records and run commands.
"""

import io
import struct

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError

HEADER = struct.Struct("<ffii")
"""The smallest value, the range, rows and columns."""

_CODES = (0, 64, 192, 255)  # The bytes that stand for a column's four percentiles.
_BETWEEN_KNOTS = np.array([np.interp(range(256), _CODES, row) for row in np.eye(4)], np.float32).T
_LEVELS = 65535


def body_size(kind: bytes, rows: int, columns: int) -> int:
    """Return how many bytes follow the header."""
    return columns * {b"CM": 8 + rows, b"CM2": 2 * rows, b"CM3": rows}[kind]


def decompress(kind: bytes, header: bytes, body: Array) -> Array:
    """Return the float32 matrix whose bytes after the header are `body`."""
    low, span, rows, columns = HEADER.unpack(header)
    if kind == b"CM2":
        with np.errstate(all="ignore"):
            matrix = body.view("<u2").reshape(rows, columns) * np.float32(span / _LEVELS)
            return np.add(matrix, np.float32(low), out=matrix)
    if kind != b"CM" or not rows:
        return _decode(kind + b" " + header + body.tobytes())
    # Several times faster than decoding each value: tabulate each column's 256 and look them up.
    knots_only = body[: 8 * columns].tobytes() + bytes(_CODES) * columns
    knots = _decode(b"CM " + HEADER.pack(low, span, len(_CODES), columns) + knots_only)
    with np.errstate(all="ignore"):
        tables = _BETWEEN_KNOTS @ knots
    codes = body[8 * columns :].reshape(columns, rows).T.astype(np.intp, order="C")
    codes *= columns
    codes += np.arange(columns)
    return tables.ravel().take(codes, mode="clip")


def compress(matrix: Array, two_bytes: bool = False) -> bytes:
    """Return a finite, non-empty matrix as CM, or as CM2 with `two_bytes` or up to 8 rows."""
    rows, columns = matrix.shape
    low, high = np.float32(matrix.min()), np.float32(matrix.max())
    span = high - low if high > low else 1 + abs(low)
    header = HEADER.pack(low, span, rows, columns)
    if two_bytes or rows <= 8:
        return b"CM2 " + header + np.rint((matrix - low) / span * _LEVELS).astype("<u2").tobytes()
    # One allocation for all the work: fresh pages for each step cost more than the arithmetic.
    levels, share, codes = np.empty((3, columns, rows), np.float32)
    np.subtract(matrix.T, low, out=levels, casting="same_kind")
    levels /= span
    levels *= _LEVELS

    share[:] = levels
    share.sort()
    knots = np.rint(share[:, [0, rows // 4, 3 * (rows // 4), -1]])
    # The four must differ, even in a constant column.
    steps = np.arange(4, dtype=np.float32)
    knots = np.minimum(np.maximum.accumulate(knots - steps, axis=1), _LEVELS - 3) + steps
    codes.fill(0.5)
    for piece, width in enumerate(np.diff(_CODES).tolist()):
        start, end = knots[:, piece, None], knots[:, piece + 1, None]
        np.subtract(levels, start, out=share)
        share *= width / (end - start)
        codes += share.clip(0, width, out=share)
    return b"CM " + header + knots.astype("<u2").tobytes() + codes.astype(np.uint8).tobytes()


def _decode(record: bytes) -> Array:
    if not __debug__:
        raise SvkitError(
            "kaldiio misreads compressed matrices under `python -O`; unset PYTHONOPTIMIZE"
        )
    from kaldiio.matio import read_matrix_or_vector

    with np.errstate(all="ignore"):
        matrix = read_matrix_or_vector(io.BytesIO(b"\0B" + record))
    return np.ascontiguousarray(matrix, np.float32)
