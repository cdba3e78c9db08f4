"""The i-vector, ISV and JFA families, on data drawn from their own models."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import softmax
from scipy.stats import norm

from svkit.arrays import add, prefixed
from svkit.config.schema import build
from svkit.errors import SvkitError
from svkit.families import family_class
from svkit.io.kaldi_models import read_dubm
from svkit.system.background_files import write_arrays
from svkit.training.dataset import MemorySet, Recording

GAUSS, DIM = 16, 6
RNG = np.random.default_rng(0)
MEANS = RNG.normal(0, 12, (GAUSS, DIM))  # So far apart that no frame goes to the wrong Gaussian.
SESSION, SPEAKER = RNG.normal(0, 0.5, (GAUSS, DIM, 3)), RNG.normal(0, 0.2, (GAUSS, DIM, 4))
UBM = {"weights": np.full(GAUSS, 1 / GAUSS), "means": MEANS, "variances": np.ones((GAUSS, DIM))}


class SplitSet(MemorySet):
    """Summed by three jobs, whose shares cut through speakers."""

    def subset(self, indices):
        part = MemorySet.subset(self, indices)
        return SplitSet(part.recordings, [part.read(n) for n in range(len(part.recordings))])

    def sum(self, function, params):
        shares = np.array_split(np.arange(len(self.recordings)), 3)
        return add(MemorySet.subset(self, share).sum(function, params) for share in shares)


def speak(speakers, sessions, seed, length=300):
    """Return frames, and their recordings; the speakers take turns."""
    rng = np.random.default_rng(seed)
    voices = [
        SPEAKER @ rng.normal(size=4) + rng.normal(0, 0.1, MEANS.shape) for _ in range(speakers)
    ]
    frames, recordings = [], []
    for number in range(speakers * sessions):
        means = MEANS + voices[number % speakers] + SESSION @ rng.normal(size=3)
        frames.append(rng.normal(means[rng.integers(GAUSS, size=length)]).astype("f"))
        recordings.append(Recording(f"u{number:04}", f"s{number % speakers}", "", None, length))
    return frames, recordings


def make(name, settings, frames, recordings, kind=MemorySet, ubm=None):
    cls = family_class(name)
    options = build(cls.options_class, {"ubm": {"num_gauss": GAUSS}} | settings)
    data = kind(recordings, [{"frames": each} for each in frames])
    family = cls(options, prefixed("ubm", ubm) if ubm else cls.train(options, data, 0))
    return family.with_arrays(family.fit(kind(recordings, family.accumulate(frames)), 0))


def score_table(family, speakers=20):
    """Return (tests, models) scores; test t is of speaker t, who enrols with two recordings."""
    items = family.accumulate(speak(speakers, 3, seed=9)[0])
    models = family.enrol([items[s::speakers][1:] for s in range(speakers)], [None] * speakers)
    return np.array(family.scorer(models)(items[:speakers], [np.arange(speakers)] * speakers))


def angle(found, planted):
    found, planted = (each.reshape(GAUSS * DIM, -1) for each in (found, planted))
    return np.degrees(subspace_angles(found, planted).max())


SETTINGS = {
    "isv": {"isv": {"session_rank": 3}},
    "jfa": {"jfa": {"session_rank": 3, "speaker_rank": 4}},
    "ivector": {"ivector": {"rank": 10}, "backend": {"scoring": "plda"}},
}


@pytest.mark.parametrize("name", ["isv", "jfa"])
def test_planted_subspaces_are_recovered(name):
    family = make(name, SETTINGS[name], *speak(150, 4, seed=1), ubm=UBM)
    assert angle(family.arrays["session"], SESSION) < 3
    assert np.linalg.norm(family.arrays["session"]) == pytest.approx(np.linalg.norm(SESSION), 0.1)
    if name == "jfa":
        # Four sessions hardly show where a speaker lies within the session subspace.
        both = np.concatenate([family.arrays["speaker"], SESSION], axis=2)
        assert angle(both, np.concatenate([SPEAKER, SESSION], axis=2)) < 8


def test_the_total_variability_subspace_spans_speaker_and_session(tmp_path):
    from svkit.io.kaldi_models import write_dubm

    write_dubm(tmp_path / "ubm", **UBM)
    settings = {"ubm": {"start": str(tmp_path / "ubm"), "iterations": 0}, "ivector": {"rank": 7}}
    family = make("ivector", settings, *speak(400, 1, seed=2))
    assert angle(family.arrays["loadings"], np.concatenate([SESSION, SPEAKER], axis=2)) < 10


def test_the_linear_score_follows_its_formula():
    ubm = UBM | {"variances": np.random.default_rng(3).uniform(1, 4, (GAUSS, DIM))}
    family = make("isv", SETTINGS["isv"], *speak(10, 3, seed=3), ubm=ubm)
    (enrolment, test), _ = speak(1, 2, seed=4)
    deviations = np.sqrt(ubm["variances"])
    session = (family.arrays["session"] * deviations[:, :, None]).reshape(-1, 3)
    variances = ubm["variances"].ravel()

    def explain(frames, matrix):
        shares = softmax(norm.logpdf(frames[:, None], MEANS, deviations).sum(axis=2), axis=1)
        n = shares.sum(axis=0).repeat(DIM)
        f = (shares.T @ frames).ravel() - n * MEANS.ravel()
        precision = np.eye(matrix.shape[1]) + matrix.T * (n / variances) @ matrix
        return n, f, np.linalg.solve(precision, matrix.T @ (f / variances))

    diagonal = np.sqrt(variances / 4)
    z = explain(enrolment, np.c_[session, np.diag(diagonal)])[2][3:]
    n, f, x = explain(test, session)
    expected = diagonal * z / variances @ (f - n * (session @ x)) / len(test)

    models = family.enrol([family.accumulate([enrolment])], [None])
    ((score,),) = family.scorer(models)(family.accumulate([test]), [np.array([0])])
    assert score == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", SETTINGS)
def test_speakers_are_told_apart_whatever_the_jobs_or_the_batch(name, tmp_path):
    training = speak(50, 4, seed=5)
    family = make(name, SETTINGS[name], *training)
    scores = score_table(family)
    others = scores[~np.eye(20, dtype=bool)]
    # Without their session subspace ISV and JFA get about 0.6, and i-vectors without PLDA 0.87.
    assert np.mean(np.diag(scores)[:, None] > others) > (0.98 if name == "ivector" else 0.9)

    tolerance = 1e-3 * float(np.abs(scores).max())
    split = make(name, SETTINGS[name], *training, kind=SplitSet)
    np.testing.assert_allclose(score_table(split), scores, atol=tolerance)

    frames = speak(20, 3, seed=9)[0]
    model = family.enrol([[family.accumulate([frames[n]])[0] for n in (27, 47)]], [None])
    alone, none = family.scorer(model)(
        family.accumulate([frames[2]]) * 2, [np.array([0]), np.array([], int)]
    )
    assert alone[0] == pytest.approx(scores[2, 7], abs=tolerance / 10)
    assert len(none) == 0

    write_arrays(tmp_path, type(family), family.arrays)
    np.testing.assert_allclose(
        read_dubm(tmp_path / "final.dubm")[1], family.arrays["ubm/means"], 1e-5
    )


def test_ivector_training_hands_over_the_training_sets_vectors():
    frames, recordings = speak(10, 2, seed=6)
    cls = family_class("ivector")
    options = build(cls.options_class, SETTINGS["ivector"])
    data = MemorySet(recordings, [{"frames": each} for each in frames])
    arrays, vectors = cls.train_and_accumulate(options, data, 0)
    for number, item in enumerate(cls(options, arrays).accumulate(frames)):
        np.testing.assert_allclose(vectors.read(number)["vector"], item["vector"], atol=1e-4)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("case", ["few", "one file each", "copies", "constant", "one frame"])
def test_scant_data_is_adapted_to_with_a_message(name, case, caplog):
    frames, recordings = speak(3, 1 if case == "one file each" else 2, seed=7)
    if case == "copies":
        frames = [frames[0]] * 6
    if case == "constant":
        frames = [np.c_[each[:, 1:], np.ones(len(each), "f")] for each in frames]
    if case == "one frame":
        frames[0], recordings[0] = frames[0][:1], Recording("u0000", "s0", "", None, 1)
    settings = {"backend": {"scoring": "plda", "lda_dim": 50, "wccn": True}}
    family = make(name, settings if name == "ivector" else {}, frames, recordings)
    assert np.isfinite(score_table(family, 3)).all()
    assert ("two recordings" if case == "one file each" else "rank is lowered") in caplog.text


def test_a_size_beyond_the_limit_is_refused_before_training():
    with pytest.raises(SvkitError, match=r"lower ubm\.num_gauss or ivector\.rank"):
        settings = {"ubm": {"num_gauss": 4096}, "ivector": {"rank": 800}}
        build(family_class("ivector").options_class, settings)
