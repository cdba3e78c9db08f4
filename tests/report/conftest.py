import numpy as np
import pytest
from support import trials_of

from svkit.report.scored import ScoredTrials


@pytest.fixture
def make_scored():
    """Return a maker of every model against every test, where women's scores lie 5 higher."""

    def make(speakers=8, takes=6, seed=0, prefix="s"):
        people = [f"{prefix}{number}" for number in range(speakers)]
        rows = [(a, b, take) for a in people for b in people for take in range(takes)]
        enrol, spoken, take = zip(*rows, strict=True)
        tests = [f"{b}-{number}" for _, b, number in rows]
        trials = trials_of(enrol, tests, np.equal(enrol, spoken))
        scores = np.random.default_rng(seed).normal(size=len(rows)) + 2.5 * trials.target
        return ScoredTrials(
            trials,
            scores + 5 * (trials.enrol % 2),
            genders=["mf"[number % 2] for number in range(speakers)],
            conditions={"early": np.less(take, 2), "impostors": ~trials.target},
        )

    return make
