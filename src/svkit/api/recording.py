"""A recording as the tools judge it: all of it for the score, and its voice alone for a claim."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from svkit.api.sound import Sound, label_of, naming, read_sound, source_of
from svkit.arrays import Array
from svkit.audio.reader import Audio, AudioSource
from svkit.errors import NoSpeechError
from svkit.frontend.vad.energy import DECIBEL
from svkit.frontend.voice import STEP, find_voice
from svkit.long_arrays import release
from svkit.system.model import Analysis, Model, Speaker

_PIECE_SECONDS = 40  # The voice detector takes a longer recording in pieces.
_MOST_SECONDS = 180  # More of a recording would not change what can be claimed.
_CONTOUR_SECONDS = 30
_COPY = 0.9  # One person saying one sentence twice reaches about 0.8.


@dataclass(frozen=True)
class Recording:
    """One recording, analysed by one model."""

    label: str
    source: AudioSource | None
    analysis: Analysis
    """Of all of it, as a recipe would analyse it."""
    voice: Analysis | None
    """Without music, tones and the like, and bounded in length; None if nobody speaks."""
    has_other_sounds: bool
    is_demo: bool
    """Whether the voice sounds like the demo's synthetic ones."""
    warnings: tuple[str, ...]
    enrolments: dict[str | None, list[Speaker]] = field(default_factory=dict, repr=False)
    """What `Verifier.compare` has enrolled it as, for each gender."""

    @property
    def digest(self) -> str:
        """Equal for the same audio in any lossless format."""
        return self.analysis.digest

    @property
    def speech_seconds(self) -> float:
        """The amount of speech that a claim can rest on."""
        return self.voice.extent.speech_seconds if self.voice else 0.0

    @cached_property
    def contour(self) -> Array:
        """The loudness in dB of its first seconds, by which `is_copy` knows it when recoded."""
        first = next(iter((self.voice or self.analysis).unfinished.values()))
        energy = first.energy[: round(1000 * _CONTOUR_SECONDS / first.frame_shift_ms)]
        times = np.arange(len(energy)) * first.frame_shift_ms / 1000
        levels = np.interp(np.arange(0, times[-1], STEP), times, energy - energy.max()) / DECIBEL
        return np.maximum(levels, -40).astype(np.int8)

    def is_copy(self, contour: Array) -> bool:
        """Return whether a recording with that `contour` is this one, recoded or cut a little."""
        return _likeness(contour, self.contour) > _COPY

    def shortage(self, needed: float) -> str | None:
        """Return why it cannot be judged, or None if it holds `needed` seconds of speech."""
        if self.voice is None:
            return f"no speech in {self.label}, only noise, music, tones or other sounds"
        return shortage(self.label, self.speech_seconds, needed)


def shortage(what: str, seconds: float, needed: float) -> str | None:
    """Return why so little speech cannot be judged, or None if it can."""
    if seconds >= needed:
        return None
    return f"too little speech in {what}: {seconds:.2f} s, where {needed:g} s are needed"


def _likeness(first: Array, second: Array) -> float:
    """Return the greatest correlation, at any delay, of the changes in two contours."""
    a, b = (each[3:].astype(float) - each[:-3] for each in sorted((first, second), key=len))
    if len(a) < 1 / STEP or not a.any():
        return 0.0
    b = np.pad(b, len(a) // 4)
    energies = np.correlate(b**2, np.ones(len(a)))
    return float(np.max(np.correlate(b, a) / np.sqrt(np.maximum(energies, 1) * (a @ a))))


def analyse(model: Model, sound: Sound) -> Recording:
    """Return a recording's analysis; raises NoSpeechError if it is silent or too short."""
    other_channel = any(each.front_end.needs_other_channel for each in model.subsystems)
    with naming(sound):
        audio = read_sound(sound, model.file.conf.read_rate, other_channel)
        whole = model.analyse(audio)
    kept, other_seconds, is_demo = _voice_stretches(audio)
    voice = whole if kept else None
    if kept and sum(each.stop - each.start for each in kept) < len(audio.samples):
        sides = (audio.samples, audio.other_channel)
        samples, other = (None if side is None else _joined(side, kept) for side in sides)
        assert samples is not None
        try:
            voice = model.analyse(replace(audio, samples=samples, other_channel=other))
        except NoSpeechError:
            voice = None
    notes = list(whole.notes)
    if voice and other_seconds:
        notes.append(f"about {other_seconds:.0f} s of music or other sounds count as no evidence")
    label = label_of(sound)
    warnings = tuple(f"{label}: {note}" for note in notes)
    return Recording(label, source_of(sound), whole, voice, other_seconds > 0, is_demo, warnings)


def _voice_stretches(audio: Audio) -> tuple[list[slice], float, bool]:
    """Return the stretches of samples to judge by, the seconds of other sounds, and `is_demo`."""
    size, hop = len(audio.samples), STEP * audio.rate
    count = -(-size // (_PIECE_SECONDS * audio.rate))
    kept: list[slice] = []
    other_seconds, room, verdicts = 0.0, _MOST_SECONDS * audio.rate, []
    # Steps of the golden ratio spread the pieces that are kept over the whole recording.
    for piece in np.argsort(np.arange(count) * 0.618034 % 1).tolist():
        start, stop = piece * size // count, (piece + 1) * size // count
        voice, other, is_demo = find_voice(audio.samples[start:stop], audio.rate)
        release(audio.samples)
        other_seconds += float(other.sum()) * STEP
        verdicts += [is_demo] * bool(voice.any())
        if voice.any() or size <= _MOST_SECONDS * audio.rate:
            edges = np.flatnonzero(np.diff(~other, prepend=False, append=False))
            edges = np.where(edges < len(other), start + np.round(edges * hop).astype(int), stop)
            kept += [slice(*pair) for pair in np.minimum(edges, stop).reshape(-1, 2).tolist()]
            if (room := room - (stop - start)) <= 0:
                break
    return (
        sorted(kept, key=lambda each: each.start) if verdicts else [],
        other_seconds,
        all(verdicts),
    )


def _joined(samples: Array, stretches: list[slice]) -> Array:
    joined = np.concatenate([samples[each] for each in stretches])
    release(samples)
    return joined
