"""egs/mobio."""

import json
from collections import Counter

import pytest
from egs.trees import Voices, recipe, trial_rows, write
from pipeline import read_table, results, tool
from support import assert_kaldi_accepts

from svkit.corpora.mobio import LISTED

SITES = dict(zip("012345", ("idiap", "uman", "unis", "uoulu", "but", "lia"), strict=True))
FIXED = [f"p{n:02}" for n in range(1, 6)]
PHASE1 = [*FIXED, *(f"r{n:02}" for n in range(6, 11)), "l11", *(f"f{n}" for n in range(12, 22))]
PHASE2 = [*FIXED, "l06", *(f"f{n:02}" for n in range(7, 12))]


def place(corpus, speaker, session, shot, suffix, device=0):
    folder = f"{SITES[speaker[1]]}/{speaker}/{session:02}_{('mobile', 'laptop')[device]}"
    return corpus / folder / f"{speaker}_{session:02}_{shot}_i{device}_0.{suffix}"


def test_the_real_speakers_give_idiaps_counts(tmp_path):
    corpus = tmp_path / "mobio"
    for speaker in (*LISTED, "m199"):
        first = 2 if speaker in ("f007", "f405", "m019") else 1
        sessions = [1, 2, 3, *range(9, 18)] if speaker == "f218" else range(first, first + 12)
        for count, session in enumerate(sessions):
            for shot in PHASE1 if count < 6 else PHASE2:
                write(place(corpus, speaker, session, shot, "wav"))
        write(place(corpus, speaker, 1, "p01", "mp4", device=1))

    def counts(data, prefix):
        return Counter((row[0][0], row[2]) for row in trial_rows(data / f"{prefix}trials"))

    tool(
        "prepare-mobio",
        "--config",
        "techila",
        "--corpus",
        corpus,
        "--protocol",
        "mobile0",
        data := tmp_path / "a",
    )
    order = [(gender, label) for gender in "mf" for label in ("target", "nontarget")]
    assert [counts(data, "dev_")[key] for key in order] == [2520, 57_960, 1890, 32_130]
    assert [counts(data, "")[key] for key in order] == [3990, 147_630, 2100, 39_900]
    assert Counter(key[0] for key in read_table(data / "train/utt2spk")) == {"m": 7104, "f": 2496}
    assert read_table(data / "enrol/spk2utt")["f007"].split() == [
        f"f007_02_{s}_i0_0" for s in FIXED
    ]
    [warning] = json.loads((data / "protocol.json").read_text())["warnings"]
    assert "m199" in warning

    tool("prepare-mobio", "--config", "techila", "--corpus", corpus, data := tmp_path / "b")
    assert_kaldi_accepts(data / "enrol")
    train = read_table(data / "train/utt2spk")
    assert Counter(key[0] for key in train) == {"m": 4662, "f": 1638}
    assert {key[5:7] for key in train if key[:4] == "f218"} == {"01", "02", "03", "09", "10", "11"}
    assert counts(data, "")["m", "target"] == 38 * 75


def test_the_recipe_from_mp4_to_its_tables(tmp_path):
    speakers = ["f214", "f502", "m202", "m501", "f118", "f302", "m103", "m301"]
    speakers += ["f009", "f401", "m001", "m416"]
    voices, corpus, work = Voices(tmp_path / "voices", 12, 5), tmp_path / "mobio", tmp_path / "work"
    for speaker in speakers:
        for session, shot in ((1, "p01"), (1, "p02"), (1, "r06"), (2, "r06"), (2, "f12")):
            samples = voices.take(speaker, speaker[0], 48000)
            write(place(corpus, speaker, session, shot, "mp4"), samples, 48000)
    done = recipe("mobio", work, "--corpus", corpus)
    found = results(work / "exp")
    assert (found["num_target"], found["num_nontarget"]) == (8, 8)
    assert set(found["fixed_thresholds"]["specific"]) == {"f", "m"}
    assert "4 speakers (expected 58)" in done.stderr
    first, second = json.loads((work / "exp/table2/results.json").read_text())["points"]
    assert (second["eer"], second["hter"]) == pytest.approx((found["eer"], found["hter"]))
    assert all(figure in done.stdout for figure in ("20.55", "17.41", "16.43", "HTER"))
    assert len(json.loads((work / "exp/ubm_size/results.json").read_text())["points"]) == 12

    done = recipe("mobio", work, "--config", "system1", "--stop-stage", 6)
    expected = (work / "exp/table2" / first["scores"]).read_text()
    assert (work / "exp/scores.txt").read_text() == expected
    assert expected != (work / "exp/table2" / second["scores"]).read_text()
