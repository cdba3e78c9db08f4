"""egs/sre10."""

import csv
import shutil

import numpy as np
import pytest
from egs.trees import Voices, recipe, trial_rows, write, write_lines
from pipeline import read_scores, read_table, results, score_values, tool
from support import ROOT, assert_kaldi_accepts, needs_slurm

from svkit import compute_metrics
from svkit.corpora.demo import write_demo_corpus

SPHERE = {"rate": 8000, "format": "NIST", "subtype": "ULAW"}
LISTS = (
    "train/core.trn",
    "trials/core-core.ndx",
    "keys/core-core.trialkey.csv",
    "keys/core.modelkey.csv",
)


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """SRE 2004 and 2010. Each call holds two of the six speakers; each interview has another."""
    top = tmp_path_factory.mktemp("sre")
    voices, rng = Voices(top / "voices", 14, 4), np.random.default_rng(0)
    for gender, folder in (("f", "female"), ("m", "male")):
        files = {f"{gender}{n}": [f"t{gender}{n}{take}.sph" for take in "ab"] for n in range(4)}
        for speaker, name in ((s, name) for s in files for name in files[s]):
            path = top / "sre04/r93_2_1/sp04-02/train/data" / name
            write(path, voices.take(speaker, gender, 8000), **SPHERE)
        lists, base = top / "sre04/r93_6_1/sp04-06/train" / folder, 1000 * ord(gender)
        singles = [name for names in files.values() for name in names]
        write_lines(lists / "1side.trn", (f"{base + n} {name}" for n, name in enumerate(singles)))
        write_lines(lists / "3sides.trn", (f"9{s} {','.join(own)}" for s, own in files.items()))

    root, models, tests = top / "SRE2010/eval", [], []
    for n, letter in enumerate("abc"):
        for take, stem in enumerate((f"taaa{letter}", f"tbbb{letter}")):
            sides = [voices.take(f"10{gender}{n}", gender, 8000) for gender in "fm"]
            write(root / f"data/phonecall/tel/{stem}.sph", np.stack(sides, 1), **SPHERE)
            for gender, side in zip("fm", "AB", strict=True):
                entry = f"10{gender}{n}", gender, f"phonecall/tel/{stem}.sph:{side}"
                (tests if take else models).append(entry)
        for gender in "fm":
            answer, name = voices.take(f"10{gender}{n}", gender, 8000), f"eaa{gender}{letter}"
            question = rng.normal(0, 0.1, 4000)
            sides = np.r_[0.3 * question, answer], np.r_[question, 0.01 * answer]
            write(root / f"data/interview/3min/{name}.sph", np.stack(sides, 1), **SPHERE)
            tests.append((f"10{gender}{n}", gender, f"interview/3min/{name}.sph:A"))
    trials = [
        (30000 + n, *m[:2], t[0], t[2]) for n, m in enumerate(models) for t in tests if t[1] == m[1]
    ]

    def key_line(model, person, _, speaker, file):
        flags = ["Y" if k == (5 if "tel" in file else 2) else "N" for k in range(1, 10)]
        label = "target" if person == speaker else "nontarget"
        return ",".join([str(model), file[-11:-6], file[-1].lower(), label, "Y", *flags])

    write_lines(
        root / LISTS[0], (f"{30000 + n} {g} {file}" for n, (_, g, file) in enumerate(models))
    )
    write_lines(root / LISTS[1], (f"{model} {g} {file}" for model, _, g, _, file in trials))
    write_lines(
        root / LISTS[2], ["modelid,segid,channel,type", *(key_line(*t) for t in trials[-2::-1])]
    )
    write_lines(root / LISTS[3], (f"{30000 + n},{m[0]}" for n, m in enumerate(models)))
    return top


def options(corpora):
    return "--corpus", corpora / "SRE2010", "--train-corpus", corpora / "sre04"


@pytest.fixture(scope="module")
def work(corpora):
    recipe("sre10", corpora / "work", *options(corpora))
    return corpora / "work"


def test_the_table_and_the_submission(work, corpora):
    found, scores = results(work / "exp"), read_scores(work / "exp/scores.txt")
    assert (found["num_target"], found["num_nontarget"]) == (11, 24)
    assert [point["p_target"] for point in found["operating_points"]] == [0.001, 0.01]
    assert sorted(path.stem for path in work.glob("exp/background/*/*.dubm")) == ["female", "male"]
    assert "|" not in (work / "data/test/wav.scp").read_text()

    table = list(csv.DictReader((work / "exp/table3/results.csv").read_text().splitlines()))
    calls = [row for row in trial_rows(work / "exp/trials") if row[1][0] == "t"]
    values, labels = [scores[a, b] for a, b, _ in calls], [row[2] == "target" for row in calls]
    old = compute_metrics(values, labels, p_target=0.01, c_miss=10)
    assert float(table[4]["old minDCF"]) == pytest.approx(old.min_dcf, abs=1e-3)
    assert (table[4]["targets"], table[4]["paper: mean"], table[0]["EER % mean"]) == (
        "6",
        "16.52",
        "",
    )
    for gender, name in (("f", "female"), ("m", "male")):
        expected = 100 * found["by_condition"]["cond5"]["by_gender"][gender]["eer"]
        assert float(table[4][f"EER % {name}"]) == pytest.approx(expected, abs=0.01)

    index, lines = (
        trial_rows(corpora / "SRE2010/eval" / LISTS[1]),
        trial_rows(work / "exp/submission.txt"),
    )
    assert len(lines) == len(index) == len(scores) + 1
    for (model, gender, file), line in zip(index[:-1], lines, strict=False):
        assert line[:7] == ["core", "core", gender, model, file[-11:-6], file[-1].lower(), "f"]
        assert float(line[7]) == pytest.approx(scores[model, f"{line[4]}_{file[-1]}"], abs=1e-5)


