"""Tells a voice from music, tones and other sounds, all of which a VAD would keep.

A voice is periodic, its pitch glides rather than holds, and its spectrum changes with every sound.
Measures of that, pooled over about a second, go to a small network. Its weights are in
voice_weights.npy, which benchmarks/train_voice_detector.py writes. Only the telephone band is read.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

from svkit.arrays import Array
from svkit.audio.reader import resample
from svkit.frontend.frames import overlapping

STEP = 0.02
"""Seconds from one frame to the next."""

_RATE, _LENGTH, _FFT = 8000, 400, 512
_BINS = slice(6, 218)  # 90 to 3400 Hz.
_LAGS = np.arange(18, 128)  # Of pitches from 440 down to 63 Hz, in samples.
_FINE_BINS = 150  # Harmonics are regular up to about 2.4 kHz.
_BAND_EDGES = [0, 10, 20, 32, 48, 68, 94, 126, 164]
_POOLED = 61  # Frames.
_LEAST_VOICE = 25  # Frames: a shorter stretch of voice is taken for a mistake.
_LONG_VOICE = 125
_LEAST_OTHER = 60  # Frames: a shorter sound between words is a breath, a cough or a pause.
_GUARD = 15  # Frames by which another sound is widened, since pooling blurs its ends.
_SURE = 2.0  # Log odds that a stretch of voice must reach somewhere.
_SURE_AMID_OTHERS = 8.0  # The same for a short one beside other sounds, as music seems to sing.


class Sounds(NamedTuple):
    """What a recording holds, frame by frame. Pauses and steady noise are in neither mask."""

    voice: Array
    other: Array
    is_demo: bool
    """Whether the voice sounds like the demo's synthetic ones, rather than like a person."""


def find_voice(samples: Array, rate: int) -> Sounds:
    """Return where a voice speaks, and where some other sound is heard."""
    features, loud = describe(samples, rate)
    odds, demo_odds = (log_odds(features, weights) for weights in _weights())
    voice, other = _masks(odds, loud, _SURE)
    if other.any():
        voice, other = _masks(odds, loud, _SURE_AMID_OTHERS)
    return Sounds(voice, other, bool(voice.any() and np.median(demo_odds[voice]) > _SURE))


def _masks(odds: Array, loud: Array, sure: float) -> tuple[Array, Array]:
    voice = np.zeros(len(odds), bool)
    for run in _runs(odds > 0):
        length, peak = run.stop - run.start, odds[run].max()
        voice[run] = length >= _LEAST_VOICE and peak > (sure if length < _LONG_VOICE else _SURE)
    other = np.zeros_like(voice)
    for run in _runs(~voice):
        is_sound = run.stop - run.start >= _LEAST_OTHER and loud[run].sum() >= _LEAST_OTHER / 2
        if is_sound and np.median(odds[run]) < -_SURE:
            other[max(0, run.start - _GUARD) : run.stop + _GUARD] = True
        elif voice.any():
            voice[run] = True
    return voice & loud & ~other, other


