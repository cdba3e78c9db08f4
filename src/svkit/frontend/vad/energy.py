"""Detectors that put a threshold on raw log energy (natural log, 16-bit scale, one per frame)."""

import math
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array

DECIBEL = math.log(10) / 10
_SILENCE = -15.0  # Just above the floor of log energy.
_DYNAMIC_RANGE = 90 * DECIBEL


class Levels(NamedTuple):
    """A recording's log energy in pauses and in loud speech, and which frames hold any sound."""

    background: float
    peak: float
    audible: Array


def measure_levels(energy: Array) -> Levels:
    """Return levels that follow the recording's gain, and that ignore digital silence and clicks.

    The background is the tenth percentile of the audible frames. The peak leaves out the loudest
    1% of them, but at most 200, so that a little speech in a long recording still sets it.
    """
    ordered = np.sort(energy)
    # Decoders and resamplers leave traces in digital silence, so its bound is also relative.
    silence = max(_SILENCE, float(ordered[-1]) - _DYNAMIC_RANGE)
    sound = ordered[np.searchsorted(ordered, silence, side="right") :]
    if not len(sound):
        return Levels(silence, silence, energy > silence)
    peak = sound[-1 - min(len(sound) // 100, 200)]
    return Levels(float(sound[len(sound) // 10]), float(peak), energy > silence)


def above_background(energy: Array, levels: Levels, range_db: float, margin_db: float) -> Array:
    """Return the frames within `range_db` of the peak and `margin_db` above the background.

    In heavy noise the margin shrinks to half of the way to the peak, so some frames always pass.
    """
    margin = min(margin_db * DECIBEL, (levels.peak - levels.background) / 2)
    return energy >= max(levels.peak - range_db * DECIBEL, levels.background + margin)


def kaldi_rule(
    energy: Array, threshold: float, mean_scale: float, context: int, proportion: float
) -> Array:
    """Return the decisions of Kaldi's `compute-vad`."""
    loud = energy > threshold + mean_scale * float(energy.mean(dtype=np.float64))
    if not context:
        return loud
    near = count_near(np.ones_like(loud), context)
    return count_near(loud, context) >= near.astype(np.float32) * proportion


def count_near(marked: Array, reach: int) -> Array:
    """Return, for each frame, how many within `reach` of it are `marked`, itself included."""
    totals = np.cumsum(np.concatenate((np.zeros(reach + 1, bool), marked, np.zeros(reach, bool))))
    return totals[2 * reach + 1 :] - totals[: len(marked)]
