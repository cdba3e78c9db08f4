from statistics import fmean, pstdev

import numpy as np
import pytest

from svkit.calibration.norm import NormOptions, moments, normalise, probe_moments

RNG = np.random.default_rng(0)
RAW = 1.3
MODEL_V_COHORT, COHORT_V_TEST = RNG.normal(size=60), RNG.normal(1, 2, size=60)
COHORT_V_COHORT = RNG.normal(size=(60, 60))


def standard(score, others):
    return (score - fmean(others)) / pstdev(others)


def literal(method):
    z, t = standard(RAW, MODEL_V_COHORT), standard(RAW, COHORT_V_TEST)
    cohort_z = [standard(COHORT_V_TEST[m], np.delete(COHORT_V_COHORT[m], m)) for m in range(60)]
    closest = [standard(RAW, sorted(side)[-15:]) for side in (MODEL_V_COHORT, COHORT_V_TEST)]
    zt = standard(z, cohort_z)
    return {"none": RAW, "z": z, "t": t, "zt": zt, "s": (z + t) / 2, "as": fmean(closest)}[method]


@pytest.mark.parametrize("method", ["none", "z", "t", "zt", "s", "as"])
def test_each_method_follows_its_definition(method):
    options = NormOptions(method=method, top=0.25)
    own = moments(options, COHORT_V_COHORT, np.eye(60, dtype=bool)) if method == "zt" else None
    model = moments(options, MODEL_V_COHORT[None])
    test = probe_moments(options, COHORT_V_TEST[None], own)
    assert normalise(options, np.array([RAW]), model, test) == pytest.approx([literal(method)])


def test_a_cohort_of_equal_scores_gives_finite_ones():
    options = NormOptions(method="s")
    flat = moments(options, np.ones((1, 5)))
    assert np.isfinite(normalise(options, np.array([2.0]), flat, flat)).all()
