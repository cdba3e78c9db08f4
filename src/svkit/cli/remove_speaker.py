"""Erase speakers from a store, with all their statistics, or one of a speaker's recordings."""

import argparse
from pathlib import Path

from svkit.api.speakers import SpeakerStore
from svkit.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", type=Path, metavar="STORE", help="the speaker store")
    parser.add_argument("names", metavar="NAME", nargs="+")
    parser.add_argument(
        "--recording",
        metavar="AUDIO",
        help="erase only this: a file, or a name or digest from `svkit speakers --recordings`",
    )


def run(args: argparse.Namespace) -> None:
    store = SpeakerStore(args.store)
    if args.recording is None:
        store.remove(*args.names)
        print(f"Removed {', '.join(args.names)}.")
    elif len(args.names) > 1:
        raise UsageError("--recording takes one NAME")
    else:
        speaker = store.remove_recording(args.names[0], args.recording)
        print(f"Removed {args.recording}; {speaker.name} has {speaker.num_recordings} left.")
