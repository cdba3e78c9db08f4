"""The kinds of file that tools write, each recognised by its content.

The patterns match only what svkit and Kaldi write. They are stricter than the readers, because a
match allows the file to be replaced.
"""

import mmap
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PLOT_CREATOR = "svkit"
"""The creator in the metadata of every plot."""

_CHECKED_LINE_COUNT = 1000
# A score needs a point or an exponent, which tells it from a trial list's label 0 or 1.
_SCORE = r"-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)"
_NUMBER = r"(?i:[-+]?(?:\d[-+.e\d]*+|inf|nan))"
_KEY = r"[^\s\0]{1,4096}+"
_VECTOR = rf"(?:\0B[FD]V | *\[(?: +{_NUMBER})++ +\]\n)"
_MATRIX = rf"(?:\0B(?:[FD]M|CM[23]?) | *\[\n *{_NUMBER}\s)"


@dataclass(frozen=True)
class FileKind:
    """A kind of output file. `matches` takes the path of a non-empty regular file."""

    description: str
    matches: Callable[[Path], bool]

    @classmethod
    def from_prefix(cls, description: str, pattern: str) -> Self:
        """Return the kind whose content starts with a match of the regular expression `pattern`."""

        def matches(path: Path) -> bool:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                return bool(re.match(pattern.encode(), content))

        return cls(description, matches)

    @classmethod
    def from_line(cls, description: str, pattern: str) -> Self:
        """Return the kind whose first `_CHECKED_LINE_COUNT` lines all match `pattern`."""
        line = rf"(?:{pattern}\n)"
        return cls.from_prefix(description, rf"{line}{{{_CHECKED_LINE_COUNT}}}|{line}++\Z")


TRIAL_LIST = FileKind.from_line("a trial list", rf"{_KEY} {_KEY} (?:non)?target")
SCORES = FileKind.from_line("a score file", rf"{_KEY} {_KEY} {_SCORE}")
COUNTS = FileKind.from_line("a list of counts", rf"{_KEY} \d+")
SRE_SUBMISSION = FileKind.from_line("a submission", rf"(?:{_KEY} ){{6}}[tf] {_SCORE}")

ARCHIVE_INDEX = FileKind.from_line("an archive's scp index", rf"{_KEY} [^\n\0]+:\d+")
ARCHIVE = FileKind.from_prefix("a Kaldi archive", rf"{_KEY} (?:{_VECTOR}|{_MATRIX})")
VECTOR_ARCHIVE = FileKind.from_prefix("a Kaldi archive of vectors", rf"{_KEY} {_VECTOR}")
MATRIX_ARCHIVE = FileKind.from_prefix("a Kaldi archive of matrices", rf"{_KEY} {_MATRIX}")

ARRAY = FileKind.from_prefix("a Kaldi matrix or vector", f"{_VECTOR}|{_MATRIX}")
VECTOR = FileKind.from_prefix("a Kaldi vector", _VECTOR)
MATRIX = FileKind.from_prefix("a Kaldi matrix", _MATRIX)
GMM = FileKind.from_prefix("a Kaldi GMM", r"(?:\0B)?<(?:Diag|Full)GMM>")
EXTRACTOR = FileKind.from_prefix("an i-vector extractor", r"(?:\0B)?<IvectorExtractor>")
PLDA = FileKind.from_prefix("a PLDA model", r"(?:\0B)?<Plda>")

PNG_PLOT = FileKind.from_prefix("a plot of svkit's", rf"(?s)\x89PNG.*?Software\0{PLOT_CREATOR}")
PDF_PLOT = FileKind.from_prefix("a plot of svkit's", rf"(?s)%PDF.*?/Creator \({PLOT_CREATOR}\)")