def test_the_table_and_the_submission_use_the_adapted_scores(work, tmp_path):
    write_demo_corpus(
        tmp_path / "unlabelled", seed=3, speakers=24, sessions=1, takes=1, seconds=2.5
    )
    exp = shutil.copytree(work, tmp_path / "work", symlinks=True) / "exp"
    recipe("sre10", exp.parent, "--adapt-corpus", tmp_path / "unlabelled")
    assert score_values(exp) != pytest.approx(score_values(work / "exp"), abs=0.1)
    submitted = {
        (row[3], f"{row[4]}_{row[5].upper()}"): float(row[7])
        for row in trial_rows(exp / "submission.txt")
    }
    scores = read_scores(exp / "scores.txt")
    assert {trial: submitted[trial] for trial in scores} == pytest.approx(scores, abs=1e-3)
    tool("sre-table", exp / "adapted/final", tmp_path / "expected")
    table = (exp / "table3/results.csv").read_text()
    assert table == (tmp_path / "expected/results.csv").read_text()
    assert table != (work / "exp/table3/results.csv").read_text()


def test_the_interviewer_is_dropped_on_request(work, tmp_path):
    from svkit.io.archive import read_table as read_archive

    def kept(directory):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(directory)
            return sum(
                v[:45].sum() for key, v in read_archive("scp:data/test/vad.scp") if "-e" in key
            )

    copy = shutil.copytree(work, tmp_path / "work", symlinks=True)
    recipe("sre10", copy, "--set", "vad.drop_rival=true", "--stop-stage", 2)
    assert kept(work) > 100
    assert kept(copy) == 0


def test_lists_are_found_or_named(corpora, tmp_path, capfd):
    corpus = shutil.copytree(corpora / "SRE2010", tmp_path / "SRE2010")
    given = "--corpus", corpus, "--train-corpus", corpora / "sre04"
    tool("prepare-sre10", *given, "--protocol", "extended", tmp_path / "a", status=1)
    assert "no coreext.trn" in (message := capfd.readouterr().err)
    assert "core-core.ndx" in message
    tool("prepare-sre10", "--corpus", corpus, tmp_path / "b", status=1)
    assert "1side.trn of SRE 2004" in capfd.readouterr().err

    for name in LISTS:
        (corpus / "eval" / name).rename(corpus / "eval" / name.replace("core", "coreext"))
    (corpus / "eval/keys").rename(tmp_path / "keys")
    tool("prepare-sre10", *given, tmp_path / "c")
    assert (tmp_path / "c/index_name").read_text() == "coreext\n"
    assert trial_rows(tmp_path / "c/trials") == trial_rows(tmp_path / "c/index")
    assert len(read_table(tmp_path / "c/train/spk2utt")) == 16
    more = "--protocol", "extended", "--keys", tmp_path / "keys", "--train-lists", "1side,3sides"
    tool("prepare-sre10", *given, *more, tmp_path / "d")
    assert len(trial_rows(tmp_path / "d/trials")[0]) == 3
    assert len(read_table(tmp_path / "d/train/spk2utt")) == 8

    write_lines(tmp_path / "speakers", ["77 f sre2004 tf0a B", "77 f sre2004 tf1a A"])
    tool(
        "prepare-sre10", *given, *more[:4], "--speaker-list", tmp_path / "speakers", tmp_path / "e"
    )
    assert read_table(tmp_path / "e/train/spk2utt")["sre04_77"] == "sre04_77-tf0a sre04_77-tf1a"


def test_unscored_trials_are_only_in_the_index(corpora, tmp_path):
    lines = (corpora / "SRE2010/eval" / LISTS[2]).read_text().splitlines()
    cells = lines[1].split(",")
    write_lines(tmp_path / "key", [",".join([*cells[:4], "N", *cells[5:]]), *lines[2:]])
    other = tmp_path / "more/ann/1.wav"
    write(other)
    more = "--train-corpus", other.parents[1], "--trial-key", tmp_path / "key"
    tool("prepare-sre10", *options(corpora), *more, out := tmp_path / "out")
    unscored = [cells[0], f"{cells[1]}_{cells[2].upper()}"]
    scored = [row[:2] for row in trial_rows(out / "trials")]
    assert len(scored) == len(lines) - 2
    assert unscored not in scored and unscored in trial_rows(out / "index")
    assert len(read_table(out / "train/spk2utt")) == 16 + 1
    for name in ("enrol", "test"):
        assert_kaldi_accepts(out / name)


@needs_slurm
def test_slurm_gives_the_same_scores(work, corpora, tmp_path):
    launcher = f"{ROOT}/utils/slurm.py --mem 500M --time 5 --max-jobs-run 2"
    recipe("sre10", tmp_path, *options(corpora), "--nj", 2, "--cmd", launcher, "--stop-stage", 7)
    assert score_values(tmp_path / "exp") == pytest.approx(score_values(work / "exp"), abs=1e-4)
