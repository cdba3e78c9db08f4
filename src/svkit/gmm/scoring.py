"""Mean log-likelihood ratios per frame of adapted models against their UBM.

Models are `offsets` (models, num_gauss, terms), each from `adaptation.offsets_from`. With p(g|x)
the UBM's posterior, a frame's likelihood ratio is the sum over g of p(g|x) exp(offset_g . terms).
Top-N scoring keeps the N likeliest g in both numerator and denominator. The UBM is evaluated once
a test; frames are then grouped by Gaussian, so that each group meets all models in one product.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svkit import long_arrays
from svkit.arrays import Array
from svkit.gmm.likelihood import mean_log_likelihoods
from svkit.gmm.model import DiagGmm, log_sum_exp, worth_compiling

_BATCH_FRAMES = 16384
_RATIOS_AT_ONCE = 2**21
_FETCH_COST = 16
"""Fetching one Gaussian of a model costs about as much as evaluating it for this many frames."""
_LOOP_COST = 2000
"""The overhead of the NumPy calls for one Gaussian of one batch, counted in evaluations."""
_SAFE_RATIO = 1e26
"""A frame's ratio beyond this, either way, may have been clamped, and is redone in logarithms."""


def exact_scores(
    ubm: DiagGmm, offsets: Array, tests: Sequence[Array], wanted: Sequence[Array]
) -> list[Array]:
    """Return each test's scores against its `wanted` models, using every Gaussian."""
    scores = [np.empty(len(models)) for models in wanted]
    for frames, models, result in zip(tests, wanted, scores, strict=True):
        for first in range(0, len(models), 64):
            some = offsets[models[first : first + 64]]
            mixtures = np.tile(ubm.coefficients, (1 + len(some), 1, 1))
            mixtures[1:, :, : some.shape[2]] += some
            likelihoods = mean_log_likelihoods(mixtures, ubm.centre, frames)
            result[first : first + 64] = likelihoods[1:] - likelihoods[0]
    return scores


def top_scores(
    ubm: DiagGmm, offsets: Array, tests: Sequence[Array], wanted: Sequence[Array], top_n: int
) -> list[Array]:
    """Return each test's scores against its `wanted` models, from `top_n` Gaussians a frame."""
    batches = list(_batches(tests, wanted, len(ubm.weights) * _FETCH_COST / top_n))
    work = sum(
        top_n * batch.num_frames * len(batch.models) + _LOOP_COST * len(ubm.weights)
        for batch in batches
    )
    compiled = worth_compiling(work, len(tests))
    totals = [np.zeros(len(models)) for models in wanted]
    for batch in batches:
        sums = _sum_log_ratios(ubm, offsets, batch, top_n, compiled)
        for test, row in zip(batch.tests, sums, strict=True):
            totals[test] += row[np.searchsorted(batch.models, wanted[test])]
    return [total / len(frames) for total, frames in zip(totals, tests, strict=True)]


@dataclass
class _Batch:
    """Pieces of `tests` that are scored together, against every model that any of them wants."""

    models: Array
    tests: list[int]
    pieces: list[Array]
    num_frames: int


def _batches(tests: Sequence[Array], wanted: Sequence[Array], fetch: float) -> Iterator[_Batch]:
    """Yield batches of tests that want similar models.

    A batch fetches each model from memory once, at a cost equal to scoring `fetch` frames, but it
    also computes scores that no trial wants. A test joins a batch if that lowers the total cost.
    """
    batch = None
    needed = (test for test, models in enumerate(wanted) if len(models))
    # Tests that want nearly the same models have nearly the same mean index.
    for test in sorted(needed, key=lambda test: wanted[test].mean()):
        models = wanted[test]
        for piece in long_arrays.pieces(tests[test], _BATCH_FRAMES):
            if batch and (together := batch.num_frames + len(piece)) <= _BATCH_FRAMES:
                union = np.union1d(batch.models, models)
                apart = len(batch.models) * (batch.num_frames + fetch)
                apart += len(models) * (len(piece) + fetch)
                if len(union) * (together + fetch) <= apart:
                    batch = _Batch(union, [*batch.tests, test], [*batch.pieces, piece], together)
                    continue
            if batch:
                yield batch
            batch = _Batch(models, [test], [piece], len(piece))
    if batch:
        yield batch


