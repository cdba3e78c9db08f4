"""Write a trial list of pairs of utterances, for a folder, a table or a Kaldi data directory.

Target trials cross sessions and non-target trials keep to one gender, where those are known; it
says when they cannot. A list that would be longer than the limits is a seeded sample.
"""

import argparse
import logging
from itertools import chain
from pathlib import Path

from svkit.cli._data import add_corpus, labels_from
from svkit.cli._options import positive
from svkit.data.corpus import read_corpus
from svkit.data.generate import generate_protocol
from svkit.data.options import ProtocolOptions
from svkit.data.tableset import table_names
from svkit.io.file_kinds import TRIAL_LIST
from svkit.io.outputs import add_overwrite, check_outputs
from svkit.io.trials import write_trials

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus(parser)
    parser.add_argument("trials", type=Path, help="the list to write")
    defaults = ProtocolOptions()
    for name, default in (
        ("--max-targets", defaults.max_target_trials),
        ("--max-nontargets", defaults.max_nontarget_trials),
    ):
        parser.add_argument(
            name, type=positive, default=default, metavar="N", help="default: %(default)s"
        )
    parser.add_argument("--any-session", action="store_true", help="also pair within a session")
    parser.add_argument("--any-gender", action="store_true", help="also pair men with women")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    options = ProtocolOptions(
        max_target_trials=args.max_targets,
        max_nontarget_trials=args.max_nontargets,
        cross_session=not args.any_session,
        same_gender=not args.any_gender,
    )
    utterances = read_corpus(args.corpus, labels_from(args))
    tables = [args.corpus / name for name in table_names(args.corpus)]
    audio = (item.source.path for item in utterances if item.source)
    check_outputs([(args.trials, TRIAL_LIST)], chain([args.corpus, *tables], audio), args.overwrite)
    protocol, warnings = generate_protocol(utterances, options, args.seed)
    for text in warnings:
        log.warning("%s", text)
    write_trials(args.trials, protocol.trials)
    log.info("Wrote %s trials to %s.", f"{len(protocol.trials):,}", args.trials)
