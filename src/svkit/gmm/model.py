"""The diagonal Gaussian mixture, its likelihoods and its sufficient statistics.

A Gaussian's log density is linear in a frame's *terms* `[1, x, x^2]`, so a block of frames meets
every Gaussian in one float32 product. `x` is measured from a centre near the data, since an offset
would otherwise use up float32's digits. *Moments* are the terms summed with posterior weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.errors import SvkitError
from svkit.long_arrays import pieces

BLOCK = 1024
"""Frames in one product. Blocks never span recordings, so rounding ignores the split into jobs."""

NEGLIGIBLE = 11.5
"""A Gaussian this many nats below a frame's best (a factor of 1e-5, which is float32's own error
in a posterior) is left out of the statistics. That is nine in ten of a large mixture's."""

LARGEST_VALUE = 1e12
"""Beyond this, a feature's square is too near the end of float32's range."""

_LOG_ZERO = -1e30


def worth_compiling(densities: float, recordings: int) -> bool:
    """Return whether a call that evaluates so many `densities` should use the numba kernels.

    Loading them takes most of a second. A large batch is part of a long job, which repays that;
    the few recordings of `svkit verify` never do.
    """
    return recordings > 3 and densities > 5e7


def expand(frames: Array, centre: Array) -> Array:
    """Return the float32 terms of `frames` (frames, dim) about `centre`, (frames, 1 + 2 dim)."""
    if frames.shape[1] != centre.shape[-1]:
        raise SvkitError(
            f"the features have {frames.shape[1]} dimensions, but the Gaussians have "
            f"{centre.shape[-1]}; use the front end that the mixture was trained with"
        )
    centred = np.subtract(frames, centre, dtype=np.float32)
    if not max(centred.max(), -centred.min()) < LARGEST_VALUE:
        raise SvkitError(
            "the features hold a NaN or a huge value; make them again, or rescale them"
        )
    return np.concatenate([np.ones((len(frames), 1), np.float32), centred, centred**2], axis=1)


def coefficients(weights: Array, means: Array, variances: Array) -> Array:
    """Return what multiplies the terms to give log(weight * density), (..., num_gauss, 1 + 2 dim).

    `means` are measured from the terms' centre. Leading axes stack mixtures.
    """
    linear = means / variances
    constant = np.log(weights, out=np.full(weights.shape, _LOG_ZERO), where=weights > 0)
    constant -= 0.5 * (np.log(2 * np.pi * variances) + means * linear).sum(axis=-1)
    return np.concatenate([constant[..., None], linear, -0.5 / variances], -1, dtype=np.float32)


def exponentiate(joint: Array, axis: int) -> Array:
    """Replace log values by their ratios to the largest along `axis`; return that, axis kept."""
    peak = joint.max(axis=axis, keepdims=True)
    joint -= peak
    # Denormal numbers would slow down everything that follows.
    np.exp(np.clip(joint, -40, 0, out=joint), out=joint)
    return peak


def log_sum_exp(joint: Array, axis: int) -> Array:
    """Return log(sum(exp(joint))) along `axis`, overwriting `joint`."""
    peak = exponentiate(joint, axis)
    return peak.squeeze(axis) + np.log(joint.sum(axis=axis))


def _add_moments(joint: Array, terms: Array, moments: Array) -> float:
    """Add a block's moments and return its log-likelihood, as `kernels.add_moments` does."""
    peak = exponentiate(joint, axis=1)
    joint *= joint > np.float32(np.exp(-NEGLIGIBLE))
    total = joint.sum(axis=1, keepdims=True)
    moments += joint.T @ (terms[:, : moments.shape[1]] / total)
    return float((peak + np.log(total)).sum(dtype=np.float64))


@dataclass(frozen=True, eq=False)
class DiagGmm:
    """A mixture: `weights` (num_gauss,), `means` and `variances` (num_gauss, dim)."""

    weights: Array
    means: Array
    variances: Array

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Return the mixture that `to_arrays` described; other names are ignored."""
        return cls(arrays["weights"], arrays["means"], arrays["variances"])

    def to_arrays(self) -> Arrays:
        """Return the parameters by name."""
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @cached_property
    def centre(self) -> Array:
        """The mixture's mean, about which its terms and moments are taken, (dim,)."""
        return (self.weights @ self.means).astype(np.float32)

    @cached_property
    def coefficients(self) -> Array:
        """What multiplies the terms to give log(weight * density), (num_gauss, 1 + 2 dim)."""
        return coefficients(self.weights, self.means - self.centre, self.variances)

    def blocks(
        self, frames: Array, order: Literal["C", "F"] = "C"
    ) -> Iterator[tuple[Array, Array]]:
        """Yield each block's terms, and log(weight * density) as (frames, num_gauss).

        The second is scratch space: the caller may overwrite it, and the next block does. In
        `order` F, NumPy reduces over Gaussians several times faster.
        """
        scratch = np.empty(min(BLOCK, len(frames)) * len(self.weights), np.float32)
        for piece in pieces(frames, BLOCK):
            terms = expand(piece, self.centre)
            joint = scratch[: len(terms) * len(self.weights)].reshape((len(terms), -1), order=order)
            yield terms, np.matmul(terms, self.coefficients.T, out=joint)

    def log_likelihoods(self, frames: Array) -> Array:
        """Return each frame's log density under the mixture, (frames,)."""
        parts = [log_sum_exp(joint, axis=1) for _, joint in self.blocks(frames, "F")]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def zero_moments(self, second_order: bool = True) -> Array:
        """Return the moments of no frames: float64 (num_gauss, 1 + dim, or 1 + 2 dim)."""
        num_gauss, dim = self.means.shape
        return np.zeros((num_gauss, 1 + dim * (1 + second_order)))

    def add_moments(self, frames: Array, moments: Array, compiled: bool = False) -> float:
        """Add the moments of `frames` to `moments`, and return their total log-likelihood."""
        add = _add_moments
        if compiled:
            from svkit.gmm import kernels

            add = kernels.add_moments
        blocks = self.blocks(frames, "C" if compiled else "F")
        return sum(add(joint, terms, moments) for terms, joint in blocks)

    def statistics(
        self, frames: Array, second_order: bool = False, compiled: bool = False
    ) -> Arrays:
        """Return float64 `counts` (num_gauss,), and uncentred `sums` (num_gauss, dim).

        `second_order` adds `squares`, shaped like `sums`. See `worth_compiling` for `compiled`.
        """
        moments = self.zero_moments(second_order)
        self.add_moments(frames, moments, compiled)
        return moments_about(moments, -self.centre)


def moments_about(moments: Array, origin: Array) -> Arrays:
    """Return `moments` by name, measured from `origin` (dim,) or (num_gauss, dim) instead of 0."""
    dim = origin.shape[-1]
    counts, sums, squares = np.split(moments, [1, 1 + dim], axis=1)
    moved = {"counts": counts[:, 0], "sums": sums - counts * origin}
    if squares.size:
        moved["squares"] = squares - (sums + moved["sums"]) * origin
    return moved
