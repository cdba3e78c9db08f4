"""MAP adaptation and scoring, against the formulas of Reynolds, Quatieri and Dunn (2000)."""

import numpy as np
import pytest
from gmm.test_ubm import draw, mixture
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from svkit.arrays import prefixed
from svkit.config.schema import build
from svkit.families.gmm_ubm import GmmUbm, GmmUbmOptions
from svkit.gmm import scoring
from svkit.gmm.model import DiagGmm
from svkit.training.dataset import MemorySet, Recording


def joint(gmm, frames):
    densities = norm.logpdf(frames[:, None].astype(float), gmm.means, np.sqrt(gmm.variances))
    return np.log(gmm.weights) + densities.sum(axis=2)


def adapted(ubm, frames, relevance, parts):
    """Equations 7 to 14."""
    posteriors = softmax(joint(ubm, frames), axis=1)
    counts = posteriors.sum(axis=0)
    first, second = (posteriors.T @ frames.astype(float) ** p / counts[:, None] for p in (1, 2))
    alpha = counts / (counts + relevance)
    weights, means, variances, a = ubm.weights, ubm.means, ubm.variances, alpha[:, None]
    if "weights" in parts:
        weights = alpha * counts / len(frames) + (1 - alpha) * weights
    if "means" in parts:
        means = a * first + (1 - a) * ubm.means
    if "variances" in parts:
        variances = a * second + (1 - a) * (ubm.variances + ubm.means**2) - means**2
    return DiagGmm(weights / weights.sum(), means, variances)


def ratio(speaker, ubm, frames, top_n):
    best = np.argsort(-joint(ubm, frames), axis=1)[:, :top_n]
    own, other = (np.take_along_axis(joint(each, frames), best, 1) for each in (speaker, ubm))
    return np.mean(logsumexp(own, axis=1) - logsumexp(other, axis=1))


@pytest.mark.parametrize(("top_n", "compiled"), [(None, False), (3, False), (3, True)])
@pytest.mark.parametrize("parts", [["means"], ["weights"], ["means", "weights", "variances"]])
def test_scores_follow_the_formulas(parts, top_n, compiled, monkeypatch):
    monkeypatch.setattr(scoring, "worth_compiling", lambda *_: compiled)
    rng = np.random.default_rng(0)
    ubm = mixture(rng, 12, 4, offset=5)
    voices = [DiagGmm(ubm.weights, rng.normal(ubm.means, 0.5), ubm.variances) for _ in range(19)]
    speakers = [[draw(v, 90, rng) for _ in range(1 + n % 3)] for n, v in enumerate(voices)]
    tests = [
        draw(voice, count, rng) for voice, count in zip(voices, (1, 70, 1300, 40), strict=False)
    ]
    wanted = [np.array(each, int) for each in (range(19), [2, 17], range(5, 9), [])]

    settings = {"map": {"relevance": 9, "adapt": parts}, "scoring": {"top_n": top_n}}
    family = GmmUbm(build(GmmUbmOptions, settings), prefixed("final", ubm.to_arrays()))
    models = family.enrol(list(map(family.accumulate, speakers)), [None] * 19)
    found = family.scorer(models)(tests, wanted)

    literal = [adapted(ubm, np.concatenate(files), 9, parts) for files in speakers]
    for frames, chosen, scores in zip(tests, wanted, found, strict=True):
        expected = [ratio(literal[index], ubm, frames, top_n) for index in chosen]
        assert scores == pytest.approx(expected, abs=2e-4)


def test_the_enrolment_picks_the_genders_ubm():
    rng = np.random.default_rng(1)
    ubms = {"female": mixture(rng), "male": mixture(rng)}
    arrays = {k: v for n, u in ubms.items() for k, v in prefixed(n, u.to_arrays()).items()}
    family = GmmUbm(build(GmmUbmOptions, {"scoring": {"top_n": None}}), arrays)
    enrolment, test = draw(ubms["male"], 200, rng), draw(ubms["female"], 100, rng)
    models = family.enrol([family.accumulate([enrolment])] * 3, ["f", "m", None])
    expected = [
        ratio(adapted(ubms[name], enrolment, 16, ["means"]), ubms[name], test, None)
        for name in ("female", "male", "male")
    ]
    assert family.scorer(models)([test], [np.arange(3)])[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("genders", "names"), [("fm", ["female", "male"]), ([None] * 2, ["final"])]
)
def test_a_ubm_for_each_gender_takes_labels(genders, names, caplog):
    items = [{"frames": np.random.default_rng(n).normal(9 * n, 1, (500, 2))} for n in range(2)]
    data = MemorySet([Recording(str(n), str(n), "", g, 500) for n, g in enumerate(genders)], items)
    options = build(GmmUbmOptions, {"ubm": {"per_gender": True, "num_gauss": 1}})
    ubms = GmmUbm(options, GmmUbm.train(options, data, 0)).ubms
    assert list(ubms) == names
    means = [ubm.means.mean() for ubm in ubms.values()]
    assert means == pytest.approx([0, 9] if len(names) == 2 else [4.5], abs=0.2)
    assert ("one pooled UBM" in caplog.text) == (len(names) == 1)
