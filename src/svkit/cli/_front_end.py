"""What the front end's tools share: the conf, the audio input, and accounting for every item."""

import argparse
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from svkit.arrays import Array, Arrays
from svkit.audio.reader import Audio, AudioSource
from svkit.cli._options import add_conf_options, conf_from
from svkit.cli._tables import check_table_outputs
from svkit.config.layers import set_layer
from svkit.errors import SvkitError, UnusableError
from svkit.frontend.front_end import FrontEnd, worth_compiling_finish
from svkit.frontend.recording import Wanted, compute_features
from svkit.io.archive import list_output_files, open_table
from svkit.io.file_kinds import FileKind
from svkit.io.outputs import add_overwrite
from svkit.system.conf import resolve

log = logging.getLogger(__name__)

Notes = Iterable[str | None]

_DATA_DIR_INPUTS = ("wav.scp", "segments", "reco2channel", "utt2spk", "spk2utt", "spk2gender")


def chosen_front_end(args: argparse.Namespace) -> tuple[FrontEnd, int]:
    """Return the front end that the command line picks, and the rate at which a recipe reads audio.

    Unless a conf or one of its subsystems is named, no system's tuning applies, not even that of
    a recipe that is running.
    """
    named = args.config or args.subsystem
    conf = conf_from(args) if named else resolve([{}, *map(set_layer, args.set)])
    return conf.front_end(args.subsystem), conf.read_rate


def analyse(
    source: AudioSource | Audio, front_end: FrontEnd, read_rate: int, **options: Any
) -> tuple[Array, Arrays, Notes]:
    """Return the static features, the VAD's inputs, and what the user should be told."""
    found = compute_features(
        source, [Wanted(front_end)], read_rate=read_rate, measure=False, **options
    )
    rate = front_end.features.sample_rate
    upsampled = f"upsampled from {found.rate} to {rate} Hz" if found.rate < rate else None
    return *found.static[0].checked(), (*found.notes, upsampled)


def finisher(front_end: FrontEnd) -> Callable[[Array, Array], Array]:
    """Return `front_end.finish`, which turns to numba once the input has proved long enough."""
    frames = 0

    def finish(static: Array, speech: Array) -> Array:
        nonlocal frames
        frames += len(static)
        return front_end.finish(static, speech, worth_compiling_finish(frames))

    return finish


def add_front_end_options(parser: argparse.ArgumentParser) -> None:
    """Declare what `chosen_front_end` reads."""
    add_conf_options(parser, "none, so each key has its own default; the features are Kaldi's")
    parser.add_argument("--subsystem", metavar="NAME", help="whose front end (default: the first)")


def add_audio_input(parser: argparse.ArgumentParser) -> None:
    """Declare what `audio_sources` reads."""
    parser.add_argument(
        "audio", help="a data directory, a folder or table of recordings, scp:WAV_SCP, or one file"
    )
    parser.add_argument(
        "--allow-commands", action="store_true", help="run the shell commands that inputs name"
    )


def add_table_output(parser: argparse.ArgumentParser, archive_kind: FileKind) -> None:
    """Declare what `check_wspecifier` and `write_each` read."""
    parser.set_defaults(archive_kind=archive_kind)
    parser.add_argument("wspecifier", help="where to write: ark:F, ark,t:F or ark,scp:ARK,SCP")
    parser.add_argument(
        "--skip-unusable", action="store_true", help="leave out what cannot be used, and succeed"
    )
    add_overwrite(parser)


def check_wspecifier(
    args: argparse.Namespace, rspecifiers: Iterable[str | None], inputs: Iterable[Path | str | None]
) -> None:
    """Raise SvkitError if `args.wspecifier` would replace an input or a file of another kind."""
    outputs = list_output_files(args.wspecifier, args.archive_kind)
    check_table_outputs(args, outputs, rspecifiers, inputs)


def audio_sources(args: argparse.Namespace) -> dict[str, AudioSource]:
    """Return the recordings of the audio input by utterance id, unless the output is among them."""
    from svkit.data.corpus import list_recordings

    name = args.audio
    path = Path(name.removeprefix("scp:"))
    if name.startswith(("ark:", "ark,")):
        raise SvkitError(f"{name} is a table, but audio is needed here; give scp:WAV_SCP")
    if not path.exists():
        raise SvkitError(f"{path} does not exist; give a directory, scp:WAV_SCP or an audio file")
    corpus = list_recordings(path)
    for each in corpus.excluded:
        log.warning("passing over %s: %s", each["path"], each["reason"])
    sources = {item.key: item.source for item in corpus.utterances if item.source}
    files = [path, *(path / table for table in _DATA_DIR_INPUTS), args.config]
    files += [source.path for source in sources.values()]
    check_wspecifier(args, [], files)
    return sources


def write_each[T](
    args: argparse.Namespace,
    items: Iterable[tuple[str, T]],
    compute: Callable[[str, T], tuple[Array, Notes]],
) -> None:
    """Write one record for each item. Every unusable one is named, and each note is counted."""
    done = failed = 0
    notes: Counter[str] = Counter()
    first_with: dict[str, str] = {}
    with open_table(args.wspecifier, allow_commands=args.allow_commands) as table:
        for key, item in items:
            try:
                array, remarks = compute(key, item)
            except UnusableError as reason:
                where = f"{key} ({item.path})" if isinstance(item, AudioSource) else key
                log.warning("cannot use %s: %s", where, reason)
                failed += 1
                continue
            table.write(key, array)
            done += 1
            for note in filter(None, remarks):
                notes[note] += 1
                first_with.setdefault(note, key)
        for note, count in notes.items():
            others = f" and {count - 1:,} more" if count > 1 else ""
            log.warning("%s%s: %s", first_with[note], others, note)
        if not done:
            raise SvkitError(f"the input has nothing usable, so {args.wspecifier} was not written")
        if failed and not args.skip_unusable:
            raise SvkitError(
                f"{failed:,} of {done + failed:,} utterances cannot be used; mend them, or pass "
                "--skip-unusable"
            )
    log.info("Wrote %s utterances, and left out %s.", f"{done:,}", f"{failed:,}")
