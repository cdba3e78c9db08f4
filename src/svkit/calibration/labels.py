"""Doubts about a corpus's speaker labels, from the scores of its recordings against its speakers.

Most labels are taken to be right, so the corpus calibrates its own scores. That works whatever
the model's calibration, and whatever setting the recordings share.
"""

import math
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.calibration.logistic import fit_logistic
from svkit.errors import SvkitError

MIN_JUDGED = 6
"""The fewest recordings of speakers with several that can calibrate."""

_LEAST_LLR = 3.0  # A recording is doubted from odds of 20 to 1 against its label.
_OUTSIDER = 0.3  # The prior that a mislabelled voice is not in the corpus at all.
_ONE_PERSON = 0.6  # Of the log ratio that two speakers' recordings get from their own models.
_MOST_NONTARGETS = 200_000
_ROUNDS = 3
_BLOCK = 1024


class Doubts(NamedTuple):
    """Indices of recordings and speakers, and natural-log likelihood ratios, strongest first."""

    recordings: list[tuple[int, int | None, float]]
    """A recording, the speaker that it resembles if any, and the ratio against its label."""
    pairs: list[tuple[int, int, float]]
    """Two speakers, and the typical ratio of each one's recordings for being the other's."""


def find_doubts(scores: Array, speaker: Array) -> Doubts:
    """Return the doubts that `scores` (recordings, speakers) raise, and overwrite those.

    `speaker` holds each recording's label, in rising order, and every speaker has a recording. The
    score against one's own speaker comes from a model made without that recording, or is NaN.
    """
    rows, count = np.arange(len(speaker)), scores.shape[1]
    members = np.split(rows, np.flatnonzero(np.diff(speaker)) + 1)
    own = _centre(scores, speaker, members)
    # The typical score of one speaker's recordings against another, and against themselves.
    across = np.array([np.median(scores[each], axis=0) for each in members])
    across = (across + across.T) / 2
    within = np.nan_to_num([np.median(own[each]) for each in members], nan=np.nanmedian(own))

    each_prior = math.log((1 - _OUTSIDER) / (count - 1))
    # Wrong labels flatten the calibration, so each round leaves out the last one's suspects.
    doubted, same = np.zeros(len(own), bool), np.eye(count, dtype=bool)
    cells = np.random.default_rng(0).integers(scores.size, size=min(scores.size, _MOST_NONTARGETS))
    row, column = np.divmod(cells, count)
    pairs: list[tuple[int, int, float]] = []
    for _ in range(_ROUNDS):
        targets = own[np.isfinite(own) & ~doubted]
        others = scores[row, column][~doubted[row] & ~same[speaker[row], column]]
        if not (len(targets) and len(others)):  # It is all one person.
            break
        examples = np.r_[targets, others][:, None]
        is_target = np.arange(len(examples)) < len(targets)
        (slope,), offset = fit_logistic(examples, is_target, nonnegative=True)
        if not slope:
            raise SvkitError(
                "the recordings sound no more like their own speakers than like the others, so "
                "either most labels are wrong or the model does not suit this audio"
            )
        blocks = (slope * scores[at : at + _BLOCK] + offset for at in range(0, len(own), _BLOCK))
        anyone = np.concatenate([np.logaddexp.reduce(block, axis=1) for block in blocks])
        elsewhere = np.logaddexp(anyone + each_prior, math.log(_OUTSIDER))
        against = elsewhere - (slope * own + offset)
        doubted = against > _LEAST_LLR
        pairs = _one_person(slope * across + offset, slope * within + offset, np.bincount(speaker))
        same = np.eye(count, dtype=bool)
        for first, second, _ in pairs:
            same[first, second] = same[second, first] = True

    found: list[tuple[int, int | None, float]] = []
    for index in sorted(np.flatnonzero(doubted).tolist(), key=lambda index: -against[index]):
        best = int(scores[index].argmax())
        if not same[best, speaker[index]]:
            # Of all who else it may be, name one who is likelier than the rest together.
            share = math.exp(slope * scores[index, best] + offset + each_prior - elsewhere[index])
            is_clear = share > 0.5 or count == 2
            found.append((index, best if is_clear else None, float(against[index])))
    return Doubts(found, pairs)


def _centre(scores: Array, speaker: Array, members: list[Array]) -> Array:
    """Put all speakers and recordings on one scale, and move the own scores out into the result."""
    rows, sizes = np.arange(len(speaker)), np.bincount(speaker)
    own = scores[rows, speaker].astype(np.float64)
    # Remove how well each model scores strangers, then how well strangers score each recording.
    scores[rows, speaker] = 0
    by_model = scores.sum(axis=0, dtype=np.float64) / (len(rows) - sizes)
    scores -= by_model
    scores[rows, speaker] = 0
    by_recording = scores.sum(axis=1, dtype=np.float64) / (len(sizes) - 1)
    scores -= by_recording[:, None]
    own -= by_model[speaker] + by_recording
    # More is expected of a match with a speaker whose own recordings are very much alike.
    typical = np.array([np.median(own[each]) for each in members]) - np.nanmedian(own)
    expected = 0.3 * np.nan_to_num(typical) * sizes / (sizes + 3)
    scores -= expected
    scores[rows, speaker] = -np.inf
    return own - expected[speaker]


def _one_person(across: Array, within: Array, sizes: Array) -> list[tuple[int, int, float]]:
    """Return the speakers whose recordings suit each other's model nearly as well as their own."""
    first, second = np.nonzero(np.triu(across > 1))
    ratios = across[first, second]
    # Among many speakers some are alike by chance, and more so if they have few recordings.
    fewer = np.maximum(np.minimum(sizes[first], sizes[second]), 3)
    by_chance = math.log(len(sizes) / 2) * np.sqrt(3 / fewer)
    kept = ratios > np.maximum(by_chance, _ONE_PERSON * (within[first] + within[second]) / 2)
    pairs = zip(first[kept].tolist(), second[kept].tolist(), ratios[kept].tolist(), strict=True)
    return sorted(pairs, key=lambda pair: -pair[2])
