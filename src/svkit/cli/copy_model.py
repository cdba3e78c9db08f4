"""Check a Kaldi GMM, i-vector extractor, PLDA model or matrix, and copy it as binary or text.

Does the work of Kaldi's gmm-global-copy, fgmm-global-copy, fgmm-global-to-gmm,
ivector-extractor-copy and ivector-copy-plda. For example:

  svkit copy-model --text final.dubm -
  svkit copy-model --diagonal final.ubm final.dubm
"""

import argparse

from svkit.cli._tables import add_allow_commands
from svkit.io.file_kinds import ARRAY, EXTRACTOR, GMM, PLDA
from svkit.io.kaldi_models import read_model, write_model
from svkit.io.outputs import add_overwrite, check_outputs

_FILE_KINDS = {"dubm": GMM, "ubm": GMM, "ie": EXTRACTOR, "plda": PLDA, "matrix": ARRAY}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="the file to read, binary or text, or -")
    parser.add_argument("out", help="the file to write, or -")
    parser.add_argument("--text", action="store_true", help="write text instead of binary")
    parser.add_argument("--diagonal", action="store_true", help="keep only a GMM's variances")
    add_allow_commands(parser)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    kinds = ("dubm", "ubm") if args.diagonal else ()
    kind, arrays = read_model(args.model, *kinds, allow_commands=args.allow_commands)
    check_outputs([(args.out, _FILE_KINDS[kind])], [args.model], args.overwrite)
    if args.diagonal and kind == "ubm":
        kind, arrays = "dubm", (*arrays[:2], arrays[2].diagonal(0, 1, 2))
    write_model(args.out, kind, *arrays, binary=not args.text, allow_commands=args.allow_commands)
