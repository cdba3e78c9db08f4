"""Copy a Kaldi table of matrices or vectors, as binary, text or compressed.

Does the work of Kaldi's copy-feats, copy-matrix and copy-vector. For example:

  svkit copy-feats scp:data/train/feats.scp ark,t:-
  svkit copy-feats --compress ark:in.ark ark,scp:out.ark,out.scp
  svkit copy-feats --text transform.mat -

Two plain names copy a single matrix or vector, which is in no table.
"""

import argparse
import logging

from svkit.cli._tables import WRITE_HELP, add_table_input, check_table_outputs, nonempty_table
from svkit.errors import UsageError
from svkit.io.archive import list_output_files, open_table
from svkit.io.file_kinds import ARCHIVE, ARRAY
from svkit.io.kaldi_models import read_model, write_model
from svkit.io.outputs import add_overwrite
from svkit.io.specifiers import is_specifier

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_input(parser)
    parser.add_argument("wspecifier", help=WRITE_HELP)
    parser.add_argument(
        "--compress", action="store_true", help="store binary matrices in a byte a value (lossy)"
    )
    parser.add_argument("--text", action="store_true", help="write a single matrix as text")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    is_single = not (is_specifier(args.rspecifier) or is_specifier(args.wspecifier))
    if args.compress if is_single else args.text:
        raise UsageError("--text is for a single matrix, and --compress and ark,t: are for tables")
    if is_single:
        check_table_outputs(args, [(args.wspecifier, ARRAY)], inputs=[args.rspecifier])
        allowed = args.allow_commands
        _, (array,) = read_model(args.rspecifier, "matrix", allow_commands=allowed)
        write_model(args.wspecifier, "matrix", array, binary=not args.text, allow_commands=allowed)
        return
    check_table_outputs(args, list_output_files(args.wspecifier, ARCHIVE), [args.rspecifier])
    records = nonempty_table(args)
    count = 0
    with open_table(
        args.wspecifier, compress=args.compress, allow_commands=args.allow_commands
    ) as table:
        for key, array in records:
            table.write(key, array)
            count += 1
    log.info("Copied %s records.", f"{count:,}")
