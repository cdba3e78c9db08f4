"""egs/ntimit."""

import csv
import json
import shutil

import pytest
from egs.trees import Voices, recipe, trial_rows, write
from pipeline import read_table, results, tool
from support import ROOT, assert_kaldi_accepts

REGIONS = """faks0 fdac1 felc0 fjem0 mdab0 mjsw0 mreb0 mrjo0 msjs1 mstk0 mwbt0
fcmr0 fdrd1 fjas0 fjre0 fjwb0 fpas0 fram1 fslb1 mabw0 mbjk0 mccs0 mcem0 mdbb0 mdld0 mgwt0 mjar0 \
mmdb1 mmdm2 mpdf0 mpgl0 mrcz0 mrgg0 mtas1 mtmr0 mwew0 mwvw0
fcmh0 fkms0 fpkt0 mbdg0 mbwm0 mcsh0 mctw0 mgjf0 mglb0 mhpg0 mjbr0 mjes0 mjjg0 mjmp0 mjvw0 mkch0 \
mlnt0 mmab0 mmdh0 mmjr0 mmwh0 mrtk0 mtaa0 mtdt0 mthc0 mwjg0
fadg0 fcft0 fcrh0 fdms0 fedw0 fgjd0 fjlm0 fjmg0 flbw0 flkd0 fmaf0 fmcm0 fnmr0 frew0 frng0 fsem0 \
mbns0 mdls0 mdrm0 mgmm0 mjdm1 mjrf0 mkcl0 mljb0 mlll0 mpcs0 mplb0 mpwm0 mrko0 mroa0 mteb0 mtls0
fasw0 fawf0 fcal1 fgmd0 fhes0 fhew0 fjcs0 fjsa0 fmah0 fnlp0 futb0 mahh0 mbpm0 mcmb0 mcrc0 mctt0 \
mdac2 mdrb0 mdwa0 mdwk0 mfgk0 mklt0 mlih0 mrjm3 mrpp0 mrrk0 mrws1 msfh1
fdrw0 flnh0 fmgd0 mcmj0 mdsc0 mesd0 mjdh0 mjfc0 mpam1 mrjr0 mrjs0
fcau0 fdhc0 fgwr0 fisb0 flas0 fmml0 fsxa0 ftlh0 mchh0 mdlf0 mdvc0 mers0 mgrt0 mkdr0 mkjl0 mnjm0 \
mnls0 mpab0 mrcs0 mrjm4 mrms1 mrpc0 mtwh0
fcmh1 fjsj0 fmld0 majc0 mdaw1 mjln0 mjtc0 mjth0 mpam0 mres0 mslb0"""
IMPOSTORS = """fadg0 faks0 fasw0 fawf0 fcal1 fcau0 fcft0 fcmh0 fcmh1 fcmr0
mtdt0 mteb0 mthc0 mtls0 mtmr0 mtwh0 mwbt0 mwew0 mwjg0 mwvw0"""
ENROLLED = ["sa1", "sa2", "si1573", "si2203", "si943", "sx133"]
SENTENCES = [*ENROLLED, "sx223", "sx313", "sx403", "sx43"]


@pytest.mark.parametrize(("case", "suffix"), [(str.upper, "wav"), (str.lower, "flac")])
def test_the_real_speakers_give_the_papers_protocol(case, suffix, tmp_path):
    for region, speakers in enumerate(REGIONS.splitlines(), 1):
        for name in (f"{s}/{sentence}" for s in speakers.split() for sentence in SENTENCES):
            write(tmp_path / "cd" / case(f"ntimit/test/dr{region}/{name}.{suffix}"))
    write(tmp_path / "cd" / case(f"ntimit/train/dr1/fcjf0/sa1.{suffix}"))
    write(tmp_path / "cd" / case(f"tones/cal.{suffix}"))
    data = tmp_path / "data"
    tool("prepare-ntimit", "--config", "sanderson", "--corpus", tmp_path / "cd", data)
    assert_kaldi_accepts(data / "enrol")

    trials = trial_rows(data / "trials")
    others = [test for _, test, label in trials if label == "nontarget"]
    assert (len(trials) - len(others), len(others)) == (592, 11_840)
    assert sorted({test.split("-")[0] for test in others}) == IMPOSTORS.split()
    models = read_table(data / "enrol/spk2utt")
    assert len(models) == 148
    assert models["fdac1"].split() == [f"fdac1-{sentence}" for sentence in ENROLLED]
    assert read_table(data / "train/spk2utt") == models
    assert "expected" not in (data / "protocol.json").read_text()

    tool("prepare-ntimit", "--config", "techila", "--corpus", tmp_path / "cd", tmp_path / "ubm")
    assert list(read_table(tmp_path / "ubm/train/utt2spk")) == ["fcjf0-sa1"]


def test_the_recipe_and_its_experiments(tmp_path):
    voices, corpus = Voices(tmp_path / "voices", 8, 10), tmp_path / "NTIMIT"
    for speaker in (f"{gender}abc{number}" for gender in "fm" for number in range(4)):
        for sentence in SENTENCES:
            path = corpus / f"test/dr1/{speaker}/{sentence}.wav".upper()
            write(path, voices.take(speaker, speaker[0]), format="NIST", subtype="PCM_16")
    work = tmp_path / "work"
    assert "lower --impostors" in recipe("ntimit", work, "--corpus", corpus, status=1).stderr
    done = recipe("ntimit", work, "--corpus", corpus, "--impostors", 1, "--stop-stage", 8)
    found = results(work / "exp")
    assert (found["num_target"], found["num_nontarget"], found["calibrated"]) == (24, 48, False)
    assert "6 clients (expected 148)" in done.stderr
    table = list(csv.DictReader((work / "exp/table1/results.csv").read_text().splitlines()))
    assert [row["Gaussians"] for row in table] == ["1", "2", "4", "8", "16", "32", "64"]
    assert float(table[3]["eer_percent"]) == pytest.approx(100 * found["eer"])
    assert "9.96" in (work / "exp/table1/table.md").read_text()

    # Stage 9's own sweep, at two of its noise levels.
    sweep = shutil.copy(ROOT / "egs/ntimit/conf/sweeps/noise.yaml", tmp_path)
    text = (tmp_path / "noise.yaml").read_text()
    (tmp_path / "noise.yaml").write_text(text[: text.index(", 28:")] + text[text.index(", -8:") :])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(work)
        tool("sweep", "--nj", 1, sweep, "data", "exp/noise")
    points = json.loads((work / "exp/noise/results.json").read_text())["points"]
    assert len(points) == 2 * 9
    assert points[0]["eer"] == pytest.approx(found["eer"])
    assert {point["num_target"] for point in points} == {24}
    assert sum(p["eer"] for p in points[1::2]) > sum(p["eer"] for p in points[::2]) + 0.5


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("egs/*/")))
def test_without_a_corpus_a_recipe_says_how_to_obtain_it(name, tmp_path):
    message = recipe(name, tmp_path, status=2).stderr
    assert "LDC" in message or "https://" in message
    assert len(message.splitlines()) == 1
