"""The lists of NIST's speaker recognition evaluations, and finding the files that they name."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from svkit.audio.reader import AUDIO_SUFFIXES
from svkit.data.tables import channel_index
from svkit.data.walk import find_audio
from svkit.errors import SvkitError, some_of

_LIST_SUFFIXES = {".trn", ".ndx", ".csv"}
_SEPARATORS = str.maketrans(',;"', "   ")
_SIDE = re.compile(r"(.*?)(?::([AB]))?", re.IGNORECASE)


class Tree:
    """The audio and lists under some folders, by lower-case name and wherever they lie."""

    def __init__(self, *roots: Path) -> None:
        self.roots = roots
        self._audio: dict[str, list[str]] = defaultdict(list)
        self._lists: dict[str, list[Path]] = defaultdict(list)
        for root in roots:
            found = find_audio(root, AUDIO_SUFFIXES | _LIST_SUFFIXES)
            for parts in found.files:
                stem, _, suffix = parts[-1].lower().rpartition(".")
                if f".{suffix}" in _LIST_SUFFIXES:
                    self._lists[parts[-1].lower()].append(Path(found.path(parts)))
                else:
                    self._audio[stem].append(found.path(parts))

    def lists(self, name: str) -> list[Path]:
        """Return every list called `name`."""
        return self._lists.get(name.lower(), [])

    def find(self, name: str) -> Path | None:
        """Return the list called `name`; several copies must be equal."""
        paths = self.lists(name)
        if not all(filecmp.cmp(paths[0], path, shallow=False) for path in paths[1:]):
            raise SvkitError(f"{some_of(map(str, paths))} differ; give the right one by its option")
        return paths[0] if paths else None

    def missing(self, name: str, option: str) -> str:
        """Return a sentence on a list that is not there."""
        where = " or ".join(map(str, self.roots))
        present = some_of(sorted(self._lists), 30) or "none"
        return f"there is no {name} under {where} (lists found: {present}); give it with {option}"

    def audio(self, listed: str) -> str:
        """Return the path of a file as a list names it, or where it should be if it is absent."""
        relative = listed.lower().replace("\\", "/").removesuffix(".sph")
        paths = self._audio.get(relative.rpartition("/")[2], [])
        exact = (path for path in paths if path.lower().rpartition(".")[0].endswith(relative))
        return next(exact, paths[0] if paths else str(self.roots[0].resolve() / "data" / listed))


def rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and cells of each line that has any.

    No cell holds a separator, and the extended lists have millions of lines with any number of
    columns, so this does without the general reader's search for a layout.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if (cells := line.translate(_SEPARATORS).split()) and cells[0][0] != "#":
                yield number, cells


@dataclass(frozen=True)
class Side:
    """One channel of one file. `name` is `<stem>_<A|B>`, or the stem if no side is given."""

    name: str
    listed: str
    channel: int | None

    @classmethod
    def parse(cls, text: str) -> Side:
        """Return the side that a list writes as `phonecall/tel/tabcd.sph:B`."""
        match = _SIDE.fullmatch(text)
        assert match
        stem = match[1].replace("\\", "/").rpartition("/")[2].partition(".")[0].lower()
        if not match[2]:
            return cls(stem, match[1], None)
        return cls(f"{stem}_{match[2].upper()}", match[1], channel_index(match[2]))


def gendered_rows(path: Path) -> Iterator[list[str]]:
    """Yield the cells of lines `model m|f file:side...`, after any heading."""
    has_begun = False
    for number, cells in rows(path):
        if len(cells) > 2 and cells[1] in ("m", "f", "M", "F"):
            has_begun = True
            yield cells
        elif has_begun or number > 5 or ".sph" in "".join(cells).lower():
            raise SvkitError(
                f"{path}, line {number}: {' '.join(cells)[:200]!r} is not of the form "
                "`31234 f phonecall/tel/tabcd.sph:B`"
            )
    if not has_begun:
        raise SvkitError(f"{path} is empty; expected lines `31234 f phonecall/tel/tabcd.sph:B`")
