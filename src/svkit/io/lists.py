"""The one reader of text lists, as people, scripts and spreadsheets save them.

Columns are separated by white space, tabs, commas or semicolons and may be quoted. A byte-order
mark, any line ending, blank lines, `# comments`, a title and a header are passed over.
"""

import io
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.io.atomic import replacing
from svkit.io.fields import Form, Known, are_plain, as_key, is_undecoded, respelled, split
from svkit.io.layout import choose_layout, find_preamble, holds_row
from svkit.memory import polars_fits

log = logging.getLogger(__name__)

# Below these sizes, plain Python is done before polars has been imported.
BULK_BYTES = 8 << 20
BULK_ROWS = 500_000
_BLOCK_BYTES = 1 << 16
_SAMPLE_LINES = 60


@dataclass(frozen=True)
class Column:
    """A column's distinct `values` by first use, and in `data` each row's index into them.

    A column of numbers has no `values`, and the float64 numbers themselves as `data`.
    """

    values: list[str]
    data: Array


class TextList:
    """A file that holds rows in one of `forms`; `form` is the one that it was found to use.

    `known` tells which names exist, so that unquoted names with spaces can be put together again.
    """

    def __init__(self, path: Path, forms: Sequence[Form], known: Known | None = None) -> None:
        self.path, self._forms = path, forms
        if not path.exists() or path.is_dir():
            cause = "is a directory" if path.is_dir() else "does not exist"
            raise SvkitError(f"{path} {cause}; expected a text file with lines like {forms[0]}")
        # A pipe can be read only once.
        self._piped = None if path.is_file() else path.read_bytes()
        with self._open() as lines:
            head = _head(lines)
        if "\0" in "".join(head):
            raise not_utf8(str(path))
        self.layout = choose_layout([line for line in head if holds_row(line)], forms, known)
        self.form = self.layout.form
        self._skip, self._header, titles = find_preamble(head, self.layout)
        for title in titles:
            log.warning("%s: took %r for a title, and skipped it", path, title.strip()[:80])

    def _open(self) -> TextIO:
        raw = self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
        return io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape")

    def _blocks(self) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
        """Yield line numbers and rows, a block at a time. Names are keys, and numbers fit float."""
        marks: dict[str, str] = {}
        with self._open() as file:
            first = 1 + sum(1 for _ in islice(file, self._skip))
            while lines := file.readlines(_BLOCK_BYTES):
                numbers: Sequence[int] = range(first, first := first + len(lines))
                rows = None if self._header in lines else self.layout.plain_rows(lines)
                plain = rows is not None
                if rows is None:
                    # Files joined with `cat` repeat their byte-order marks and headers.
                    bare = dict(
                        zip(numbers, (line.lstrip("\ufeff") for line in lines), strict=True)
                    )
                    numbers = [n for n, s in bare.items() if holds_row(s) and s != self._header]
                    rows = [self._row(number, bare[number]) for number in numbers]
                if not plain or "." not in marks:
                    self._settle_numbers(numbers, rows, marks)
                yield numbers, rows

    def _row(self, number: int, line: str) -> list[str]:
        cells = self.layout.row(line) or self._refuse(number, line)
        for index in self.form.names(cells):
            name, known = cells[index], self.layout.known
            cells[index] = as_key(name)
            # A file's name on disk may itself be in such an encoding.
            if is_undecoded(name) and not (known and known(cells[index])):
                raise not_utf8(f"{self.path}, line {number}")
        return cells

    def _settle_numbers(
        self, numbers: Sequence[int], rows: list[list[str]], marks: dict[str, str]
    ) -> None:
        """Respell numbers for `float`. `marks` holds the first use of `.` and of `,` so far."""
        for index in (n for n, field in enumerate(self.form.fields) if field.number):
            for number, row in zip(numbers, rows, strict=True):
                cell = row[index]
                if (mark := "," if "," in cell else ".") not in marks and mark in cell:
                    marks[mark] = f"{cell} on line {number}"
                row[index] = respelled(cell)
        if len(marks) == 2:
            raise SvkitError(
                f"{self.path} has {' and '.join(marks.values())}, so a comma may mark decimals or "
                "thousands; write every number with a decimal point only"
            )

    def _refuse(self, number: int, line: str) -> list[str]:
        if is_undecoded(line):
            raise not_utf8(f"{self.path}, line {number}")
        cells = self.layout.cells(line) or split(line, self.layout.separator)
        fault = self.form.fault(cells) or "does not match the header"
        forms = " or ".join(map(str, self._forms[:3])) if number <= self._skip + 1 else self.form
        remedy = f"expected {forms}"
        if len(cells) > len(self.form.fields):
            remedy += "; if names hold spaces, quote them or separate the columns with tabs"
        elif number <= self._skip + 1 and not self._header:
            remedy += "; if it is a heading, start it with `# `"
        raise SvkitError(f"{self.path}, line {number}: {line.strip()[:200]!r} {fault}; {remedy}")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its cells, in the order of `form`."""
        for numbers, rows in self._blocks():
            yield from zip(numbers, rows, strict=True)

    def where(self, row: int) -> str:
        """Return the file and line of the row with index `row`, for a message."""
        return f"{self.path}, line {next(islice(self.rows(), row, None))[0]}"

    def columns(self) -> dict[str, Column]:
        """Return every column by its field's name; memory is 4 or 8 bytes a cell."""
        size = self.path.stat().st_size if self._piped is None else len(self._piped)
        in_bulk = size > BULK_BYTES and polars_fits(size)
        columns = (self._bulk_columns() if in_bulk else None) or self._line_columns()
        return {field.name: column for field, column in zip(self.form.fields, columns, strict=True)}

    def _line_columns(self) -> list[Column]:
        fields = self.form.fields
        codes: list[dict[str, int]] = [defaultdict(count().__next__) for _ in fields]
        parts = [[np.empty(0, float if field.number else np.int32)] for field in fields]
        for _, rows in self._blocks():
            for index, field in enumerate(fields):
                convert = float if field.number else codes[index].__getitem__
                cells = map(convert, map(itemgetter(index), rows))
                parts[index].append(np.fromiter(cells, parts[index][0].dtype, len(rows)))
        return [Column(list(c), np.concatenate(p)) for c, p in zip(codes, parts, strict=True)]

    def _bulk_columns(self) -> list[Column] | None:
        """Read a regular file through polars, or return None so that it is read line by line."""
        from svkit.io.bulk import read_regular

        with self._open() as lines:
            first = next(islice(lines, self._skip, None), "")
            if "\r" in (lines.newlines or ()) and lines.newlines != "\r\n":
                return None
        source = self.path if self._piped is None else self._piped
        raw = read_regular(source, self.layout, self._skip, first)
        if raw is None:
            return None
        columns = []
        for field, (values, data) in zip(self.form.fields, raw, strict=True):
            cells = values if are_plain(values) else list(map(self._lone_cell, values))
            repeated_header = not set(self.layout.cells(self._header or "")).isdisjoint(cells)
            if repeated_header or not all(cells) or not all(map(field.fits, cells)):
                return None
            column = Column(cells, data)
            columns.append(column if field.accepts or cells is values else _as_keys(column))
        return columns

    def _lone_cell(self, value: str) -> str:
        """Return the cell that the line reader would make of `value`, or "" if in any doubt."""
        cells = split(value, self.layout.separator)
        odd = len(cells) != 1 or value.count('"') % 2 or value.lstrip()[:1] in "#\ufeff"
        return "" if odd or "\r" in value else cells[0]


