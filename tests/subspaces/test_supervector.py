"""The supervector family, and the default system's accuracy on real speech."""

from dataclasses import replace

import numpy as np
import pytest
from pipeline import results, stages
from support import SHARED, needs_shared

from svkit.families.supervector import Supervector, SupervectorFamilyOptions, SupervectorOptions
from svkit.training.dataset import MemorySet, Recording
from svkit.training.ubm import UbmOptions

DIM = 8
OPTIONS = SupervectorFamilyOptions(
    UbmOptions(max_gauss=4),
    SupervectorOptions(offset_dims=0, ubm_columns=(0, -1, 99), rank=6, factor_share=0.9),
)
SOUNDS = 8.0 * np.eye(DIM)[[0, 0, -1, -1]] * [[1], [-1], [1], [-1]]


def speech(rng, speakers, each):
    """Return recordings in which features 1 to 3 mark the speaker, and 4 to 6 the session."""
    recordings = []
    for voice in rng.normal(0, 0.5, (speakers, 3)):
        for session in rng.normal(0, 1, (each, 3)):
            shift = np.r_[0, voice, session, 0]
            recordings.append(rng.normal(rng.choice(SOUNDS, 80) + shift).astype(np.float32))
    return recordings


def trained(recordings, each, options=OPTIONS):
    known = [
        Recording(f"{n:03}", str(n // each), "", None, len(x)) for n, x in enumerate(recordings)
    ]
    data = MemorySet(known, [{"frames": x} for x in recordings])
    family = Supervector(options, Supervector.train(options, data, 0))
    return family.with_arrays(family.fit(MemorySet(known, family.accumulate(recordings)), 0))


def scores(family, recordings):
    statistics = family.accumulate(recordings)
    models = family.enrol([[each] for each in statistics], [None] * len(statistics))
    return np.array(
        family.scorer(models)(statistics, [np.arange(len(statistics))] * len(statistics))
    )


def test_labels_teach_it_to_ignore_sessions():
    rng = np.random.default_rng(0)
    background, strangers = speech(rng, 60, 5), speech(rng, 30, 2)

    def wrong_order(family):
        pairs = scores(family, strangers)[::2, 1::2]
        return (pairs > pairs.diagonal()[:, None]).mean()

    assert wrong_order(trained(background, 5)) < 0.6 * wrong_order(trained(background, 1))


def test_the_score_is_the_published_formula():
    rng = np.random.default_rng(1)
    family, pair = trained(speech(rng, 30, 2), 2), speech(rng, 2, 1)
    arrays, vectors = family.arrays, []
    assert arrays["ubm/means"].shape == (4, 2)

    def unit(vector):
        return vector / np.linalg.norm(vector)

    for frames in pair:
        distances = (frames[:, None, [0, -1]] - arrays["ubm/means"]) ** 2 / arrays["ubm/variances"]
        joint = np.exp(-0.5 * (distances + np.log(arrays["ubm/variances"])).sum(axis=2))
        posteriors = joint * arrays["ubm/weights"] / (joint @ arrays["ubm/weights"])[:, None]
        centred = (frames[:, None] - arrays["means"]) * arrays["scales"]
        sums = np.einsum("tg,tgd,gde->ge", posteriors, centred, arrays["whiteners"]).ravel()
        counts, loadings = posteriors.sum(axis=0).repeat(DIM), arrays["loadings"].reshape(-1, 6)
        factors = np.linalg.solve(np.eye(6) + loadings.T * counts @ loadings, loadings.T @ sums)
        shifts = (sums - counts * (loadings @ factors)) / (counts + 2)
        residual = unit(shifts * arrays["ubm/weights"].repeat(DIM) ** 0.35) - arrays["centre"]
        vectors.append((unit((factors - arrays["factor_centre"]) @ arrays["wccn"]), unit(residual)))
    expected = 0.9 * vectors[0][0] @ vectors[1][0] + 0.1 * vectors[0][1] @ vectors[1][1]
    assert scores(family, pair)[0, 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("speakers", [1, 3, 6, 12])
def test_it_trains_on_one_recording_each_of_a_few_speakers(speakers):
    rng = np.random.default_rng(2)
    options = replace(OPTIONS, supervector=replace(OPTIONS.supervector, half_precision=True))
    found = scores(trained(speech(rng, speakers, 1), 1, options), speech(rng, 3, 1))
    assert found.diagonal() == pytest.approx(1, abs=2e-3)
    assert found == pytest.approx(found.T, abs=2e-3)


@needs_shared
def test_the_default_keeps_its_accuracy_on_real_speech(tmp_path):
    """Its wide band alone and a part of the background keep this quick."""
    source, train = SHARED / "speech/commonvoice", tmp_path / "train"
    train.mkdir()
    for speaker in sorted(source.glob("background/*/"))[::5]:
        (train / speaker.name).symlink_to(speaker)
    corpus = ["--train-corpus", train, "--corpus", source / "eval", "--trials", source / "trials"]
    unused = [
        f"{band}_{kind}" for band in ("middle", "narrow") for kind in ("plain", "compensated")
    ]
    changes = ["calibration.method=none", *(f"subsystems.{name}=off" for name in unused)]
    conf = [word for change in changes for word in ("--set", change)]
    assert results(stages(tmp_path / "work", corpus, "--config", "default", *conf))["eer"] <= 0.11
