"""NIST SRE 2004's enrolment lists, as background data."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from svkit.audio.reader import AudioSource
from svkit.corpora.nist_lists import Side, Tree, rows
from svkit.data.datadir import Gender, Utterance, is_data_dir
from svkit.data.tables import channel_index
from svkit.data.walk import find_audio
from svkit.errors import SvkitError, UsageError
from svkit.io.fields import as_key

log = logging.getLogger(__name__)

# `3convs` is not among them: it has both parties summed.
LISTS = ("1side", "3sides", "8sides", "16sides", "10sec", "30sec")
_FOLDERS: dict[str, Gender] = {"female": "f", "male": "m"}


def is_sre04(path: Path) -> bool:
    """Return whether a training corpus has SRE 2004's discs or lists, and not speakers' folders."""
    if not path.is_dir() or is_data_dir(path):
        return False
    files = find_audio(path, {".trn", ".sph"}).files
    return any(re.search(r"sp04-|male/\w+\.trn$", "/".join(parts).lower()) for parts in files)


def read_sre04(tree: Tree, lists: Sequence[str], speaker_list: Path | None) -> list[Utterance]:
    """Return the files of `{female,male}/<list>.trn`; none if the tree has no such list.

    Models that share a file are one person. Others may be too, which only a `speaker_list` shows.
    """
    if unknown := [name for name in lists if name not in LISTS]:
        raise UsageError(f"--train-lists takes some of {','.join(LISTS)}, not {unknown[0]}")
    files: dict[str, tuple[str, Gender, str]] = {}
    same: dict[str, str] = {}

    def person(model: str) -> str:
        return person(same[model]) if model in same else model

    for path in (path for name in lists for path in tree.lists(f"{name}.trn")):
        if not (gender := _FOLDERS.get(path.parent.name.lower())):
            continue
        count = len(files)
        for number, (model, *names) in rows(path):
            if not names:
                raise SvkitError(f"{path}, line {number}: expected `1234 tabc.sph,tdef.sph`")
            for name in names:
                owner = files.setdefault(Side.parse(name).name, (model, gender, name))[0]
                if person(owner) != person(model):
                    same[person(model)] = person(owner)
        log.info("%s: %s more recordings", path, f"{len(files) - count:,}")
    labels = _read_labels(speaker_list) if speaker_list else {}
    if files and speaker_list and not labels.keys() & files.keys():
        raise SvkitError(
            f"{speaker_list} names none of the files; expected `1234 f sre2004 tabc A`"
        )
    utterances = []
    for stem, (model, gender, name) in files.items():
        label, channel = labels.get(stem, (f"model{person(model)}", None))
        speaker, side = as_key(f"sre04_{label}"), Side.parse(name)
        source = AudioSource(
            tree.audio(side.listed), channel if side.channel is None else side.channel
        )
        utterances.append(
            Utterance(as_key(f"{speaker}-{stem}"), speaker, source, as_key(stem), gender)
        )
    return sorted(utterances, key=lambda item: item.key)


def _read_labels(path: Path) -> dict[str, tuple[str, int | None]]:
    """Read lines `speaker gender corpus stem channel`."""
    return {
        cells[3].lower(): (cells[0], channel_index(cells[4]) if cells[4] in tuple("ABab") else None)
        for _, cells in rows(path)
        if len(cells) >= 5 and "04" in cells[2]
    }
