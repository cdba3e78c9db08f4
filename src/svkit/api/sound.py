"""The forms in which callers give audio."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from svkit.arrays import Array
from svkit.audio.channels import TwoVoicesError
from svkit.audio.reader import Audio, AudioSource, audio_from_array, read_audio
from svkit.errors import SvkitError, UnusableError

type Sound = str | os.PathLike[str] | AudioSource | tuple[Array, int]
"""A file, a channel or stretch of one, or `(samples, sample rate)`."""


def source_of(sound: Sound) -> AudioSource | None:
    """Return where `sound` lies, unless it is samples."""
    if isinstance(sound, str | os.PathLike):
        return AudioSource(os.fspath(sound))
    return sound if isinstance(sound, AudioSource) else None


def label_of(sound: Sound) -> str:
    """Return what messages call `sound`."""
    return source.path if (source := source_of(sound)) else "the given samples"


def read_sound(sound: Sound, max_rate: int, other_channel: bool) -> Audio:
    """Return `sound` as a recipe would read it."""
    if source := source_of(sound):
        return read_audio(source, max_rate=max_rate, other_channel=other_channel)
    if not isinstance(sound, tuple) or len(sound) != 2:
        raise SvkitError(
            f"audio is a path or a tuple (samples, sample rate), not {type(sound).__name__}"
        )
    return audio_from_array(*sound, max_rate)


@contextmanager
def naming(sound: Sound) -> Iterator[None]:
    """Put the name of `sound` before the reason why the block could not use it."""
    try:
        yield
    except TwoVoicesError as error:
        advised = error.advising("with --channel A or B (in Python, with an AudioSource)")
        raise TwoVoicesError(f"{label_of(sound)}: {advised}") from None
    except UnusableError as error:
        if (source := source_of(sound)) and (source.start or source.end):
            error = type(error)(str(error).partition("; correct it in `segments`")[0])
        raise type(error)(f"{label_of(sound)}: {error}") from None
