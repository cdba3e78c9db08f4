"""Stage 0 for VoxCeleb1: the O list, with every other speaker for training, or O, E and H.

E and H take every speaker, and so are scored only if the run is trained elsewhere.
"""

import argparse

from svkit.cli._preparing import add_preparation_options, must_train, prepare
from svkit.corpora.published import PublishedCorpus
from svkit.corpora.voxceleb import LISTS, read_voxceleb
from svkit.system.conf import Conf


def _lists(text: str) -> list[str]:
    names = list(dict.fromkeys(text.upper().split(",")))
    if not LISTS.keys() >= set(names):
        raise argparse.ArgumentTypeError(f"give some of O,E,H with commas between, not {text!r}")
    return names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_preparation_options(parser)
    parser.add_argument("--lists", type=_lists, help="some of O,E,H (default: all that can be run)")


def run(args: argparse.Namespace) -> None:
    def read(conf: Conf) -> PublishedCorpus:
        lists = [] if args.trials or args.enrol else args.lists
        return read_voxceleb(args.corpus, lists, must_train(conf) and not args.train_corpus)

    prepare(args, read)
