"""Working out how a text list is laid out: its separator, its columns, and what precedes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from svkit.io.fields import Form, Known, are_plain, as_key, is_title, split

# How many lines may stand above the first row, as title and header.
MAX_PREAMBLE = 10
_SEPARATORS = ("\t", " ", ",", ";")
_NO_ROW = re.compile(r'[\s,;"\x1a]*\Z|\s*#(\s|\Z)')


def holds_row(line: str) -> bool:
    """Return False for a blank line, a spreadsheet's empty row and a `# comment`."""
    return _NO_ROW.match(line) is None


@dataclass(frozen=True)
class Layout:
    """How to turn the lines of one file into rows of `form`."""

    form: Form
    separator: str
    picks: tuple[int, ...] = ()  # Where a header puts each field, if there is such a header.
    width: int = 0  # The number of columns in that header.
    known: Known | None = None

    def cells(self, line: str, separator: str | None = None) -> list[str]:
        """Return the cells of `line`, in the order of the form; they may not fit it."""
        limit = len(self.form.fields) - 1 if self.form.rest else -1
        cells = split(line, separator or self.separator, limit)
        if self.picks and self.picks != tuple(range(self.width)):
            whole = max(self.picks) < len(cells) <= self.width
            return [cells[pick] for pick in self.picks] if whole else []
        if self.known and len(cells) > len(self.form.fields) and not self.form.repeated:
            spaced = (separator or self.separator) == " "
            return (spaced and self.form.regroup(cells, self.known)) or cells
        return cells

    def row(self, line: str) -> list[str] | None:
        """Return the row on `line`, which may use another separator than most lines, or None."""
        cells = self.cells(line)
        if self.form.fault(cells) is None:
            return cells
        rows = (self.cells(line, separator) for separator in _SEPARATORS)
        return next((row for row in rows if self.form.fault(row) is None), None)

    def merit(self, lines: Sequence[str], rank: int = 0) -> tuple[int, ...]:
        """Return a sort key for how well `lines` fit this layout; a lower `rank` breaks ties."""
        cut = [self.cells(line) for line in lines]
        rows = [row for row in cut if self.form.fault(row) is None]
        names = [row[index] for row in rows for index in self.form.names(row)]
        familiar = sum(self.known(as_key(name)) for name in names) if self.known else 0
        # `a, b, target` also splits at its spaces, but leaves the commas behind.
        leftovers = sum(cell != cell.strip(",;") for row in rows for cell in row[:-1])
        # Where nothing fits, the nearest miss gives the clearest message.
        misses = sum(abs(len(row) - len(self.form.fields)) for row in cut) if not rows else 0
        return len(rows), familiar, -misses, -rank, -leftovers

    def plain_rows(self, lines: Sequence[str]) -> list[list[str]] | None:
        """Return the rows of `lines` if all are plain, which is quick; otherwise None."""
        fields = self.form.fields
        if self.separator == " ":
            rows = list(map(str.split, lines))
        else:
            rows = [line.rstrip("\n").split(self.separator) for line in lines]
        if set(map(len, rows)) != {self.width or len(fields)}:
            return None
        columns = list(zip(*rows, strict=True))
        if not all(all(column) and are_plain(column) for column in columns):
            return None
        if self.picks:
            columns = [columns[pick] for pick in self.picks]
            rows = list(map(list, zip(*columns, strict=True)))
        for field, column in zip(fields, columns, strict=True):
            if field.number:
                if not _are_numbers(column):
                    return None
            elif (field.accepts or field.reserved) and not all(map(field.fits, set(column))):
                return None
        return rows


def _are_numbers(cells: Sequence[str]) -> bool:
    try:
        list(map(float, cells))
    except ValueError:
        return False
    return "_" not in "".join(cells)


def choose_layout(
    lines: Sequence[str], forms: Sequence[Form], known: Known | None = None
) -> Layout:
    """Return the layout that most of `lines` fit. Ties go to a header's, then to earlier forms."""
    text = "".join(lines)
    separators = [mark for mark in _SEPARATORS if mark == " " or mark in text]
    if forms[0].rest:
        separators.sort(key=lambda mark: mark != " ")  # A path may hold a tab.
    titled = [
        replace(layout, known=known)
        for line in lines[:MAX_PREAMBLE]
        for mark in separators
        for layout in _from_header(line, mark, forms)
    ]
    plain = [Layout(form, mark, known=known) for form in forms for mark in separators]
    if len(plain) == 1 and not titled:
        return plain[0]
    best = max(plain, key=lambda layout: layout.merit(lines, forms.index(layout.form)))
    if titled:
        by_header = max(titled, key=lambda layout: layout.merit(lines))
        # The header itself fits no layout that checks its columns, but may fit one that does not.
        if by_header.merit(lines)[0] >= max(best.merit(lines)[0] - 1, 1):
            return by_header
    return best


def _from_header(line: str, separator: str, forms: Sequence[Form]) -> Iterator[Layout]:
    """Yield a layout for each form whose fields all have a column of their own in `line`."""
    cells = split(line.lstrip("# "), separator)
    titles = [cell.lower() if is_title(cell) else "" for cell in cells]
    for form in forms:
        picks = []
        for field in form.fields:
            hits = ([n for n, t in enumerate(titles) if word in t] for word in field.titles)
            picks += next((hit for hit in hits if len(hit) == 1), [])
        spaced_rest = form.rest and separator == " "
        open_ended = form.repeated or spaced_rest or (form.closed and len(cells) > len(picks))
        if len(set(picks)) == len(form.fields) and not open_ended:
            yield Layout(form, separator, tuple(picks), len(cells))


class Preamble(NamedTuple):
    """The lines above the first row."""

    length: int
    header: str | None
    titles: list[str]


def find_preamble(lines: Sequence[str], layout: Layout) -> Preamble:
    """Return which of the first `lines` are a title or a header.

    A line that may be a mistyped row is neither, so that it is reported and never dropped.
    """
    rows = [layout.row(line) if holds_row(line) else None for line in lines]
    header = None
    titles: list[str] = []
    for index, line in enumerate(lines):
        if not holds_row(line):
            continue
        later = [row for row in rows[index + 1 :] if row]
        names = {row[n] for row in later for n in layout.form.names(row) if not is_title(row[n])}
        cells = split(line, layout.separator)
        repeats = any(row[0] == cells[0] and not all(map(is_title, row)) for row in later)
        titled = sum(map(is_title, cells))
        if names.intersection(cells) or len(titles) == MAX_PREAMBLE:
            break
        # A header's words may happen to make a row; it is one if it is alone or they come again.
        if (titled == len(cells) and (not rows[index] or (later and not repeats))) or (
            titled * 3 >= len(cells) and not rows[index] and later and not repeats
        ):
            header = line
            continue
        like_next = any(row and len(row) == len(cells) for row in rows[index + 1 : index + 2])
        doubtful = rows[index] or header or like_next or not later
        if doubtful and not _header_follows(lines[index + 1 :], layout):
            break
        titles.append(line)
    else:
        index = len(lines)
    return Preamble(index, header, titles)


def _header_follows(lines: Sequence[str], layout: Layout) -> bool:
    """Return whether a header comes within three lines, and nothing like it further down."""
    rows = [split(line, layout.separator) for line in lines if holds_row(line)]
    headers = [n for n, row in enumerate(rows) if len(row) > 1 and all(map(is_title, row))]
    return len(headers) == 1 and headers[0] < min(3, len(rows) - 1)
