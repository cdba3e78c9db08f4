"""Copy part of a Kaldi data directory.

Without an option, N utterances are drawn at random. For example:

  svkit subset-data-dir data/train 1000 data/train_1k
  svkit subset-data-dir --spk-list women.txt data/train data/train_f
"""

import argparse
import logging
from pathlib import Path

from svkit.arrays import item_seed
from svkit.cli._data import write_output
from svkit.cli._options import positive
from svkit.data.tables import invert
from svkit.data.tableset import TableSet
from svkit.errors import SvkitError, UsageError, some_of
from svkit.io.fields import Field, Form
from svkit.io.lists import TextList
from svkit.io.outputs import add_overwrite, refuse_same

log = logging.getLogger(__name__)

_RULES = {
    "first": "the first N utterances",
    "last": "the last N utterances",
    "shortest": "the N shortest, by utt2num_frames, utt2dur or segments",
    "per-spk": "up to N utterances of each speaker",
    "speakers": "whole speakers, until there are N utterances",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("count", metavar="N", type=positive, nargs="?", help="not with a list")
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="for random choices (default: 0)")
    add_overwrite(parser)
    rule = parser.add_mutually_exclusive_group()
    for name, text in _RULES.items():
        rule.add_argument(f"--{name}", dest="rule", action="store_const", const=name, help=text)
    for name, what in (("spk", "speakers"), ("utt", "utterances")):
        text = f"the {what} in the first column of FILE"
        rule.add_argument(f"--{name}-list", type=Path, metavar="FILE", help=text)


def run(args: argparse.Namespace) -> None:
    listed = args.spk_list or args.utt_list
    if (listed is None) == (args.count is None):
        raise UsageError("give either a number of utterances, or --spk-list or --utt-list")
    refuse_same([args.out_dir], [args.data_dir])
    data = TableSet.read(args.data_dir)
    if listed:
        owners = data.speakers if args.spk_list else {key: key for key in data.speakers}
        names = _read_names(listed, set(owners.values()), args.data_dir)
        chosen = [key for key, owner in owners.items() if owner in names]
    else:
        chosen = _choose(data, args.rule, args.count, args.seed)
    write_output(args, data.only(chosen))


def _read_names(path: Path, present: set[str], data_dir: Path) -> set[str]:
    forms = [Form((Field("name"),), repeated=True)]
    rows = [cells for _, cells in TextList(path, forms, present.__contains__).rows()]
    names = {whole if (whole := "%20".join(row)) in present else row[0] for row in rows}
    unknown = sorted(names - present)
    if len(unknown) == len(names):
        examples = some_of(sorted(present)[:2])
        raise SvkitError(f"nothing in {path} is in {data_dir}, whose names are like {examples}")
    if unknown:
        log.warning("%s names %d that %s lacks: %s", path, len(unknown), data_dir, some_of(unknown))
    return names


def _choose(data: TableSet, rule: str | None, count: int, seed: int) -> list[str]:
    def shuffled(names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: item_seed(seed, "subset", name))

    keys = sorted(data.speakers)
    groups = {speaker: own.split() for speaker, own in invert(data.speakers).items()}
    if rule == "per-spk" and keys:
        return [key for own in groups.values() for key in shuffled(own)[:count]]
    if count > len(keys):
        raise SvkitError(f"there are only {len(keys):,} utterances, not {count:,}; ask for fewer")
    if rule == "speakers":
        chosen: list[str] = []
        for speaker in shuffled(list(groups)):
            chosen += groups[speaker] if len(chosen) < count else []
        return chosen
    if rule == "shortest":
        if (lengths := data.lengths()) is None:
            raise SvkitError("--shortest needs a complete utt2num_frames, utt2dur or segments")
        return sorted(keys, key=lengths.__getitem__)[:count]
    return keys[-count:] if rule == "last" else (keys if rule else shuffled(keys))[:count]