def _select(ubm: DiagGmm, pieces: Sequence[Array], top_n: int) -> tuple[Array, Array, Array]:
    """Return the frames' terms, likeliest Gaussians and log posteriors, (frames, top_n) each."""
    all_terms, all_best, all_joint = [], [], []
    for terms, joint in (block for piece in pieces for block in ubm.blocks(piece)):
        rows = np.arange(len(joint))
        best = np.empty((top_n, len(joint)), np.uint16)
        values = np.empty(best.shape, np.float32)
        # For the usual few Gaussians, this is ten times faster than a partition.
        for rank in range(top_n):
            best[rank] = columns = joint.argmax(axis=1)
            values[rank] = joint[rows, columns]
            joint[rows, columns] = -np.inf
        all_terms.append(terms)
        all_best.append(best.T)
        values -= values[0]
        all_joint.append((values - np.log(np.exp(values).sum(axis=0))).T)
    return np.concatenate(all_terms), np.concatenate(all_best), np.concatenate(all_joint)


def _sum_log_ratios(
    ubm: DiagGmm, offsets: Array, batch: _Batch, top_n: int, compiled: bool
) -> Array:
    """Return the frames' log ratios summed over each piece, (pieces, batch's models)."""
    evaluate, sum_logs = _likelihood_ratios, _sum_logs
    if compiled:
        from svkit.gmm import kernels

        evaluate, sum_logs = kernels.likelihood_ratios, kernels.sum_logs
        # numba would compile once for each of writable and read-only.
        offsets = np.ascontiguousarray(offsets).view()
        offsets.flags.writeable = False
    terms, best, log_posteriors = _select(ubm, batch.pieces, top_n)
    order = np.argsort(best, axis=None, kind="stable")
    ends = np.cumsum(np.bincount(best.ravel(), minlength=len(ubm.weights)))
    pairs = order // top_n, log_posteriors.ravel()[order], ends
    bounds = np.cumsum([len(piece) for piece in batch.pieces])[:-1]
    sums = np.zeros((len(batch.pieces), len(batch.models)))
    step = _RATIOS_AT_ONCE // len(terms) // 16 * 16
    for first in range(0, len(batch.models), step):
        models = batch.models[first : first + step].astype(np.int64)
        tile = sums[:, first : first + step]
        ratios = evaluate(offsets, models, terms, *pairs)
        if ratios.max() > _SAFE_RATIO or ratios.min() < 1 / _SAFE_RATIO:
            for t in np.flatnonzero(np.maximum(ratios, 1 / ratios).max(axis=1) > _SAFE_RATIO):
                exponents = offsets[models[:, None], best[t]] @ terms[t, : offsets.shape[2]]
                piece = np.searchsorted(bounds, t, side="right")
                tile[piece] += log_sum_exp(exponents + log_posteriors[t], axis=1)
                ratios[t] = 1
        tile += [sum_logs(part)[: len(models)] for part in np.split(ratios, bounds)]
    return sums


def _sum_logs(values: Array) -> Array:
    return np.log(values, out=values).sum(axis=0, dtype=np.float64)


def _likelihood_ratios(
    offsets: Array, models: Array, terms: Array, frames: Array, log_posteriors: Array, ends: Array
) -> Array:
    """Return each frame's likelihood ratio, (len(terms), at least len(models)), clamped to e^80.

    `frames` and `log_posteriors` list the selected pairs of frame and Gaussian, in the Gaussians'
    order; those of Gaussian g stop at `ends[g]`.
    """
    ratios = np.zeros((len(terms), len(models)), np.float32)
    terms = terms[:, : offsets.shape[2]]
    # A run of models, as in identification, needs no copy.
    is_run = models[-1] - models[0] == len(models) - 1
    chosen = slice(models[0], models[-1] + 1) if is_run else models
    for g, (start, end) in enumerate(zip([0, *ends[:-1].tolist()], ends.tolist(), strict=True)):
        if start < end:
            rows = frames[start:end]
            exponents = terms[rows] @ offsets[chosen, g].T
            exponents += log_posteriors[start:end, None]
            ratios[rows] += np.exp(exponents.clip(-80, 80, out=exponents), out=exponents)
    return ratios
