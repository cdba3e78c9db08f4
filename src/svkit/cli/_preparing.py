"""What the tools that prepare a corpus share."""

import argparse
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from svkit.cli._data import labels_from
from svkit.cli._options import add_conf_options, conf_from
from svkit.corpora.folder import prepare_folder
from svkit.corpora.options import CORPUS_OPTIONS, add_corpus_options
from svkit.corpora.published import PublishedCorpus
from svkit.errors import SvkitError, UsageError
from svkit.run.messages import name_excluded
from svkit.run.work_dir import end_with_run
from svkit.system.conf import Conf

log = logging.getLogger(__name__)

_WRITTEN = re.compile(r"(\w+_)?(enrol|test|trials)|train|trial2cond|protocol\.json|index(_name)?")


def add_preparation_options(parser: argparse.ArgumentParser) -> None:
    """Declare what `prepare` reads."""
    add_conf_options(parser)
    add_corpus_options(parser, CORPUS_OPTIONS)
    parser.add_argument("out", type=Path, metavar="OUT", help="a new or empty directory")


def must_train(conf: Conf) -> bool:
    """Return whether the run cannot do without training data, as a pretrained network can."""
    needs = (each.family.needs_training_data(each.options) for each in conf.subsystems)
    return not os.environ.get("SVKIT_MODEL") and any(needs)


def prepare(
    args: argparse.Namespace,
    read: Callable[[Conf], Path | PublishedCorpus],
    is_read: Callable[[Path], bool] = lambda _: False,
) -> None:
    """Write the data sets of the corpus that `read` gives, and show the notes on them.

    `is_read` tells which of the training corpora `read` has taken care of.
    """
    end_with_run()
    if not args.corpus:
        raise UsageError("give the recordings with --corpus DIR")
    for path in sorted(args.out.glob("*")):
        if _WRITTEN.fullmatch(path.name):
            raise SvkitError(f"{path} exists; remove it, or give another directory")
    conf = conf_from(args)
    notes = prepare_folder(
        args.out,
        corpus=read(conf),
        train_corpus=[path for path in args.train_corpus or () if not is_read(path)],
        trials=args.trials,
        enrol=args.enrol,
        dev_corpus=args.dev_corpus,
        dev_trials=args.dev_trials,
        labels=labels_from(args),
        # A pretrained network needs no background, but is calibrated on one where that can be had.
        need_train=must_train(conf) or not (args.trials or os.environ.get("SVKIT_MODEL")),
        options=conf.run.protocol,
        seed=conf.run.seed,
    )
    name_excluded({each["path"]: each["reason"] for each in notes.excluded})
    for warning in notes.warnings:
        log.warning("%s", warning)