def describe(samples: Array, rate: int) -> tuple[Array, Array]:
    """Return the network's input (frames, dim), and which frames stand out from the background."""
    samples = resample(samples, rate, _RATE)
    samples = np.pad(samples, (_LENGTH // 2, _LENGTH // 2))
    frames = overlapping(samples, _LENGTH, round(STEP * _RATE))
    spectra = scipy.fft.rfft(frames * np.hanning(_LENGTH).astype(np.float32), _FFT)[:, _BINS]
    power = spectra.real**2 + spectra.imag**2
    total = power.sum(axis=1) + 1e-20
    power /= total.max()
    total /= total.max()
    # What sounds all the time, such as hum and hiss, is flattened so that it shows no structure.
    sounding = total > 1e-8
    background = power[sounding & (total <= np.quantile(total[sounding], 0.15))].mean(axis=0)
    floor = _smoothed(background, 15) + 1e-3 * total[:, None] / power.shape[1] + 1e-10
    clean = np.maximum(power - 2 * background, 0) + floor
    loud = (total > 3 * background.sum()) & (total > 1e-3 * np.quantile(total, 0.95))

    level = np.log(total + 1e-8)
    below_peak = np.maximum(level - _sliding_max(level, _POOLED), -9)
    weight = np.exp(below_peak / 3)
    measures = np.column_stack([*_harmonics(clean), *_envelope(clean), below_peak])
    mass = _smoothed(weight, _POOLED)[:, None]
    weighted = measures * weight[:, None]
    mean, square = (_smoothed(each, _POOLED) / mass for each in (weighted, weighted * measures))
    pooled = [mean, np.sqrt(np.maximum(square - mean**2, 0)), mass]
    return np.hstack([*pooled, _smoothed(1.0 * loud, _POOLED)[:, None]]), loud


def log_odds(features: Array, weights: Array) -> Array:
    """Return each frame's log odds of a voice.

    `weights` has a column for each hidden unit: its input weights, its bias, its output weight and
    its share of the output's bias.
    """
    hidden = np.maximum(features @ weights[:-3] + weights[-3], 0)
    return _smoothed(hidden @ weights[-2] + weights[-1].sum(), 15)


def _harmonics(power: Array) -> list[Array]:
    """Return each frame's periodicity and pitch, and how they and the fine spectrum move."""
    root = np.sqrt(np.sqrt(power))
    less_envelope, cosines = _fine_matrices()
    fine = root @ less_envelope
    fine /= np.linalg.norm(fine, axis=1, keepdims=True) + 1e-9
    combs = fine @ cosines
    best, rows = combs[:, 1:-1].argmax(axis=1) + 1, np.arange(len(fine))
    left, peak, right = (combs[rows, best + side] for side in (-1, 0, 1))
    between = np.clip((right - left) / (2 * (2 * peak - left - right) + 1e-6), -1, 1)
    pitch = np.log(_LAGS[best] + between)
    periodicity = peak / np.sqrt(_FINE_BINS / 2)
    both = np.minimum(periodicity, _earlier(periodicity, 1))
    glide = np.abs(pitch - _earlier(pitch, 1))
    likeness = {lag: np.vecdot(fine, _earlier(fine, lag)) for lag in (1, 2, 4, 8, 16)}
    return [
        periodicity,
        (pitch - 4) * periodicity,
        both * (glide < 0.003),
        both * ((glide >= 0.003) & (glide < 0.012)),
        both * ((glide >= 0.012) & (glide < 0.08)),
        both * (glide >= 0.08),
        np.sqrt(np.vecdot(fine**2, fine**2)),  # High where a few tones hold everything.
        *likeness.values(),
        likeness[1] * (likeness[1] - likeness[4]),
    ]


@cache
def _fine_matrices() -> tuple[Array, Array]:
    """Return the matrices from a spectrum to its fine structure, and from that to `_LAGS`."""
    identity = np.eye(_BINS.stop - _BINS.start, dtype=np.float32)
    bins = _BINS.start + np.arange(_FINE_BINS)
    cosines = np.cos(2 * np.pi / _FFT * np.outer(bins, _LAGS), dtype=np.float32)
    return np.ascontiguousarray((identity - _smoothed(identity, 21).T)[:, :_FINE_BINS]), cosines


def _envelope(power: Array) -> list[Array]:
    """Return how the level and the shape of the coarse spectrum change."""
    bands = np.log(np.add.reduceat(power, _BAND_EDGES, axis=1))
    level = np.log(power.sum(axis=1))
    shape = bands - bands.mean(axis=1, keepdims=True)
    step = np.clip(level - _earlier(level, 1), -3, 3)
    return [
        *(np.abs(shape - _earlier(shape, lag)).mean(axis=1) for lag in (1, 3, 8)),
        np.maximum(step, 0),
        np.maximum(-step, 0),
        np.minimum(np.abs(level - _earlier(level, 5)), 5),
        np.log(power[:, :58].sum(axis=1)) - level,  # The share below 1 kHz.
        np.log(power[:, :20].sum(axis=1)) - level,
    ]


def _earlier(values: Array, lag: int) -> Array:
    """Return the rows `lag` frames before; the first rows have none, and take later ones."""
    return values[np.minimum(np.abs(np.arange(len(values)) - lag), len(values) - 1)]


def _smoothed(values: Array, width: int) -> Array:
    """Return the moving mean of the rows, over an odd `width`, with the ends mirrored."""
    last = len(values) - 1
    rows = np.abs(last - np.abs(last - np.abs(np.arange(-(width // 2) - 1, last + width // 2 + 1))))
    sums = values[np.minimum(rows, last)].cumsum(0, np.float64)
    return ((sums[width:] - sums[:-width]) / width).astype(np.float32)


def _sliding_max(values: Array, width: int) -> Array:
    return overlapping(np.pad(values, width // 2, "edge"), width, 1).max(axis=1)


def _runs(mask: Array) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(*pair) for pair in edges.reshape(-1, 2).tolist()]


@cache
def _weights() -> Array:
    """Return two networks: for a voice against other sounds, and for the demo's against people."""
    return np.load(Path(__file__).with_name("voice_weights.npy"))
