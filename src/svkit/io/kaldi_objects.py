"""Kaldi's vectors and matrices as bytes: binary, compressed and text.

Nothing is allocated on a header's word alone, and no other kind of record is interpreted.
"""

import math
import os
import stat
import struct
from io import BufferedReader, BytesIO
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.long_arrays import MAX_HELD_BYTES, mapped, pieces
from svkit.memory import polars_fits

BINARY = b"\0B"

_PLAIN = {b"FM ": ("<f4", 2), b"FV ": ("<f4", 1), b"DM ": ("<f8", 2), b"DV ": ("<f8", 1)}
_SIZES = {1: struct.Struct("<bi"), 2: struct.Struct("<bibi")}
_PACKED = {b"FP ": "<f4", b"DP ": "<f8"}
_NUMBERS = {int: {4: "<i4"}, float: {4: "<f4", 8: "<f8"}}
_TRUSTED_BYTES = MAX_HELD_BYTES
_LONGEST_TOKEN = 4096
_BLANKS = b" \t\v\f\x1c\x1d\x1e\x1f"  # What NumPy takes for white space within a line.
_BULK_BYTES = 1 << 16  # Polars parses four times as fast as NumPy, but is slow to import and call.


class FormatError(SvkitError):
    """Bytes are not what Kaldi writes. The message is the cause; callers add where and remedy."""


def read_token(file: BufferedReader) -> bytes:
    """Return the next word, and consume the blank that ends it; b"" at the end of the file."""
    token = b""
    while ahead := file.peek(1)[:256]:
        if not token and ahead[:1].isspace():
            file.read(len(ahead) - len(ahead.lstrip()))
            continue
        word = b"" if ahead[:1].isspace() else ahead.split(None, 1)[0]
        token += file.read(len(word))
        if len(token) > _LONGEST_TOKEN or b"\0" in token:
            raise FormatError(f"found {token[:12]!r} where a name should be")
        if len(word) < len(ahead):
            file.read(1)
            break
    return token


def read_binary_mark(file: BufferedReader) -> bool:
    """Consume the mark that binary objects and models start with; return whether it is there."""
    if file.peek(1)[:1] != BINARY[:1]:
        return False
    if file.read(2) != BINARY:
        raise FormatError("there is no Kaldi object at this offset")
    return True


def read_array(file: BufferedReader, binary: bool, text_type: DTypeLike = np.float32) -> Array:
    """Return the vector or matrix that comes next in `file`."""
    if not binary:
        return _read_text(file, text_type)
    kind = _read_bytes(file, 3).tobytes()
    if kind in _PLAIN:
        dtype, ndim = _PLAIN[kind]
        fields = _SIZES[ndim].unpack(_read_bytes(file, _SIZES[ndim].size).data)
        if set(fields[::2]) != {4}:
            raise FormatError("the header's sizes are not 32-bit integers")
        shape = _checked(fields[1::2])
        return _read_values(file, shape, np.dtype(dtype))
    if kind == b"CM " or (kind in (b"CM2", b"CM3") and file.read(1) == b" "):
        from svkit.io import kaldi_compression as compression

        header = _read_bytes(file, compression.HEADER.size).tobytes()
        shape = _checked(compression.HEADER.unpack(header)[2:])
        body = _read_bytes(file, compression.body_size(kind.strip(), *shape), shape)
        return compression.decompress(kind.strip(), header, body)
    raise _unsupported(kind)


def write_array(file: IO[bytes], array: Array, binary: bool) -> None:
    """Write a vector or a matrix: float64 as it is, and any other type as float32."""
    if array.ndim not in _SIZES:
        raise ValueError(f"Kaldi stores vectors and matrices, not the shape {array.shape}")
    array = np.ascontiguousarray(array, "<f8" if array.dtype == np.float64 else "<f4")
    if not binary:
        file.write(_as_text(array))
        return
    kind = next(kind for kind, form in _PLAIN.items() if form == (array.dtype.str, array.ndim))
    # Kaldi refuses a matrix that has columns and no rows.
    fields = [field for size in array.shape for field in (4, size if array.size else 0)]
    file.write(kind + _SIZES[array.ndim].pack(*fields))
    file.writelines(piece.reshape(-1).data for piece in pieces(array))


