"""The options of `run.sh` that it passes on to a recipe's preparation script."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svkit.errors import SvkitError, UsageError


@dataclass(frozen=True)
class CorpusOption:
    """One option. A DIR, a FILE and a CORPUS, which is either, must exist; a PATH need not."""

    flag: str
    kind: str
    help: str
    repeats: bool = False
    """Whether it may be given several times. Its value is then a list."""

    @classmethod
    def parse(cls, text: str) -> CorpusOption:
        """Return the option declared as `--flag KIND help`, or `--flag KIND... help` to repeat."""
        words = text.split(None, 2)
        if len(words) < 3 or not words[0].startswith("--"):
            raise UsageError(f"a recipe's option is declared as '--flag KIND help', not {text!r}")
        return cls(words[0], words[1].removesuffix("..."), words[2], words[1].endswith("..."))

    @property
    def name(self) -> str:
        return self.flag[2:].replace("-", "_")

    @property
    def is_path(self) -> bool:
        return self.kind in ("CORPUS", "DIR", "FILE", "PATH")

    def words(self, value: Any) -> list[str]:
        """Return the command-line words that pass `value` on."""
        return [word for each in as_list(value) for word in (self.flag, str(each))]

    def check(self, value: Any) -> None:
        """Refuse a path that is missing, or is a file where a folder is needed, or the reverse."""
        for path in as_list(value) if self.is_path and self.kind != "PATH" else ():
            if not path.exists():
                raise SvkitError(f"{self.flag} {path} does not exist; check the path")
            if self.kind != "CORPUS" and path.is_dir() != (self.kind == "DIR"):
                found, wanted = ("folder", "file") if path.is_dir() else ("file", "folder")
                raise SvkitError(f"{self.flag} {path} is a {found}; give a {wanted}")


def as_list(value: Any) -> list[Any]:
    """Return the values of an option, whether it was given once, several times or not at all."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


# How to read a corpus. The tools that take one have these too.
LABEL_OPTIONS = tuple(
    map(
        CorpusOption.parse,
        (
            "--speaker-pattern REGEX its group finds the speaker in a file's name, as in '^(.+)_'",
            "--column ROLE=TITLE... the title of a table's file, speaker, session, gender, start, "
            "end, channel or utterance column",
        ),
    )
)
CORPUS_OPTIONS = (
    *map(
        CorpusOption.parse,
        (
            "--corpus CORPUS a folder <speaker>/[<session>/]<audio>, a CSV or TSV table of "
            "recordings, or a Kaldi data directory",
            "--train-corpus CORPUS... background speakers; without it, the corpus is split by "
            "speaker",
            "--trials FILE... `enrol test target|nontarget` or `1|0 enrol test`; else generated",
            "--enrol FILE `model utterance...` lines",
            "--dev-corpus CORPUS other speakers, for fusion, calibration and thresholds",
            "--dev-trials FILE the trials among them",
        ),
    ),
    *LABEL_OPTIONS,
)


def add_corpus_options(parser: argparse.ArgumentParser, options: Sequence[CorpusOption]) -> None:
    """Declare `options`. One that is not given is None."""
    for each in options:
        parser.add_argument(
            each.flag,
            action="append" if each.repeats else "store",
            metavar=each.kind,
            type=path_argument if each.is_path else str,
            help=each.help + "; may be repeated" * each.repeats,
        )


def path_argument(text: str) -> Path:
    """Parse a path. An empty one, as from an unset variable, does not mean `.`."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    path = Path(text)
    return (path.expanduser() if text.startswith("~/") and not path.exists() else path).resolve()
