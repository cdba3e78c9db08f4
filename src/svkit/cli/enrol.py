"""Add a speaker to a store, or more recordings to a speaker who is in it.

The store is made if it does not exist. It keeps statistics of the recordings, not the audio.
"""

import argparse

from svkit.api.speakers import SpeakerStore
from svkit.api.verifier import Verifier
from svkit.cli._judging import add_gender, add_model, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, with_store=True)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("audio", metavar="AUDIO", nargs="+", help="recordings of this person alone")
    parser.add_argument("--replace", action="store_true", help="forget NAME's earlier recordings")
    parser.add_argument(
        "--force", action="store_true", help="take audio that seems to be somebody else's"
    )
    add_gender(parser)


def run(args: argparse.Namespace) -> None:
    speaker = SpeakerStore(args.store, Verifier(args.model)).enrol(
        args.name,
        *sources(args, args.audio),
        gender=args.gender,
        replace=args.replace,
        min_speech=args.min_speech,
        force=args.force,
    )
    count = f"{speaker.num_recordings} recording{'s' * (speaker.num_recordings > 1)}"
    print(f"{speaker.name} now has {count}, with {speaker.speech_seconds:.1f} s of speech.")
