"""Signals and front ends for the front end's tests."""

from functools import cache

import numpy as np
import scipy.signal

from svkit.config.schema import as_plain, build, overlay
from svkit.frontend.front_end import FrontEnd
from svkit.system.lookup import load_conf

BURSTS = ((0.5, 1.1), (1.4, 2.2), (2.5, 3.0))  # Seconds of speech in `utterance`.


@cache
def _shipped(name):
    return as_plain(load_conf(name).subsystems[0].front_end) if name else {}


def front_end(conf=None, **sections):
    """Return a shipped conf's front end, or the default one, with `sections` laid over it."""
    return build(FrontEnd, overlay(_shipped(conf), sections))


def sixteen_bit(samples):
    return (np.round(samples * 32768) / 32768).astype(np.float32)


@cache
def utterance(rate=16000, seed=0):
    """Return 3.4 s of three vowel-like bursts, 45 dB above steady noise."""
    rng = np.random.default_rng(seed)
    samples = 5e-4 * rng.standard_normal(round(3.4 * rate))
    for (start, end), formants in zip(BURSTS, ((700, 1200), (350, 1900), (500, 900)), strict=True):
        count = round((end - start) * rate)
        cycles = np.cumsum(np.linspace(110, 160, count)) / rate
        burst = np.diff(np.floor(cycles), prepend=0) + 0.02 * rng.standard_normal(count)
        for formant in formants:
            poles = [1, -1.9 * np.cos(2 * np.pi * formant / rate), 0.9025]
            burst = scipy.signal.lfilter([1], poles, burst)
        burst = (burst - burst.mean()) * (0.75 + 0.25 * np.sin(np.arange(count) * 30 / rate))
        samples[round(start * rate) :][:count] += 0.09 * burst / burst.std()
    return sixteen_bit(samples)


def truth(count):
    """Return which of `count` 10 ms frames of `utterance` are speech."""
    centres = 0.01 * np.arange(count) + 0.0125
    return np.any([(start < centres) & (centres < end) for start, end in BURSTS], axis=0)


def cut(samples, length, shift):
    """Return float64 frames at 16-bit scale."""
    starts = range(0, len(samples) - length + 1, shift)
    return 32768 * np.array([samples[start : start + length] for start in starts], np.float64)
