"""The grammar of one line of a text list: names, separators, and what each column may hold."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

Known = Callable[[str], bool]

# What would split a name, start a comment or look like quoting or a separator when read back.
_UNSAFE = re.compile(r'[\s\x00-\x1f\x7f\ufeff\udc80-\udcff]|^"|^#\Z|[,;]\Z')
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_CELL = {
    mark: re.compile(rf'(?:^|{mark})(?: *"((?:[^"]|"")*)" *(?={mark}|$)|([^{mark}]*))')
    for mark in "\t,;"
}
_TITLE_WORDS = (
    "audio|begin|bio|channel|class|client|cond|condition|end|enrol|enroll|enrollment|enrolment|file|"
    "gender|id|is|key|label|llr|model|name|path|person|probe|rec|reco|recording|ref|reference|"
    "same|score|seg|segment|session|sex|side|speaker|spk|start|target|test|time|trial|truth|type|"
    "subject|template|utt|utterance|wav"
)
_TITLE = re.compile(rf"(?:# *)?(?:(?:{_TITLE_WORDS})s?[ _-]?){{1,4}}", re.IGNORECASE)


def are_plain(cells: Iterable[str]) -> bool:
    """Return True only if `cells` need no unquoting or escaping. Quick for many at once."""
    text = "".join(cells)
    return text.isprintable() and not any(mark in text for mark in ' "#,;')


def as_key(name: str) -> str:
    """Return `name` as one word: `Mary Ann` is `Mary%20Ann`. A key is its own key."""
    return _UNSAFE.sub(_percent, name)


def _percent(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))


def comparable(key: str) -> str:
    """Return one spelling of the accents in `key`, which macOS and editors compose differently."""
    return unicodedata.normalize("NFC", key)


def is_undecoded(text: str) -> bool:
    """Return whether `text` holds bytes that were not UTF-8."""
    return re.search("[\udc80-\udcff]", text) is not None


def is_title(cell: str) -> bool:
    """Return whether `cell` reads like the title of a column, as `speaker_id` does."""
    return _TITLE.fullmatch(cell) is not None


def split(line: str, separator: str, limit: int = -1) -> list[str]:
    """Return the cells of `line`, without quotes, padding, or empty cells at either end.

    The separator " " is any run of white space. It splits at most `limit` times, and so leaves
    a path or a command as it was typed.
    """
    if separator == " ":
        if '"' not in line:
            return line.strip().split(None, limit)
        words = list(_WORD.finditer(line))
        if 0 <= limit < len(words) - 1:
            return [*map(_unquoted, words[:limit]), line[words[limit].start() :].rstrip()]
        return [_unquoted(word) for word in words]
    if '"' in line:
        cells = [_unquoted(cell).strip() for cell in _CELL[separator].finditer(line)]
    else:
        cells = [cell.strip() for cell in line.split(separator)]
    filled = [index for index, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1] if filled else []


def _unquoted(match: re.Match[str]) -> str:
    return match[2] if match[1] is None else match[1].replace('""', '"')


@dataclass(frozen=True)
class Field:
    """One column. Without `accepts` it holds names, which are read as keys."""

    name: str
    titles: tuple[str, ...] = ()  # Parts of a header's cell that point to it, surest first.
    accepts: Callable[[str], object] | None = None
    expected: str = "a name"
    number: bool = False
    reserved: tuple[str, ...] = ()  # Words, in lower case, that are not taken for a name.

    def fits(self, cell: str) -> bool:
        """Return whether this column may hold `cell`."""
        return bool(self.accepts(cell)) if self.accepts else cell.lower() not in self.reserved


@dataclass(frozen=True)
class Form:
    """One order of columns. The last may take the `rest` of the line, or be `repeated`."""

    fields: tuple[Field, ...]
    rest: bool = False
    repeated: bool = False
    closed: bool = False  # Whether further columns are refused even if a header names them.

    def __str__(self) -> str:
        return f"`{' '.join(field.name for field in self.fields)}{'...' * self.repeated}`"

    def fault(self, cells: Sequence[str]) -> str | None:
        """Return why `cells` are not a row of this form, or None if they are."""
        if len(cells) != len(self.fields) and not (self.repeated and len(cells) > len(self.fields)):
            return f"has {len(cells)} column{'s' * (len(cells) != 1)}"
        for field, cell in zip(self.fields, cells, strict=False):
            if not cell:
                return f"has no {field.name}"
            if not field.fits(cell):
                return f"has {cell[:80]!r} in place of {field.expected}"
        return None

    def names(self, cells: Sequence[str]) -> list[int]:
        """Return where the names are in a row."""
        return [n for n in range(len(cells)) if n >= len(self.fields) or not self.fields[n].accepts]

    def regroup(self, words: Sequence[str], known: Known) -> list[str]:
        """Join `words` into cells whose names are all `known`; [] unless exactly one way does."""

        def ways(start: int, fields: Sequence[Field]) -> Iterator[list[str]]:
            if not fields:
                if start == len(words):
                    yield []
                return
            stops = range(start + 1, len(words) + 1)
            for stop in stops[:1] if fields[0].accepts else stops:
                cell = " ".join(words[start:stop])
                if fields[0].accepts or known(as_key(cell)):
                    yield from ([cell, *tail] for tail in ways(stop, fields[1:]))

        found = list(ways(0, self.fields)) if len(words) <= 40 else []
        return found[0] if len(found) == 1 else []


def respelled(number: str) -> str:
    """Return a number with Python's decimal point and minus sign."""
    return number.replace(",", ".").replace("\u2212", "-")


def as_number(cell: str) -> float | None:
    """Return the number in `cell`, or None if it holds none."""
    try:
        return None if "_" in cell else float(respelled(cell))
    except ValueError:
        return None


def number_field(name: str, *titles: str) -> Field:
    """Return a column of numbers."""
    return Field(name, titles, lambda cell: as_number(cell) is not None, "a number", number=True)
