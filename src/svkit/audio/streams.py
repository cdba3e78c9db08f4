"""Open audio, read block by block: through libsndfile or FFmpeg's libraries."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any

import numpy as np
import soundfile

from svkit.arrays import Array
from svkit.errors import UnusableError
from svkit.long_arrays import release

BLOCK_SAMPLES = 1 << 19
TRUNCATED = "the file is truncated (shorter than its header says); what is there was read"
DAMAGED = "the file is damaged; the parts that could not be decoded were skipped"

_MP3_TAGS = (b"ID3", b"TAG", b"APET")
_CHANGES_PART_WAY = "the rate or the channels change part-way; convert the file to WAV"
_UNKNOWN_LENGTH = 1 << 62
_SEEKS_EXACTLY = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")


@dataclass
class Stream:
    """Audio with all its channels, at its own rate."""

    coding: str
    rate: int
    channels: int
    frames: int | None
    """The length that the header gives, if it gives one."""
    read: Callable[[int], Array]
    """Return about that many more frames, float32 (frames, channels); none at the end."""
    seek: Callable[[int], object] | None = None
    """Go to a frame; absent where that is inexact, or where opening the stream is costly."""
    notes: list[str] = field(default_factory=list)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Array]:
        """Yield frames `start` to `stop` of a fresh stream; a `start` above 0 needs `seek`."""
        if start:
            assert self.seek is not None
            self.seek(start)
        position = start
        while stop is None or position < stop:
            count = BLOCK_SAMPLES // self.channels
            block = self.read(count if stop is None else min(count, stop - position))
            if not len(block):
                # Lossy coders pad and trim, so a header may be out by a frame or two of theirs.
                if self.frames is not None and position < self.frames - self.rate // 5:
                    self.note(TRUNCATED)
                return
            position += len(block)
            yield block

    def note(self, text: str) -> None:
        """Record, once, something that the user should be told."""
        if text not in self.notes:
            self.notes.append(text)


def array_stream(
    coding: str, rate: int, frames: Array, convert: Callable[[Array], Array]
) -> Stream:
    """Return a stream over `frames` (frames, channels); `convert` makes a float32 copy of some."""
    position = 0

    def seek(frame: int) -> None:
        nonlocal position
        position = frame

    def read(count: int) -> Array:
        block = convert(frames[position : position + count])
        release(frames)
        seek(position + len(block))
        return block

    return Stream(coding, rate, frames.shape[1], len(frames), read, seek)


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Keep soundfile from seeking after each read, which corrupts the samples of an MP3."""
        return False


def sndfile_stream(file: IO[bytes], stack: ExitStack, **headerless: Any) -> Stream:
    """Open `file` with libsndfile, until `stack` closes; `headerless` are soundfile's options."""
    file.flush()
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    with _naming(soundfile.LibsndfileError):
        # libsndfile closes the descriptor when it cannot open the file, whatever it was told.
        sound = stack.enter_context(_Sequential(os.dup(file.fileno()), **headerless))
    left = sound.frames
    # NumPy turns 16-bit samples into floats several times faster than libsndfile does.
    integers = sound.subtype == "PCM_16"

    def read(count: int) -> Array:
        nonlocal left
        if left <= 0:
            return np.empty((0, sound.channels), np.float32)
        with _naming(soundfile.LibsndfileError):
            block = sound.read(min(count, left), "int16" if integers else "float32", always_2d=True)
        left -= len(block)
        return np.multiply(block, np.float32(2**-15)) if integers else block

    def seek(frame: int) -> None:
        with _naming(soundfile.LibsndfileError):
            sound.seek(frame)

    frames = sound.frames if sound.frames < _UNKNOWN_LENGTH else None
    exact = frames is not None and sound.subtype.startswith(_SEEKS_EXACTLY)
    coding = sound.subtype if sound.format == "RAW" else sound.format.removesuffix("EX")
    return Stream(coding, sound.samplerate, sound.channels, frames, read, seek if exact else None)


def open_container(file: IO[bytes], demuxer: str, stack: ExitStack) -> Any:
    """Return PyAV's container for `file`, open until `stack` closes.

    Naming the `demuxer` keeps FFmpeg from taking a file for a playlist of other files or URLs.
    """
    import av

    file.seek(0)
    with av_errors():
        # By descriptor, since FFmpeg would read a colon in the file's name as a protocol.
        return stack.enter_context(av.open(f"/dev/fd/{file.fileno()}", "r", format=demuxer))


def av_stream(file: IO[bytes], coding: str, demuxer: str, stack: ExitStack) -> Stream:
    """Open the first audio track of `file` with PyAV, until `stack` closes."""
    import av

    container = open_container(file, demuxer, stack)
    if not container.streams.audio:
        raise UnusableError(f"the {coding} file has no audio track")
    track = container.streams.audio[0]
    notes: list[str] = []
    decoded = _mp3_frames(container, notes) if demuxer == "mp3" else container.decode(track)
    with av_errors():
        # Only a decoded frame tells the true rate and channels of HE-AAC.
        first = next(decoded, None)
    if first is None:
        raise UnusableError("the file holds no samples")
    rate, channels = first.sample_rate, first.layout.nb_channels

    def converted() -> Iterator[Any]:
        converter = av.AudioResampler("flt", frame_size=BLOCK_SAMPLES // channels)
        for frame in chain([first], decoded, [None]):
            if frame and (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                raise UnusableError(_CHANGES_PART_WAY)
            yield from converter.resample(frame)

    parts = converted()

    def read(_: int) -> Array:
        with av_errors():
            frame = next(parts, None)
        samples = np.empty(0, np.float32) if frame is None else frame.to_ndarray()
        return samples.reshape(-1, channels)

    frames = None
    if demuxer == "mov" and track.duration and track.time_base:  # The others only estimate it.
        frames = int(track.duration * track.time_base * rate)
    return Stream(coding, rate, channels, frames, read, notes=notes)


def _mp3_frames(container: Any, notes: list[str]) -> Iterator[Any]:
    """Yield an MP3's frames, past damage and past the tags between files that were joined."""
    import av

    stray = 0
    for packet in container.demux(audio=0):
        content = bytes(packet)
        try:
            frames, sound = packet.decode(), content.startswith(b"\xff")
        except av.InvalidDataError:
            frames, sound = [], False
        if not sound and not content.startswith(_MP3_TAGS):
            stray += len(content)
        elif stray and DAMAGED not in notes:  # Bytes after the last frame are no loss.
            notes.append(DAMAGED)
        if stray > max(container.size // 2, 1):
            raise undecodable("most of it is not MP3")
        yield from frames


def av_errors() -> AbstractContextManager[None]:
    """Return a context in which PyAV's errors become the reason why a file is unusable."""
    import av

    return _naming(av.FFmpegError, ValueError)


def undecodable(cause: object) -> UnusableError:
    """Return the error for a file that its decoder refuses."""
    return UnusableError(f"the file is corrupt, or is not audio ({str(cause).rstrip('. ')})")


@contextmanager
def _naming(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        # The whole message would include a descriptor's number, which differs from job to job.
        cause = getattr(error, "error_string", None) or getattr(error, "strerror", None)
        raise undecodable(cause or error) from None
