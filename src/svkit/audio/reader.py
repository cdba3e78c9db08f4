"""The one place where audio enters: any format, rate and channel layout in, checked mono out.

The decoders are imported when first needed, because listing a corpus needs only `AudioSource`.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from svkit.arrays import Array
from svkit.audio.channels import choose_channel
from svkit.audio.suffixes import AUDIO_SUFFIXES as AUDIO_SUFFIXES
from svkit.audio.waveform import INTEGER_SCALE, MAX_HOURS, TOO_LONG, Waveform
from svkit.audio.waveform import resample as resample
from svkit.errors import UnusableError
from svkit.long_arrays import pieces

if TYPE_CHECKING:
    from svkit.audio.streams import Stream

MIN_RATE, MAX_RATE = 4000, 768000
MAX_CHANNELS = 64
LATE_END_SECONDS = 0.5  # As Kaldi's extract-segments allows.

_BLOCKS_HELD = 16


@dataclass(frozen=True)
class AudioSource:
    """Where one utterance is."""

    path: str
    """A file, or with `command` a shell command that prints one."""
    channel: int | None = None
    """Counted from 0, and ignored on mono files. None lets the content decide."""
    start: float = 0.0
    end: float | None = None
    """In seconds, like `start`. None or -1 is the end of the recording."""
    command: bool = False


@dataclass(frozen=True)
class Original:
    """What a recording was like before a channel was chosen and resampled."""

    coding: str
    rate: int
    channels: int
    clipped: float
    """The share of the chosen channel's samples that are at full scale."""


@dataclass(frozen=True)
class Audio:
    """Finite float32 mono samples, with full scale at 1."""

    samples: Array
    rate: int
    other_channel: Array | None = None
    """The other side of a two-channel file, if it was asked for and the source names a channel."""
    notes: tuple[str, ...] = ()
    """Fixed phrases on what the user should be told, such as a truncation."""
    original: Original | None = None


def read_audio(
    source: AudioSource,
    *,
    max_rate: int | None = None,
    other_channel: bool = False,
    allow_commands: bool = False,
) -> Audio:
    """Return one utterance, resampled if its rate is above `max_rate`.

    Long samples lie in a temporary file; see `svkit.long_arrays`. Raises UnusableError, with only
    the reason, for a recording that is missing, corrupt, silent, too short or too long.
    """
    if source.command:
        from svkit.io.commands import require_allowed

        require_allowed(source.path, allow_commands)
    with ExitStack() as stack:
        stream = _open(source, stack)
        span = _span(source, stream)
        return _mono(
            stream,
            _limited(stream, *span),
            lambda: _open(source, stack).blocks(*span),
            source.channel,
            max_rate,
            other_channel,
        )


def audio_from_array(samples: Array, rate: int, max_rate: int | None = None) -> Audio:
    """Return `samples` as `read_audio` would, had they been in a file.

    They are (frames,), (frames, channels) or (channels, frames): floats with full scale at 1,
    or integers that use their type's range (int64, as Python's lists give, counts as 16-bit).
    """
    from svkit.audio.streams import array_stream

    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise UnusableError(
            "audio must be real numbers shaped (frames,) or (frames, channels), "
            f"not {samples.dtype} shaped {samples.shape}"
        )
    if not samples.size:
        raise UnusableError("the audio holds no samples")
    if not isinstance(rate, int | float | np.integer | np.floating) or rate % 1:
        raise UnusableError(f"the sample rate must be a whole number of Hz, not {rate!r}")
    frames = samples.reshape(len(samples), -1)
    if samples.ndim == 2 and frames.shape[0] < frames.shape[1]:
        frames = frames.T
    scale = 1.0
    if samples.dtype.kind != "f":
        scale = 2.0 ** (15 if samples.itemsize == 8 else 8 * samples.itemsize - 1)
    centre = scale if samples.dtype.kind == "u" else 0.0

    def convert(block: Array) -> Array:
        with np.errstate(over="ignore"):
            return (block.astype(np.float32, order="C") - centre) / scale

    def fresh() -> Stream:
        return _checked(array_stream("array", int(rate), frames, convert))

    stream = fresh()
    return _mono(stream, _limited(stream), lambda: fresh().blocks(), None, max_rate, False)


def audio_digest(samples: Array) -> str:
    """Return a hash of the samples, equal for the same audio in any lossless format."""
    digest = hashlib.sha1()
    for piece in pieces(samples):
        digest.update(np.ascontiguousarray(piece, np.float32).data)
    return digest.hexdigest()[:24]


def _open(source: AudioSource, stack: ExitStack) -> Stream:
    """Return the recording's stream, one that can seek if `source` is a segment."""
    if source.start == 0 and source.end in (None, -1):
        return _decode(source, stack)
    from svkit.audio import spool

    key: Hashable = (source.path, Path.cwd())
    if not source.command:
        status = _status(source.path)
        key = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if kept := spool.recall(key):
        return kept
    stream = _decode(source, stack)
    return stream if stream.seek else spool.keep(key, stream, _limited(stream))


