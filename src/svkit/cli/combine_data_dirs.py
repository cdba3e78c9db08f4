"""Join Kaldi data directories into one.

An id may be in several of them only with the same line. Audio or features that not every directory
has are left out, with a warning.
"""

import argparse
from pathlib import Path

from svkit.cli._data import write_output
from svkit.data.tableset import combine
from svkit.errors import UsageError
from svkit.io.outputs import add_overwrite, refuse_same


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_dirs", metavar="data_dir", type=Path, nargs="+")
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--output-first", action="store_true", help="as in Kaldi's combine_data.sh")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    if args.output_first:
        args.out_dir, args.data_dirs = args.data_dirs[0], [*args.data_dirs[1:], args.out_dir]
    refuse_same([args.out_dir], args.data_dirs)
    # Kaldi's order, used out of habit, would overwrite an input.
    if (args.out_dir / "utt2spk").exists() and not (args.overwrite or args.output_first):
        raise UsageError(
            f"{args.out_dir} is already a data directory; the output comes last, "
            "and --overwrite replaces it"
        )
    write_output(args, combine(args.data_dirs))
