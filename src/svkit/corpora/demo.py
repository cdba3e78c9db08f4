"""The demo's synthetic corpus, from a source-filter model of the voice.

Speakers differ in pitch, vocal tract and voice quality, and sessions in channel, noise and a little
in the voice itself. It exercises a system; it says nothing about accuracy on real speech.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
from numpy.fft import irfft, rfft

from svkit.arrays import Array, item_rng
from svkit.data.tables import write_table
from svkit.io.atomic import replacing, write_text

RATE = 16_000
_NOTICE = "SYNTHETIC"
_HOP = 256
_FFT = 1024  # A windowed frame of two hops, and room for the filter to ring.
_HERTZ = np.arange(_FFT // 2 + 1) * (RATE / _FFT)
# The first three formants of a man's vowels, in Hz, in round figures.
_VOWELS = np.array(
    [
        [280, 2250, 2950],
        [400, 1950, 2550],
        [540, 1800, 2500],
        [680, 1700, 2400],
        [720, 1100, 2450],
        [570, 850, 2400],
        [440, 1020, 2250],
        [310, 880, 2250],
        [500, 1400, 2400],
    ]
)
_UPPER_FORMANTS = np.array([3500, 4500, 5600, 6700])
_BANDWIDTHS = np.array([80, 100, 140, 200, 280, 360, 450])


@dataclass(frozen=True)
class _Voice:
    pitch: float  # Hz
    formants: Array  # (vowels, 7), in Hz
    damping: float  # Scales the formants' bandwidths.
    tilt: float  # The glottal spectrum falls as frequency to this power.
    breath: float  # Aspiration noise, relative to the pulses.
    hiss: float  # The centre of the fricatives, in Hz.


def _new_voice(rng: np.random.Generator, gender: str) -> _Voice:
    pitch, tract = (115.0, 1.0) if gender == "m" else (205.0, 1.15)
    tract *= rng.lognormal(0, 0.035)
    formants = np.hstack([_VOWELS, np.tile(_UPPER_FORMANTS, (len(_VOWELS), 1))]) * tract
    anatomy, accent = rng.lognormal(0, 0.03, 7), rng.lognormal(0, 0.035, formants.shape)
    return _Voice(
        pitch=pitch * rng.lognormal(0, 0.12),
        formants=formants * anatomy * accent,
        damping=rng.lognormal(0, 0.15),
        tilt=rng.uniform(0.7, 1.1),
        breath=rng.uniform(0.05, 0.25),
        hiss=4600 * tract * rng.lognormal(0, 0.08),
    )


def _on_the_day(voice: _Voice, rng: np.random.Generator) -> _Voice:
    return replace(
        voice,
        pitch=voice.pitch * rng.lognormal(0, 0.05),
        formants=voice.formants * rng.lognormal(0, 0.012, 7),
        tilt=voice.tilt + rng.normal(0, 0.05),
    )


def _resonance(centres: Array, widths: Array) -> Array:
    """Return the gain (sounds, bins) of parallel resonators at `centres` (sounds, formants)."""
    return (1 / (1 + ((_HERTZ - centres[..., None]) / (widths[:, None] / 2)) ** 2)).sum(1) ** 0.75


def _speak(voice: _Voice, channel: Array, frames: int, rng: np.random.Generator) -> Array:
    """Return `frames` hops of babble, with silence at both ends and between the words."""
    lengths = rng.integers(4, 11, frames // 4)
    sound = np.repeat(np.arange(len(lengths)), lengths)[:frames]
    count = sound[-1] + 1
    kind = rng.choice(3, count, p=[0.74, 0.14, 0.12])  # Vowel, fricative, pause.
    kind[[0, -1]] = 2
    kind[1:3] = 0
    formants = voice.formants[rng.integers(len(_VOWELS), size=count)]
    formants = formants * rng.lognormal(0, 0.03, formants.shape)
    vowel = _resonance(formants, _BANDWIDTHS * voice.damping) * (1 + _HERTZ / 500) ** -voice.tilt
    fricative = _resonance(voice.hiss * rng.lognormal(0, 0.12, (count, 1)), np.array([1500]))
    loudness = rng.lognormal(0, 0.25, (count, 1)) * channel
    voiced = (kind == 0)[:, None] * vowel * loudness
    unvoiced = voice.breath * voiced + (kind == 1)[:, None] * 0.06 * fricative * loudness

    size = (frames + 1) * _HOP
    melody = voice.pitch * rng.lognormal(0, 0.07, frames // 16 + 2)
    pitch = np.interp(np.linspace(0, len(melody) - 1, size), np.arange(len(melody)), melody)
    pulses = np.diff(np.floor(np.cumsum(pitch / RATE)), prepend=0) * np.sqrt(RATE / pitch)
    spectra = _filtered(pulses - pulses.mean(), voiced[sound])
    spectra += _filtered(rng.standard_normal(size), unvoiced[sound])
    pieces = irfft(spectra).reshape(frames, -1, _HOP)
    speech = np.zeros((frames + pieces.shape[1], _HOP))
    for shift in range(pieces.shape[1]):
        speech[shift : shift + frames] += pieces[:, shift]
    return speech[1 : frames + 1].ravel()


def _filtered(source: Array, gains: Array) -> Array:
    """Return the short-time spectra of `source` times `gains`, which glide between frames."""
    gains = (np.roll(gains, 1, 0) + 2 * gains + np.roll(gains, -1, 0)).astype(np.float32) / 4
    windows = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP]
    padded = np.zeros((len(gains), _FFT), np.float32)
    padded[:, _HOP : 3 * _HOP] = windows * np.hanning(2 * _HOP + 1)[:-1]
    return rfft(padded) * gains


def write_demo_corpus(
    directory: Path,
    seed: int = 0,
    *,
    speakers: int = 40,
    sessions: int = 3,
    takes: int = 2,
    seconds: float = 3.0,
) -> None:
    """Write `directory/<speaker>/<session>/<take>.wav` and `spk2gender`."""
    genders = {f"{'fm'[n % 2]}{n // 2 + 1:02}": "fm"[n % 2] for n in range(speakers)}
    frames = max(round(seconds * RATE / _HOP), 40)
    for speaker, gender in genders.items():
        voice = _new_voice(item_rng(seed, "demo", speaker), gender)
        for session in range(1, sessions + 1):
            rng = item_rng(seed, "demo", speaker, session)
            today = _on_the_day(voice, rng)
            decibels = np.interp(
                np.sqrt(_HERTZ / _HERTZ[-1]), np.linspace(0, 1, 9), rng.normal(0, 3, 9)
            )
            level, snr_db, colour = (
                rng.uniform(0.02, 0.06),
                rng.uniform(20, 35),
                rng.uniform(0, 0.9),
            )
            for take in range(1, takes + 1):
                speech = _speak(today, 10 ** (decibels / 20), frames, rng)
                noise = np.convolve(
                    rng.standard_normal(len(speech)), colour ** np.arange(8), "same"
                )
                mix = speech / speech.std() + noise / noise.std() * 10 ** (-snr_db / 20)
                path = directory / speaker / f"session{session}" / f"take{take}.wav"
                with replacing(path) as temporary, temporary.open("wb") as file:
                    samples = mix * min(level, 0.95 / np.abs(mix).max())
                    soundfile.write(file, samples, RATE, "PCM_16", format="WAV")
    write_table(directory / "spk2gender", genders)
    write_text(directory / _NOTICE, "These voices are synthetic, made by svkit for its demo.\n")


def is_demo_corpus(directory: Path) -> bool:
    """Return whether `write_demo_corpus` made `directory`."""
    return (directory / _NOTICE).is_file()
