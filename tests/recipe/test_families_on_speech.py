"""Each family on real speech, against bounds that it misses if any of its parts is broken."""

import numpy as np
import pytest
from pipeline import results, stages
from support import SHARED, needs_shared

# Each is about a quarter above the family's EER on these recordings. Chance is 0.5. The default
# and the networks have such tests of their own.
CEILINGS = {"techila": 0.17, "sanderson": 0.24, "isv": 0.125, "jfa": 0.13, "ivector": 0.155}
SMALL = ("--set", "ubm.num_gauss=32")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    corpus = tmp_path_factory.mktemp("speech")
    for speaker in sorted((SHARED / "speech/speechocean").glob("*/"))[::2]:
        (corpus / speaker.name).mkdir()
        for file in sorted(speaker.iterdir())[:8]:
            (corpus / speaker.name / file.name).symlink_to(file)
    work = tmp_path_factory.mktemp("work")
    return stages(work, ["--corpus", corpus], "--stop-stage", 0).parent


@needs_shared
@pytest.mark.parametrize("name", CEILINGS)
def test_the_error_rate_is_far_below_chance(name, work):
    size = {"sanderson": (), "ivector": (*SMALL, "--set", "ivector.rank=40")}.get(name, SMALL)
    found = results(stages(work, [], "--config", name, *size, "--set", "calibration.method=none"))
    assert found["num_target"] > 400
    assert found["eer"] < CEILINGS[name]


@needs_shared
def test_calibration_on_the_ubms_own_speakers_keeps_the_order_of_its_scores(work):
    exp = stages(work, [], "--config", "techila", *SMALL)
    raw, final = (
        np.loadtxt(exp / name, usecols=2) for name in ("raw_scores/eval/main.txt", "scores.txt")
    )
    assert np.ptp(final) > 2 * np.ptp(raw)
    assert np.corrcoef(raw, final)[0, 1] > 1 - 1e-9
