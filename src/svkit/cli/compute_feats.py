"""Compute a conf's static features, or with --finish the frames that its model sees.

Does the work of Kaldi's compute-mfcc-feats, compute-fbank-feats and compute-plp-feats. Without
--config it gives Kaldi's default MFCC. For example:

  svkit compute-feats --set 'features.types=[energy, plp]' scp:wav.scp ark:plp.ark
  svkit compute-feats --config techila data/train ark,scp:raw.ark,raw.scp
  svkit compute-feats --config sanderson --set 'features.types=[macv]' --finish a.wav ark,t:-
"""

import argparse

from svkit.arrays import Array
from svkit.audio.reader import AudioSource
from svkit.cli import _front_end as shared
from svkit.io.file_kinds import MATRIX_ARCHIVE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_audio_input(parser)
    shared.add_table_output(parser, MATRIX_ARCHIVE)
    shared.add_front_end_options(parser)
    parser.add_argument(
        "--finish", action="store_true", help="also run the VAD, deltas and normalisation"
    )


def run(args: argparse.Namespace) -> None:
    front_end, read_rate = shared.chosen_front_end(args)
    finish = shared.finisher(front_end)

    def compute(_: str, source: AudioSource) -> tuple[Array, shared.Notes]:
        static, vad_inputs, notes = shared.analyse(
            source, front_end, read_rate, allow_commands=args.allow_commands
        )
        if not args.finish:
            return static, notes
        speech, note = front_end.detect(vad_inputs)
        return finish(static, speech), (*notes, note)

    shared.write_each(args, shared.audio_sources(args).items(), compute)