def _decode(source: AudioSource, stack: ExitStack) -> Stream:
    from svkit.audio.formats import open_stream, temporary_copy

    if source.command:
        from svkit.io.commands import CommandError, piped

        try:
            with piped(source.path) as output:
                file = temporary_copy(output, stack)
        except CommandError as error:
            raise UnusableError(str(error)) from None
        stream = open_stream(file, "", stack)
        stream.seek = None  # So that the command runs once, however many segments there are.
        return _checked(stream)

    mode = _status(source.path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        raise UnusableError("it is a folder or a device, not an audio file")
    try:
        file = stack.enter_context(Path(source.path).open("rb", buffering=0))  # noqa: SIM115
    except PermissionError as error:
        raise UnusableError(f"the file cannot be read: {error.strerror}") from None
    if stat.S_ISFIFO(mode):
        file = temporary_copy(file, stack)
    return _checked(open_stream(file, Path(source.path).suffix.lower(), stack))


def _status(path: str) -> os.stat_result:
    try:
        return Path(path).stat()
    except FileNotFoundError:
        where = "" if Path(path).is_absolute() else f" (looked for {Path(path).absolute()})"
        raise UnusableError(f"the file does not exist{where}") from None
    except (OSError, ValueError) as error:
        raise UnusableError(f"the file cannot be read: {error.args[-1]}") from None


def _checked(stream: Stream) -> Stream:
    if not MIN_RATE <= stream.rate <= MAX_RATE:
        raise UnusableError(
            f"the sample rate, {stream.rate:,} Hz, is outside {MIN_RATE:,} to {MAX_RATE:,} Hz"
        )
    if not 0 < stream.channels <= MAX_CHANNELS:
        raise UnusableError(f"it has {stream.channels:,} channels; the limit is {MAX_CHANNELS}")
    return stream


def _span(source: AudioSource, stream: Stream) -> tuple[int, int | None]:
    """Return the segment's first frame, and the one after its last unless it runs to the end."""
    start, end = source.start, None if source.end == -1 else source.end
    if start == 0 and end is None:
        return 0, None
    assert stream.frames is not None
    seconds = stream.frames / stream.rate
    segment = f"the segment from {start:g} s to " + ("the end" if end is None else f"{end:g} s")
    if not (start >= 0 and (end is None or end > start)):
        raise UnusableError(f"{segment} is empty or negative; correct it in `segments`")
    if start >= seconds or (end is not None and end > seconds + LATE_END_SECONDS):
        raise UnusableError(
            f"{segment} goes past the end of the recording, at {seconds:.3f} s; "
            "correct it in `segments` (an end of -1 reads to the end)"
        )
    stop = None if end is None else min(round(end * stream.rate), stream.frames)
    return round(start * stream.rate), stop


def _limited(stream: Stream, start: int = 0, stop: int | None = None) -> Iterator[Array]:
    """Yield the stream's blocks, refusing too long a span before decoding where that is known."""
    limit = MAX_HOURS * 3600 * stream.rate
    if ((stream.frames or 0) if stop is None else stop) - start > limit:
        raise UnusableError(TOO_LONG)
    for block in stream.blocks(start, stop):
        limit -= len(block)
        if limit < 0:
            raise UnusableError(TOO_LONG)
        yield block


def _mono(
    stream: Stream,
    blocks: Iterable[Array],
    read_again: Callable[[], Iterable[Array]],
    channel: int | None,
    max_rate: int | None,
    other_channel: bool,
) -> Audio:
    if stream.channels == 1:
        sides = [0]
    elif channel is None:
        # The choice needs all of the audio. A long recording is decoded twice rather than held.
        held = list(islice(blocks, _BLOCKS_HELD))
        channel, note = choose_channel(chain(held, blocks), stream.rate)
        blocks = held if len(held) < _BLOCKS_HELD else read_again()
        sides = [channel]
        if note:
            stream.note(note)
    elif 0 <= channel < stream.channels:
        sides = [channel, 1 - channel] if other_channel and stream.channels == 2 else [channel]
    else:
        raise UnusableError(f"channel {channel + 1} is asked for, but there are {stream.channels}")

    rate = min(stream.rate, max_rate or stream.rate)
    waveforms = [Waveform(stream.rate, rate) for _ in sides]
    for block in blocks:
        for side, waveform in zip(sides, waveforms, strict=True):
            waveform.add(block[:, side])
    voice = waveforms[0]
    voice.check()
    scale = voice.full_scale()
    if scale != 1:
        stream.note(INTEGER_SCALE)
    samples, *others = (waveform.finish(scale) for waveform in waveforms)
    original = Original(stream.coding, stream.rate, stream.channels, voice.clipped / voice.frames)
    return Audio(samples, rate, others[0] if others else None, tuple(stream.notes), original)
