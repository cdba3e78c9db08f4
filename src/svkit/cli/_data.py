"""What the tools for corpora and data directories share."""

import argparse
import logging
from pathlib import Path

from svkit.corpora.options import LABEL_OPTIONS, add_corpus_options
from svkit.data.corpus import Labels
from svkit.data.tableset import TableSet

log = logging.getLogger(__name__)


def add_corpus(parser: argparse.ArgumentParser) -> None:
    """Declare `corpus`, and the options that `labels_from` reads."""
    parser.add_argument(
        "corpus", type=Path, help="a folder of recordings, a table of them, or a data directory"
    )
    add_corpus_options(parser, LABEL_OPTIONS)


def labels_from(args: argparse.Namespace) -> Labels:
    """Return where the options say that a corpus has its speakers."""
    return Labels(args.speaker_pattern, args.column or ())


def write_output(args: argparse.Namespace, data: TableSet) -> None:
    """Write `data` to `out_dir`, and say so."""
    data.write(args.out_dir, args.overwrite)
    log.info("Wrote %s to %s.", data.describe(), args.out_dir)
