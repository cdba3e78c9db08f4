"""The full-covariance Gaussian mixture, as Kaldi's speaker recipes use it.

A frame is evaluated only under the few Gaussians that the mixture's diagonal version finds
likeliest, and small posteriors are then dropped. Frames are grouped by Gaussian, so that each group
meets its covariance in one product.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.gmm.model import DiagGmm, exponentiate
from svkit.long_arrays import pieces

_BLOCK = 16384
"""Frames that are evaluated together, from as many recordings as that takes."""


class Alignment(NamedTuple):
    """Some `frames`, their log `likelihoods`, and the Gaussians that each was evaluated under.

    `gaussians` and their `posteriors` are (frames, selected).
    """

    frames: Array
    likelihoods: Array
    gaussians: Array
    posteriors: Array


@dataclass(frozen=True, eq=False)
class FullGmm:
    """A mixture: `weights` (gauss,), `means` (gauss, dim) and `covariances` (gauss, dim, dim).

    `num_select` and `min_posterior` are Kaldi's --num-gselect and --min-post.
    """

    weights: Array
    means: Array
    covariances: Array
    num_select: int = 20
    min_posterior: float = 0.025

    @classmethod
    def from_diagonal(cls, gmm: DiagGmm) -> Self:
        """Return the same mixture, with its variances as matrices."""
        return cls(gmm.weights, gmm.means, gmm.variances[:, None] * np.eye(gmm.means.shape[1]))

    @classmethod
    def from_arrays(cls, arrays: Arrays, *selection: Any) -> Self:
        """Return the mixture that `to_arrays` described, with `num_select` and `min_posterior`."""
        return cls(arrays["weights"], arrays["means"], arrays["covariances"], *selection)

    def to_arrays(self) -> Arrays:
        """Return the parameters by name, with those of the diagonal version."""
        return self.diagonal.to_arrays() | {"covariances": self.covariances}

    @cached_property
    def diagonal(self) -> DiagGmm:
        """The mixture without its correlations, as Kaldi's fgmm-global-to-gmm gives it."""
        return DiagGmm(self.weights, self.means, self.covariances.diagonal(0, 1, 2).copy())

    @cached_property
    def whiteners(self) -> Array:
        """Lower triangular W (gauss, dim, dim), with W W' the inverse of each covariance."""
        return np.linalg.cholesky(np.linalg.inv(self.covariances)).astype(np.float32)

    def align(self, frames: Array) -> Alignment:
        """Return the alignment of a block of frames."""
        count = min(self.num_select, len(self.weights))
        blocks = self.diagonal.blocks(frames)
        selected = [np.argpartition(joint, -count)[:, -count:].astype("u2") for _, joint in blocks]
        gaussians, means = np.concatenate(selected), self.means.astype(np.float32)
        joint = np.empty(gaussians.shape, np.float32)
        for gauss, places in _by_gaussian(gaussians.ravel()):
            white = (frames[places // count] - means[gauss]) @ self.whiteners[gauss]
            joint.ravel()[places] = -0.5 * np.vecdot(white, white)
        scales = np.log(self.whiteners.diagonal(0, 1, 2) / np.sqrt(2 * np.pi)).sum(axis=1)
        joint += (np.log(np.maximum(self.weights, 1e-30)) + scales)[gaussians]
        peak = exponentiate(joint, axis=1)
        total = joint.sum(axis=1, keepdims=True)
        # The likeliest Gaussian, whose value is now 1, is always kept.
        joint *= joint >= np.minimum(self.min_posterior * total, 1)
        joint /= joint.sum(axis=1, keepdims=True)
        return Alignment(frames, (peak + np.log(total))[:, 0], gaussians, joint)

    def log_likelihoods(self, frames: Array) -> Array:
        """Return each frame's log density under its selected Gaussians, (frames,)."""
        return np.concatenate([self.align(piece).likelihoods for piece in pieces(frames, _BLOCK)])

    def statistics(self, recordings: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
        """Yield each recording's float64 counts (gauss,) and uncentred sums (gauss, dim)."""
        from scipy.sparse import csc_array

        counts, sums = np.zeros(len(self.weights)), np.zeros(self.means.shape)
        for block, parts in _blocks(recordings):
            _, _, gaussians, posteriors = self.align(block)
            for rows, ends_recording in parts:
                frame, place = posteriors[rows].nonzero()
                pairs = posteriors[rows][frame, place], (gaussians[rows][frame, place], frame)
                matrix = csc_array(pairs, (len(counts), rows.stop - rows.start), np.float64)
                counts, sums = counts + matrix.sum(axis=1), sums + matrix @ block[rows]
                if ends_recording:
                    yield counts, sums
                    counts, sums = np.zeros_like(counts), np.zeros_like(sums)

    def moments(self, recordings: Iterable[Array]) -> Arrays:
        """Return the E step's addable statistics, measured from each Gaussian's mean."""
        counts, sums = np.zeros(len(self.weights)), np.zeros(self.means.shape)
        scatters, likelihood = np.zeros(self.covariances.shape), 0.0
        for block, _ in _blocks(recordings):
            _, likelihoods, gaussians, posteriors = self.align(block)
            likelihood += likelihoods.sum(dtype=np.float64)
            frame, place = posteriors.nonzero()
            for gauss, pairs in _by_gaussian(gaussians[frame, place]):
                shares = posteriors[frame[pairs], place[pairs]]
                centred = np.subtract(block[frame[pairs]], self.means[gauss], dtype=np.float32)
                counts[gauss] += shares.sum()
                sums[gauss] += shares @ centred
                scatters[gauss] += (centred.T * shares) @ centred
        totals = {"counts": counts, "sums": sums, "scatters": scatters}
        return totals | {"likelihood": np.array(likelihood)}

    def maximise(self, moments: Arrays, floor: Array, prior_frames: float) -> FullGmm:
        """Return the mixture that summed `moments` give.

        Each Gaussian counts `prior_frames` more, drawn from its present diagonal version, so that
        one with few frames stays near that. `floor` (dim,) is added to every variance.
        """
        counts = moments["counts"] + prior_frames + 1e-10
        shifts = moments["sums"] / counts[:, None]
        prior = prior_frames * self.from_diagonal(self.diagonal).covariances
        covariances = (moments["scatters"] + prior) / counts[:, None, None]
        covariances += np.diag(floor) - shifts[:, :, None] * shifts[:, None]
        weights = np.maximum(moments["counts"], 1)
        settings = self.num_select, self.min_posterior
        return FullGmm(weights / weights.sum(), self.means + shifts, covariances, *settings)


def _by_gaussian(gaussians: Array) -> Iterator[tuple[int, Array]]:
    """Yield each Gaussian that occurs, with its places in `gaussians`."""
    order = np.argsort(gaussians, kind="stable")
    for gauss, places in enumerate(np.split(order, np.cumsum(np.bincount(gaussians)))):
        if len(places):
            yield gauss, places


def _blocks(recordings: Iterable[Array]) -> Iterator[tuple[Array, list[tuple[slice, bool]]]]:
    """Yield blocks of frames, with each recording's rows there and whether they are its last."""
    held: list[Array] = []
    parts: list[tuple[slice, bool]] = []
    for frames in recordings:
        for number, piece in enumerate(pieces(frames, _BLOCK), 1):
            start = parts[-1][0].stop if parts else 0
            held.append(piece)
            parts.append((slice(start, start + len(piece)), number * _BLOCK >= len(frames)))
            if start + len(piece) >= _BLOCK:
                yield np.concatenate(held, dtype=np.float32), parts
                held, parts = [], []
    if held:
        yield np.concatenate(held, dtype=np.float32), parts
