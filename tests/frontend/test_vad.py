"""Every detector on signals as people have them, and where each one has to give way."""

import warnings

import numpy as np
import pytest
from frontend.material import front_end, sixteen_bit, truth, utterance
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

from svkit.errors import UnusableError
from svkit.frontend.vad.frame_removal import fit_three_gaussians, remove_frames

SAMPLES, SECOND = utterance(8000), np.zeros(8000, np.float32)
METHODS = ["energy", "gmm", "parametric", "kaldi"]
CHANGES = {
    "none": lambda x: x,
    "40 dB down": lambda x: sixteen_bit(x / 100),
    "zeros after": lambda x: np.concatenate((x, SECOND)),
    "zeros before": lambda x: np.concatenate((SECOND, x)),
    "DC offset": lambda x: x + 0.2,
    "DC offset and zeros": lambda x: np.concatenate((SECOND, x)) + np.float32(0.2),
    "clipping": lambda x: np.clip(20 * x, -1, 1),
}


def decide(samples, other_channel=None, **vad):
    ours = front_end("techila", vad={"method": "energy"} | vad)
    return ours.detect(ours.analyse(samples, other_channel)[1])


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("method", METHODS)
def test_decisions_stay_sensible_and_features_finite(method, change):
    ours = front_end("techila", vad={"method": method})
    static, vad_inputs = ours.analyse(CHANGES[change](SAMPLES))
    speech, _ = ours.detect(vad_inputs)
    assert np.isfinite(ours.finish(static, speech)).all()
    if change in ("zeros before", "DC offset and zeros"):
        assert not speech[:97].any()
        speech = speech[100:]
    assert not speech[341:].any()
    speech, expected = speech[:338], truth(338)
    assert speech[expected].mean() > (0.35 if method == "gmm" else 0.95)
    # The published rules keep pauses: Kaldi's when the level moves, the paper's by chance.
    if method != "kaldi" or change in ("none", "DC offset"):
        assert speech[~expected].mean() < (0.5 if method == "parametric" else 0.1)


@pytest.mark.parametrize("method", [*METHODS, "none"])
@pytest.mark.parametrize("level", [0, 0.123])
def test_silence_is_unusable(method, level):
    with pytest.raises(UnusableError, match="silent"):
        decide(np.full(24000, level, np.float32), method=method)


def test_a_click_is_too_little_speech_and_does_not_hide_real_speech():
    click = np.zeros(8000, np.float32)
    click[4000] = 1
    with pytest.raises(UnusableError, match=r"vad\.min_frames"):
        decide(click)
    speech, _ = decide(np.concatenate((SAMPLES / 100, click)))
    assert speech[:338][truth(338)].all()


def test_a_little_speech_in_a_long_recording_is_found():
    energy = np.random.default_rng(0).normal(10, 0.1, 500_000).astype(np.float32)
    energy[1000:2000] += 8
    assert_array_equal(np.flatnonzero(front_end().detect({"energy": energy})[0]), range(1000, 2000))


@pytest.mark.parametrize("method", METHODS)
def test_heavy_noise_leaves_frames_to_score(method):
    noise = np.random.default_rng(0).standard_normal(len(SAMPLES)) * SAMPLES.std()
    assert decide(SAMPLES + 10 ** (8 / 20) * noise, method=method)[0].sum() >= 30


def test_steady_noise_is_remarked_on():
    assert "may be noise" in decide(np.random.default_rng(0).normal(0, 0.1, 16000))[1]


@pytest.mark.parametrize(
    ("samples", "reason"),
    [(np.concatenate((SECOND, SAMPLES)), "digital silence"), (SAMPLES[4400:], "hold speech")],
)
def test_parametric_vad_gives_way_without_leading_noise(samples, reason):
    speech, note = decide(samples, method="parametric")
    assert reason in note
    assert_array_equal(speech, decide(samples)[0])


def test_parametric_vad_gives_way_when_its_threshold_fails():
    ours = front_end("sanderson")
    vad_inputs = ours.analyse(SAMPLES)[1]
    assert "not positive" in ours.detect(vad_inputs | {"cepstra": 6 * vad_inputs["cepstra"]})[1]
    like_noise = np.resize(vad_inputs["cepstra"][:10], vad_inputs["cepstra"].shape)
    speech, note = ours.detect(vad_inputs | {"cepstra": like_noise})
    assert "too few" in note
    assert speech[:338][truth(338)].all()


def three_levels(middle):
    rng = np.random.default_rng(1)
    parts = [rng.normal(mean, 0.6, count) for mean, count in ((8, 300), (middle, 200), (20, 500))]
    return rng.permutation(np.concatenate(parts)).astype(np.float32)


def test_three_gaussians_match_scikit_learn():
    energy = np.sort(three_levels(17)).astype(np.float64)
    thirds = np.split(energy, [334, 667])
    peer = GaussianMixture(
        3,
        covariance_type="spherical",
        reg_covar=1e-3,
        tol=0,
        max_iter=19,
        init_params="random_from_data",
        weights_init=[len(part) / 1000 for part in thirds],
        means_init=[[part.mean()] for part in thirds],
        precisions_init=[1 / (part.var() + 1e-3) for part in thirds],
    )
    with warnings.catch_warnings(action="ignore"):
        peer.fit(energy[:, None])
    expected = sorted(zip(peer.means_[:, 0], peer.weights_, strict=True))
    assert_allclose(fit_three_gaussians(energy), expected, rtol=1e-6)


@pytest.mark.parametrize(("middle", "alpha", "share"), [(16, 1, 0.7), (16, 0.5, 0.6), (12, 1, 0.5)])
@pytest.mark.parametrize("repeats", [1, 30])
def test_frame_removal_keeps_the_share_of_equation_3(middle, alpha, share, repeats):
    energy = np.tile(three_levels(middle), repeats)
    speech = remove_frames(energy, np.ones(len(energy), bool), alpha)
    assert speech.mean() == pytest.approx(share, abs=0.01)
    assert energy[speech].min() > energy[~speech].max()


@pytest.mark.parametrize("count", [1, 2, 3, 12, 40])
def test_frame_removal_works_at_any_length(count):
    for energy in (three_levels(16)[:count], np.full(count, 15, np.float32)):
        assert remove_frames(energy, np.ones(count, bool), 1)[energy.argmax()]


def test_padding_keeps_pauses_but_no_digital_silence():
    samples = np.concatenate((SAMPLES[:24000], SECOND))
    plain, padded = decide(samples)[0], decide(samples, padding_ms=200)[0]
    assert padded.argmax() == plain.argmax() - 20
    assert padded[padded.argmax() : 300].all()
    assert not padded[300:].any()


def test_frames_that_the_interviewer_dominates_are_dropped():
    interviewer = SAMPLES / 10
    interviewer[11200:17600] *= 50
    plain = decide(SAMPLES)[0]
    speech, note = decide(SAMPLES, interviewer, drop_rival=True, padding_ms=20)
    assert note is None
    assert not speech[140:218].any()
    assert speech[:130][plain[:130]].all()
    for other_channel in (None, SAMPLES):
        assert_array_equal(decide(SAMPLES, other_channel, drop_rival=True)[0], plain)
    speech, note = decide(SAMPLES, 2 * SAMPLES, drop_rival=True)
    assert "dominates throughout" in note
    assert_array_equal(speech, plain)
