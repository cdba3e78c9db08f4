"""Joint factor analysis: what a speaker's recordings share, apart from their sessions.

Recording h of a speaker has the Gaussian means `m + V y + D z + U x_h`, with standard normal
factors (Kenny et al., 2007). Inter-session variability modelling (Vogt and Sridharan, 2008) is the
same without V. D is that of MAP adaptation: D^2 = Sigma / relevance. Units and shapes are those of
`svkit.subspace.subspace`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from svkit.arrays import Array
from svkit.subspace.subspace import Subspace


@dataclass(frozen=True)
class Speakers:
    """The statistics of some speakers' recordings; speaker s has `sizes[s]` rows, in turn."""

    counts: Array
    sums: Array
    sizes: Sequence[int]

    @cached_property
    def rows(self) -> list[slice]:
        """Each speaker's rows."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.sizes]))]

    def pool(self, values: Array) -> Array:
        """Return each speaker's sum of `values`, which has a row for each recording."""
        return np.stack([values[rows].sum(axis=0) for rows in self.rows])

    def residuals(self, offsets: Array) -> Array:
        """Return `sums` centred on each speaker's own `offsets`, (speakers, gauss, dim)."""
        result = np.empty_like(self.sums)
        for rows, offset in zip(self.rows, offsets, strict=True):
            np.subtract(self.sums[rows], self.counts[rows, :, None] * offset, out=result[rows])
        return result


class FactorAnalysis:
    """Speaker models under the loadings U (`session`) and, for JFA, V (`speaker`)."""

    def __init__(self, relevance: float, session: Array, speaker: Array | None = None) -> None:
        self._relevance = relevance
        self._session = Subspace(session)
        self._joint = (
            self._session if speaker is None else Subspace(np.concatenate([speaker, session], 2))
        )

    def speaker_offsets(self, speakers: Speakers, passes: int) -> Array:
        """Return the posterior mean of `V y + D z`, (speakers, gauss, dim).

        Plain Gauss-Seidel steps between x, y and z crawl, because a shift common to all of a
        speaker's x_h is nearly the same thing as a change in z. So each pass solves for y, z and
        that shift together, with z integrated out, after solving for each x_h. One pass is exact
        for a speaker with one recording.
        """
        session, joint, rank = self._session, self._joint, self._session.rank
        counts, sums = speakers.pool(speakers.counts), speakers.pool(speakers.sums)
        # Integrating z out leaves this share of each Gaussian's statistics.
        kept = self._relevance / (counts + self._relevance)
        prior = np.ones((len(counts), joint.rank), np.float32)
        prior[:, -rank:] = np.array(speakers.sizes)[:, None]
        cholesky = joint.factorise(kept * counts, prior)

        def solve_speakers(sums: Array, session_totals: Array | float) -> Array:
            projected = joint.project(kept[:, :, None] * sums)
            projected[:, -rank:] -= session_totals
            factors = joint.solve(cholesky, projected)
            offsets = sums - counts[:, :, None] * joint.offsets(factors)
            offsets /= (counts + self._relevance)[:, :, None]
            if joint is not session:
                factors[:, -rank:] = 0
                offsets += joint.offsets(factors)
            return offsets

        offsets = solve_speakers(sums, 0.0)
        if passes > 1 and max(speakers.sizes) > 1:
            sessions = session.factorise(speakers.counts), session.project(speakers.sums)
            for _ in range(passes - 1):
                factors = self._session_factors(speakers, offsets, *sessions)
                compensated = sums - self._session_sums(speakers, factors)
                offsets = solve_speakers(compensated, speakers.pool(factors))
        return offsets

    def compensate(self, counts: Array, sums: Array) -> Array:
        """Return `f - N U x` for recordings of unknown speakers; x is estimated against the UBM.

        A model's offsets times this, over the number of frames, is the linear score of Glembek et
        al. (2009).
        """
        offsets = self._session.offsets(self._session.factors(counts, sums))
        offsets *= counts[:, :, None]
        return np.subtract(sums, offsets, out=offsets)

    # U's products with a speaker's recordings reduce to one product per Gaussian and speaker.

    def _session_factors(
        self, speakers: Speakers, offsets: Array, cholesky: Array, projected: Array
    ) -> Array:
        each = offsets.swapaxes(0, 1) @ self._session.loadings
        explained = [speakers.counts[rows] @ each[:, s] for s, rows in enumerate(speakers.rows)]
        return self._session.solve(cholesky, projected - np.concatenate(explained))

    def _session_sums(self, speakers: Speakers, factors: Array) -> Array:
        weighted = np.stack([speakers.counts[rows].T @ factors[rows] for rows in speakers.rows], 1)
        return (weighted @ self._session.loadings.swapaxes(1, 2)).swapaxes(0, 1)
