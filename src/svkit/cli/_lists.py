"""The text lists that go with a table in the small tools: spk2utt and trials."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from svkit.errors import SvkitError, some_of
from svkit.io.fields import Field, Form, as_key
from svkit.io.lists import TextList
from svkit.io.outputs import add_overwrite

SPEAKER = Field("speaker", ("speaker", "spk", "model"))
_SPK2UTT = Form((SPEAKER, Field("utterance", ("utt",))), repeated=True)


def list_path(text: str) -> Path:
    """Parse the name of a text list, which Kaldi's tools take as `ark:FILE`."""
    name = text.removeprefix("ark,t:").removeprefix("ark:")
    return Path("/dev/stdin" if name in ("", "-") else name)


def add_spk2utt(parser: argparse.ArgumentParser) -> None:
    """Declare the list of speakers."""
    parser.add_argument("spk2utt", type=list_path, help="lines `speaker utterance...`")


def add_trials_and_scores(parser: argparse.ArgumentParser) -> None:
    """Declare the last two arguments of a scoring tool."""
    parser.add_argument("trials", type=list_path, help="Kaldi's or VoxCeleb's form, or two columns")
    parser.add_argument("scores", type=Path, help="where to write `enrol test score` lines, or -")
    add_overwrite(parser)


def read_by_speaker(path: Path, form: Form = _SPK2UTT) -> dict[str, list[str]]:
    """Return the rest of each line of a list like spk2utt, by its speaker."""
    rows: dict[str, list[str]] = {}
    for line, (speaker, *rest) in TextList(path, [form]).rows():
        if speaker in rows or len(set(rest)) < len(rest):
            raise SvkitError(f"{path}, line {line}: a name is repeated; list each one once")
        rows[speaker] = rest
    if not rows:
        raise SvkitError(f"{path} names no speaker; expected lines like {form}")
    return rows


def require_keys(keys: Iterable[str], found: Collection[str], source: Path, name: object) -> None:
    """Refuse `keys`, which the file `source` names, unless all are `found` in the table `name`."""
    if missing := [key for key in keys if key not in found]:
        raise SvkitError(
            f"{source} names {some_of(missing)}, which {name} lacks; add what is missing, "
            "or check the order of the arguments"
        )


def look_up[T](table: dict[str, T], keys: Collection[str], source: Path, name: object) -> list[T]:
    """Return the values of `keys`, which the file `source` names, in the `table` called `name`."""
    require_keys(keys, table, source, name)
    return [table[key] for key in keys]


def listed[T](
    records: Iterable[tuple[str, T]], keys: Collection[str], source: Path, name: object
) -> Iterator[tuple[str, T]]:
    """Yield the records of `keys`, in the table's order; at its end, refuse any that it lacked."""
    wanted, found = set(keys), set()
    for key, value in records:
        if (key := as_key(key)) in wanted:
            found.add(key)
            yield key, value
    require_keys(keys, found, source, name)


class Speakers:
    """A spk2utt list, in which an utterance may belong to several speakers."""

    def __init__(self, path: Path) -> None:
        self.path, self.utterances = path, read_by_speaker(path)
        self.of: dict[str, list[str]] = defaultdict(list)
        for speaker, keys in self.utterances.items():
            for key in keys:
                self.of[key].append(speaker)

    def totals[T](
        self, records: Iterable[tuple[str, T]], add: Callable[[list[T]], T]
    ) -> Iterator[tuple[str, T, int]]:
        """Yield each speaker, with their values' sum and count, once the last value has come."""
        pending: dict[str, tuple[list[T], int]] = {}
        for key, value in records:
            for speaker in self.of[key]:
                before, count = pending.pop(speaker, ([], 0))
                total = add([*before, value])
                if count + 1 == len(self.utterances[speaker]):
                    yield speaker, total, count + 1
                else:
                    pending[speaker] = [total], count + 1
