"""Runs the chosen detector, and decides what to do where it cannot work."""

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.errors import NoSpeechError
from svkit.frontend.vad.energy import (
    DECIBEL,
    Levels,
    above_background,
    count_near,
    kaldi_rule,
    measure_levels,
)
from svkit.frontend.vad.frame_removal import remove_frames
from svkit.frontend.vad.options import VadOptions
from svkit.frontend.vad.parametric import unlike_noise

# A detector has failed if it keeps less than this share of what the energy detector keeps.
_LEAST_SHARE = 0.1
_LEAST_CONTRAST = 3 * DECIBEL


class _UnfitError(Exception):
    """The chosen detector cannot work on this recording; the message says why."""


def detect(
    vad_inputs: Arrays, options: VadOptions, frame_shift_ms: float
) -> tuple[Array, str | None]:
    """Return the bool mask of speech frames, and a fixed phrase if anything was unusual.

    `vad_inputs` holds `energy` (frames,), and `cepstra` and `other_energy` if `options` needs
    them. Raises `NoSpeechError` for a silent recording, or one with under `min_frames` of speech.
    """
    energy = vad_inputs["energy"]
    levels = measure_levels(energy)
    if not levels.audible.any():
        raise NoSpeechError("no speech: the recording is silent")
    speech = above_background(energy, levels, options.range_db, options.margin_db)
    note = None
    if levels.peak - levels.background < _LEAST_CONTRAST:
        note = "the level hardly varies, so the recording may be noise, not speech"
    try:
        speech = _chosen(vad_inputs, levels, speech, options)
    except _UnfitError as reason:
        note = f"the energy VAD stood in for the {options.method} VAD: {reason}"
    allowed = levels.audible
    if options.drop_rival:
        own = vad_inputs["other_energy"] <= energy + options.rival_margin_db * DECIBEL
        if (speech & own).sum() >= options.min_frames:
            speech, allowed = speech & own, allowed & own
        else:
            note = "the other channel dominates throughout, so no frames were dropped for it"
    if speech.sum() < options.min_frames:
        raise NoSpeechError(
            f"too little speech: {speech.sum()} of {len(speech)} frames, and vad.min_frames is "
            f"{options.min_frames}"
        )
    if reach := round(options.padding_ms / frame_shift_ms):
        speech |= allowed & (count_near(speech, reach) > 0)
    return speech, note


def count_speech(energy: Array) -> int:
    """Return how many frames hold speech, whatever a conf's VAD keeps; steady noise has none."""
    levels, usual = measure_levels(energy), VadOptions()
    if levels.peak - levels.background < _LEAST_CONTRAST:
        return 0
    return int(above_background(energy, levels, usual.range_db, usual.margin_db).sum())


def _chosen(vad_inputs: Arrays, levels: Levels, loud: Array, options: VadOptions) -> Array:
    """Return the decisions of `options.method`; `loud` are those of the energy detector."""
    energy = vad_inputs["energy"]
    match options.method:
        case "energy":
            return loud
        case "none":
            return np.ones_like(loud)
        case "gmm":
            speech = remove_frames(energy, levels.audible, options.alpha)
        case "parametric":
            speech = _parametric(vad_inputs["cepstra"], levels.audible, loud, options.noise_frames)
        case "kaldi":
            speech = kaldi_rule(
                energy,
                options.kaldi_threshold,
                options.kaldi_mean_scale,
                options.kaldi_context,
                options.kaldi_proportion,
            )
    if speech.sum() < max(options.min_frames, _LEAST_SHARE * loud.sum()):
        raise _UnfitError("it kept too few frames")
    return speech


def _parametric(cepstra: Array, audible: Array, loud: Array, noise_frames: int) -> Array:
    if not audible[:noise_frames].all():
        raise _UnfitError("the first frames hold digital silence")
    if loud[:noise_frames].mean() >= 0.5:
        raise _UnfitError("the first frames hold speech")
    speech, l_noise = unlike_noise(cepstra, noise_frames)
    if l_noise <= 0:
        raise _UnfitError("the noise model's log-likelihood is not positive")
    return speech & audible