def read_symmetric(file: BufferedReader, binary: bool) -> Array:
    """Return the symmetric matrix that comes next, of which Kaldi stores the lower triangle."""
    if binary:
        if (kind := _read_bytes(file, 3).tobytes()) not in _PACKED:
            raise FormatError(f"found {kind!r} where a symmetric matrix should start")
        (size,) = _checked((int(read_number(file, binary, int)),))
        values = _read_values(file, (size * (size + 1) // 2,), np.dtype(_PACKED[kind]))
    else:
        values = _parse_rows([b" ".join(_read_brackets(file).split())], np.float64).ravel()
        size = math.isqrt(2 * len(values))
        if size * (size + 1) // 2 != len(values):
            raise FormatError(f"{len(values):,} values are not the triangle of a symmetric matrix")
    matrix, lower = np.empty((size, size), values.dtype), np.tri(size, dtype=bool)
    matrix[lower] = matrix.T[lower] = values
    return matrix


def write_symmetric(file: IO[bytes], matrix: Array, binary: bool) -> None:
    """Write the lower triangle of a symmetric matrix, as float32."""
    matrix = matrix.astype("<f4")
    if binary:
        file.write(b"FP " + _SIZES[1].pack(4, len(matrix)))
        file.write(matrix[np.tri(len(matrix), dtype=bool)].data)
    else:
        rows = (" ".join(map(str, row[: n + 1])) for n, row in enumerate(matrix))
        file.write(("[\n" + "\n".join(rows) + " ]\n").encode())


def read_number(file: BufferedReader, binary: bool, kind: type[int] | type[float]) -> float:
    """Return the single number that comes next."""
    try:
        if not binary:
            return kind(read_token(file))
        size = int(_read_bytes(file, 1)[0])
        return kind(_read_bytes(file, size).view(_NUMBERS[kind][size])[0])
    except KeyError, ValueError:
        raise FormatError("a number is missing") from None


def write_number(file: IO[bytes], number: float, binary: bool) -> None:
    """Write an int as 32 bits, or a float as 64."""
    if not binary:
        file.write(f"{number} ".encode())
    elif isinstance(number, int):
        file.write(struct.pack("<bi", 4, number))
    else:
        file.write(struct.pack("<bd", 8, number))


def _checked(shape: tuple[int, ...]) -> tuple[int, ...]:
    if min(shape) < 0 or min(shape) == 0 < max(shape):
        raise FormatError(f"the header claims the impossible size {_describe(shape)}")
    return shape


def _describe(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{size:,}" for size in shape)


def _read_values(file: BufferedReader, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Return an array of this shape. Hours of features in a file are mapped, not loaded."""
    count = math.prod(shape) * dtype.itemsize
    if _TRUSTED_BYTES < count <= _bytes_left(file) < math.inf:
        return mapped(file.fileno(), file.seek(count, os.SEEK_CUR) - count, shape, dtype)
    return _read_bytes(file, count, shape).view(dtype).reshape(shape)


def _read_bytes(file: BufferedReader, count: int, shape: tuple[int, ...] = ()) -> Array:
    if count <= _TRUSTED_BYTES:
        data = np.empty(count, np.uint8)
        found = file.readinto(data.data)
    elif (left := _bytes_left(file)) < count:
        found = int(left)
    else:
        grown = bytearray()
        while part := file.read(min(_TRUSTED_BYTES, count - len(grown))):
            grown += part
        data, found = np.frombuffer(grown, np.uint8), len(grown)
    if found == count:
        return data
    if not shape:
        raise FormatError("the file is cut short in a header")
    raise FormatError(
        f"the header claims {_describe(shape)} values in {count:,} bytes, "
        f"but the file is cut short after {found:,}"
    )


def _bytes_left(file: BufferedReader) -> float:
    status = os.fstat(file.fileno())
    return status.st_size - file.tell() if stat.S_ISREG(status.st_mode) else math.inf


def _unsupported(start: bytes) -> FormatError:
    if start.startswith(b"PKL"):
        return FormatError("it is a PKL record (a Python pickle), which could run code")
    if not start:
        return FormatError("the file is cut short before the values")
    return FormatError(f"found {start[:12]!r} where a float vector or matrix should start")


def _read_brackets(file: BufferedReader) -> bytes:
    """Return the text between the next [ and its ]."""
    while (first := file.read(1)).isspace():
        pass
    if first != b"[":
        raise _unsupported(first + file.read(11))
    parts: list[bytes] = []
    while not parts or not parts[-1].endswith(b"]"):
        ahead = file.peek(1)
        parts.append(file.read(ahead.find(b"]") + 1 or len(ahead)))
        if not ahead or b"[" in parts[-1] or b"\0" in parts[-1]:
            raise FormatError("the values are cut short before the closing ]")
    return b"".join(parts)[:-1]


def _read_text(file: BufferedReader, dtype: DTypeLike) -> Array:
    text = _read_brackets(file)
    lines = text.replace(b";", b"\n").splitlines()
    values = _parse_rows(lines, dtype)
    # A matrix starts on the line after its bracket, or ends a row with a semicolon. That is all
    # that tells one row from a vector.
    is_vector = len(values) == 1 and lines[0].strip(_BLANKS) and b";" not in text
    return values[0] if is_vector else values


def _parse_rows(lines: list[bytes], dtype: DTypeLike) -> Array:
    rows = [line for line in lines if line.strip(_BLANKS)]
    if not rows:
        return np.empty(0, dtype)
    size = sum(map(len, rows))
    is_bulk = dtype is np.float32 and size > _BULK_BYTES and polars_fits(size)
    values = _parse_regular(rows) if is_bulk else None
    if values is None:
        try:
            values = np.loadtxt(rows, dtype, comments=None, ndmin=2, encoding="ascii")
        except ValueError as error:
            raise FormatError(str(error).partition(";")[0].rstrip(".")) from None
    return values


def _parse_regular(rows: list[bytes]) -> Array | None:
    """Parse rows spaced as Kaldi spaces them; None leaves any others, and messages, to NumPy."""
    import polars as pl

    rows = [row.strip() for row in rows]
    widths = {row.count(b" ") + 1 for row in rows}
    try:
        column = pl.read_csv(
            b" ".join(rows),
            has_header=False,
            schema={"value": pl.Float32},
            eol_char=" ",
            separator="]",  # Which cannot occur, so that each value is a line of one cell.
            quote_char=None,
        ).to_series()
    except pl.exceptions.PolarsError:
        return None
    if widths != {len(column) / len(rows)} or column.null_count():
        return None
    return column.to_numpy(writable=True).reshape(len(rows), -1)


def _as_text(array: Array) -> bytes:
    if not array.size:
        return b" [ ]\n"
    import polars as pl

    # Polars prints the shortest digits that read back exactly, several times faster than NumPy.
    text = BytesIO()
    pl.DataFrame(array.ravel()).write_csv(text, include_header=False, line_terminator=" ")
    characters = np.frombuffer(text.getbuffer(), np.uint8)
    width = array.shape[-1]
    characters[np.flatnonzero(characters == ord(" "))[width - 1 : -1 : width]] = ord("\n")
    return b"".join((b" [ " if array.ndim == 1 else b" [\n", characters.data, b"]\n"))
