"""Check a Kaldi data directory, and list every fault found.

The files must be sorted, agree on their ids, and name audio and archives that exist. No audio is
decoded: `svkit check` does that.
"""

import argparse
import logging
from pathlib import Path

from svkit.data.validation import validate

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_dir", type=Path)
    parser.add_argument(
        "--require", default="", metavar="FILE,...", help="files that must be there, like feats.scp"
    )


def run(args: argparse.Namespace) -> None:
    data = validate(args.data_dir, [name for name in args.require.split(",") if name])
    log.info("%s is valid: %s.", args.data_dir, data.describe())
