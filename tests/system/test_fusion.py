import numpy as np
import pytest

from svkit.system.conditions import Conditions
from svkit.system.conf import resolve
from svkit.system.fusion import Examples, Fusion, fit_fusion
from svkit.system.options import CalibrationOptions


def subsystems(only_fallback=False):
    narrow = {"band": {"needs": 0, "only_fallback": only_fallback}}
    return resolve(
        [{"subsystems": {"narrow": narrow, "wide": {"band": {"needs": 6000}}}}]
    ).subsystems


def trials(bands, sizes=1):
    bands, sizes, seconds = np.broadcast_arrays(bands, sizes, 5.0)
    return Conditions(bands, seconds, seconds, sizes)


def examples(bands, speakers=50, count=40_000):
    """Independent unit Gaussians d apart, whose log-likelihood ratio is d * score - d^2 / 2."""
    rng = np.random.default_rng(0)
    target, bands = rng.random(count) < 0.3, np.resize(bands, count)
    wide = np.where(bands >= 6000, rng.normal(2.0 * target), np.nan)
    scores = {"narrow": rng.normal(1.0 * target), "wide": wide}
    return Examples(scores, target, trials(bands), rng.integers(speakers, size=count))


def test_each_band_gets_the_true_likelihood_ratio():
    options = CalibrationOptions(fusion="learnt")
    fusion = fit_fusion(examples([4000, 8000]), subsystems(), options)
    scores = {"narrow": np.array([1.5, 1.5]), "wide": np.array([np.nan, 0.5])}
    ratios = fusion.apply(scores, trials([4000, 8000], [1, 5]))
    assert fusion.calibrated
    assert ratios == pytest.approx([1.5 - 0.5, 1.5 - 0.5 + 2 * 0.5 - 2], abs=0.15)


def test_the_ratio_follows_the_amount_of_speech():
    """Targets lie 1 apart from strangers in 1 s of speech, and 3 apart in 20 s."""
    rng = np.random.default_rng(0)
    target, seconds = rng.random(40_000) < 0.3, rng.choice([1.0, 20.0], 40_000)
    scores = {"narrow": rng.normal(np.where(seconds == 1, 1, 3) * target)}
    ones = np.ones(len(target))
    found = Examples(
        scores, target, Conditions(ones, seconds, seconds, ones), rng.integers(50, size=40_000)
    )
    fusion = fit_fusion(found, subsystems()[:1], CalibrationOptions())
    seconds, ones = np.array([0.5, 1, 20, 600]), np.ones(4)
    ratios = fusion.apply({"narrow": 2.5 * ones}, Conditions(ones, seconds, seconds, ones))
    assert ratios == pytest.approx([2.5 - 0.5] * 2 + [3 * 2.5 - 4.5] * 2, abs=0.4)  # It is shrunk.
    narrower = fusion.apply({"narrow": 2.5 * ones}, Conditions(ones / 2, seconds, seconds, ones))
    assert np.ptp(narrower) == 0


def test_a_fallback_is_read_only_where_nothing_wider_is():
    bands = trials([4000, 8000])
    assert list(Fusion.mean(subsystems(True)).reads("narrow", bands)) == [True, False]
    without_wide_data = fit_fusion(examples([4000]), subsystems(True), CalibrationOptions())
    assert list(without_wide_data.reads("narrow", bands)) == [True, True]
    assert not without_wide_data.reads("wide", bands).any()


def test_few_speakers_leave_the_plain_mean(caplog):
    fusion = fit_fusion(examples([8000], speakers=3), subsystems(), CalibrationOptions())
    scores = {"narrow": np.array([1.0]), "wide": np.array([3.0])}
    assert not fusion.calibrated
    assert fusion.apply(scores, trials([8000])) == [2.0]
    assert "not calibrated" in caplog.text
