"""Write a conf's VAD decisions: for each utterance a vector of 1 (speech) and 0.

With --energy-column it reads features in place of audio, as Kaldi's compute-vad does:

  svkit compute-vad --config techila data/train ark:vad.ark
  svkit compute-vad --set vad.method=kaldi --energy-column 0 scp:feats.scp ark:vad.ark
"""

import argparse

import numpy as np

from svkit.arrays import Array
from svkit.audio.reader import AudioSource
from svkit.cli import _front_end as shared
from svkit.errors import SvkitError, UnusableError
from svkit.io.archive import read_table
from svkit.io.file_kinds import VECTOR_ARCHIVE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_audio_input(parser)
    shared.add_table_output(parser, VECTOR_ARCHIVE)
    shared.add_front_end_options(parser)
    parser.add_argument(
        "--energy-column",
        type=int,
        metavar="N",
        help="the input is a table of features, with raw log energy in column N (from 0)",
    )


def run(args: argparse.Namespace) -> None:
    front_end, read_rate = shared.chosen_front_end(args)
    front_end, column = front_end.vad_only(), args.energy_column

    def from_audio(_: str, source: AudioSource) -> tuple[Array, shared.Notes]:
        _static, vad_inputs, notes = shared.analyse(
            source, front_end, read_rate, allow_commands=args.allow_commands
        )
        speech, note = front_end.detect(vad_inputs)
        return speech, (*notes, note)

    def from_features(_: str, features: Array) -> tuple[Array, shared.Notes]:
        if features.ndim != 2 or not 0 <= column < features.shape[1]:
            raise UnusableError(f"its features have shape {features.shape}, so no column {column}")
        if not np.isfinite(features[:, column]).all():
            raise UnusableError("its log energy is not finite")
        speech, note = front_end.detect({"energy": features[:, column]})
        return speech, (note,)

    if column is None:
        shared.write_each(args, shared.audio_sources(args).items(), from_audio)
    elif front_end.vad_input_names == ("energy",):
        shared.check_wspecifier(args, [args.audio], [args.config])
        records = read_table(args.audio, allow_commands=args.allow_commands)
        shared.write_each(args, records, from_features)
    else:
        raise SvkitError(
            "the parametric VAD and vad.drop_rival need audio; give that, or change the conf's vad"
        )