def not_utf8(where: str) -> SvkitError:
    """Return the error for a list in another encoding."""
    return SvkitError(
        f"{where} is not UTF-8 text, but perhaps Windows-1252, UTF-16 or a workbook; save it as "
        'UTF-8, which spreadsheets call "CSV UTF-8"'
    )


def _head(lines: Iterable[str]) -> list[str]:
    """Return the first lines, up to the last of those that show the layout."""
    head, rows = [], 0
    for line in lines:
        head.append(line.lstrip("\ufeff"))
        rows += holds_row(head[-1])
        if rows == _SAMPLE_LINES:
            break
    return head


def _as_keys(column: Column) -> Column:
    """Return a column of names as keys; two spellings of one key become one value."""
    codes: dict[str, int] = {}
    recode = [codes.setdefault(as_key(value), len(codes)) for value in column.values]
    merged = len(codes) < len(recode)
    return Column(list(codes), np.array(recode, np.int32)[column.data] if merged else column.data)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Replace `path` with `lines`; bytes of a path that are not UTF-8 are kept."""
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)


def write_columns(path: Path, columns: Sequence[Column]) -> None:
    """Replace `path` with a line per row. Numbers are written so that they read back exactly."""
    if len(columns[0].data) > BULK_ROWS and polars_fits(0):
        from svkit.io.bulk import write_regular

        with replacing(path) as temporary:
            write_regular(temporary, [(column.values, column.data) for column in columns])
        return
    cells = [
        map(column.values.__getitem__ if column.values else repr, column.data.tolist())
        for column in columns
    ]
    write_lines(path, map(" ".join, zip(*cells, strict=True)))
