"""Stage 0 for NIST SRE 2010, with SRE 2004 as the background.

Lists and audio are found by name, anywhere under the folders given. Besides the usual files, this
writes OUT/index, every trial that a submission must hold.
"""

import argparse
import os
from pathlib import Path

from svkit.cli._preparing import add_preparation_options, prepare
from svkit.corpora.nist_lists import Tree
from svkit.corpora.published import PublishedCorpus
from svkit.corpora.sre04 import is_sre04, read_sre04
from svkit.corpora.sre10 import PROTOCOLS, present_protocol, read_sre10
from svkit.errors import SvkitError
from svkit.io.atomic import write_text
from svkit.io.trials import Trials, write_trials
from svkit.system.conf import Conf


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_preparation_options(parser)
    add = parser.add_argument
    add("--protocol", choices=PROTOCOLS, help="default: core, or extended if only its lists exist")
    add("--keys", type=Path, metavar="DIR", help="the keys, if they are not in the corpus")
    add("--model-list", type=Path, metavar="FILE", help="in place of core.trn")
    add("--index", type=Path, metavar="FILE", help="in place of core-core.ndx")
    add("--trial-key", type=Path, metavar="FILE", help="in place of core-core.trialkey.csv")
    add("--model-key", type=Path, metavar="FILE", help="in place of core.modelkey.csv")
    add("--train-lists", metavar="NAMES", default="1side", help="of SRE 2004, with commas between")
    add("--speaker-list", type=Path, metavar="FILE", help="lines `1234 f sre2004 tabc A`")


def run(args: argparse.Namespace) -> None:
    taken: list[Path] = []  # The training corpora that are SRE 2004, and are read by its lists.
    indices: dict[str, Trials] = {}

    def read(_: Conf) -> PublishedCorpus:
        tree, train = Tree(*filter(None, (args.corpus, args.keys))), []
        taken.extend(filter(is_sre04, args.train_corpus or ()))
        if taken or not args.train_corpus:
            older = Tree(*taken) if taken else tree
            train = read_sre04(older, args.train_lists.split(","), args.speaker_list)
            if not (train or os.environ.get("SVKIT_MODEL")):
                lists = f"female/ and male/{args.train_lists}.trn of SRE 2004"
                raise SvkitError(older.missing(lists, "--train-corpus"))
        protocol = args.protocol or present_protocol(tree, vars(args))
        published, index = read_sre10(tree, protocol, vars(args), train)
        indices[PROTOCOLS[protocol][0]] = index
        return published

    prepare(args, read, taken.__contains__)
    if not (args.trials or args.enrol):
        [(name, index)] = indices.items()
        write_trials(args.out / "index", index)
        write_text(args.out / "index_name", f"{name}\n")
