"""Sort a Kaldi data directory, rebuild spk2utt, and drop incomplete utterances.

Each dropped utterance is named, and the old files are kept in .backup (then .backup.2 and so on).
If no utterance would be left, or an id has two different lines, nothing is changed.
"""

import argparse
from pathlib import Path

from svkit.data.validation import fix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_dir", type=Path)


def run(args: argparse.Namespace) -> None:
    fix(args.data_dir)
