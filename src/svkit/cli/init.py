"""Write a working recipe tree that uses this installation of svkit.

The tree has run.sh, path.sh, conf/, steps/, utils/, local/ and egs/, for you to edit. A file that
is already there is never overwritten.
"""

import logging
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from svkit.errors import some_of
from svkit.tree import write_tree

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="where to write the tree")


def run(args: Namespace) -> None:
    if kept := write_tree(args.directory):
        logger.warning("kept what was there, though it differs from svkit's: %s", some_of(kept))
    logger.info("Run the demo with %s", shlex.quote(str(args.directory.absolute() / "run.sh")))
