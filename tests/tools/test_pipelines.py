"""The pipelines of docs/kaldi.md: small tools on Kaldi's features get the recipe's scores."""

import contextlib
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from pipeline import read_scores, stages, tool
from support import ROOT, kaldi, needs_kaldi

from svkit.io.archive import open_table, read_table
from svkit.io.kaldi_models import read_dubm, write_dubm

pytestmark = needs_kaldi

SETS = "train", "enrol", "test"
SYSTEMS = {
    "gmm": {"family": "gmm_ubm"},
    "plda": {
        "family": "ivector",
        "ivector": {"rank": 20},
        "backend": {"lda_dim": 8, "wccn": True, "scoring": "plda"},
    },
}


def write_data_dir(directory, files):
    directory.mkdir(parents=True)
    rows = sorted(("-".join(file.with_suffix("").parts[-3:]), file) for file in files)
    (directory / "utt2spk").write_text("".join(f"{key} {key[:3]}\n" for key, _ in rows))
    speakers = {key[:3]: [k for k, _ in rows if k[:3] == key[:3]] for key, _ in rows}
    (directory / "spk2utt").write_text("".join(f"{s} {' '.join(k)}\n" for s, k in speakers.items()))
    audio = "".join(f"{key} {file}\n" for key, file in rows)
    feats, vad = (f"ark,scp:{directory}/{n}.ark,{directory}/{n}.scp" for n in ("feats", "vad"))
    sizes = "--num-mel-bins=30", "--num-ceps=24", "--dither=0"
    kaldi("compute-mfcc-feats", *sizes, "scp:-", feats, input=audio)
    kaldi("compute-vad", f"scp:{directory}/feats.scp", vad)
    return speakers


@pytest.fixture(scope="module")
def work(voices, tmp_path_factory):
    """A directory in which the manual's commands have run."""
    work = tmp_path_factory.mktemp("tools")
    people = sorted(path for path in voices.iterdir() if path.is_dir())
    known = people[::5] + people[1::5]
    write_data_dir(
        work / "data/train", (f for p in people if p not in known for f in p.glob("*/*"))
    )
    enrolled, tested = (
        write_data_dir(work / "data" / name, (f for p in known for f in p.glob(f"session{n}/*")))
        for n, name in ((1, "enrol"), (2, "test"))
    )
    trials = [(s, key, s == own) for s in enrolled for own, keys in tested.items() for key in keys]
    lines = (f"{s} {key} {'target' if same else 'nontarget'}\n" for s, key, same in trials)
    (work / "data/trials").write_text("".join(lines))
    page = (ROOT / "docs/kaldi.md").read_text().replace("\\\n", "")
    with contextlib.chdir(work):
        for line in "".join(re.findall(r"^```bash\n(.*?)^```", page, re.S | re.M)).splitlines():
            program, *words = shlex.split(line)
            assert program == "svkit"
            tool(*words)
    return work


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_tools_get_the_recipes_scores(work, system, tmp_path):
    shipped = yaml.safe_load((ROOT / "conf/ivector.yaml").read_text())
    conf = {key: shipped[key] for key in ("features", "vad", "postprocess")} | SYSTEMS[system]
    conf |= {"ubm": {"num_gauss": 16}, "calibration": {"method": "none"}}
    (tmp_path / "data").symlink_to(work / "data")
    (tmp_path / "conf.yaml").write_text(yaml.safe_dump(conf))
    exp = stages(tmp_path, [], "--config", "conf.yaml")
    expected, found = read_scores(exp / "scores.txt"), read_scores(work / f"{system}.txt")
    assert list(found) == list(expected)
    scores = np.array(list(expected.values()))
    np.testing.assert_allclose(list(found.values()), scores, atol=1e-3 * scores.std())
    target = np.array([test.startswith(enrol) for enrol, test in expected])
    assert np.mean(scores[target, None] > scores[~target]) > 0.8


def test_kaldis_extractor_and_back_end_give_kaldis_scores_in_the_steps(work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(work / "data")
    Path("k").mkdir()
    kaldi("gmm-global-to-fgmm", work / "final.dubm", "k/final.ubm")
    sets = {name: (f"ark:{work}/{name}.ark", f"ark:{name}.post") for name in SETS}
    for tables in sets.values():
        kaldi("gmm-global-get-post", work / "final.dubm", *tables)
    kaldi(
        "ivector-extractor-init", "--ivector-dim=10", "--use-weights=false", "k/final.ubm", "0.ie"
    )
    kaldi("ivector-extractor-acc-stats", "0.ie", *sets["train"], "acc")
    kaldi("ivector-extractor-est", "0.ie", "acc", "k/final.ie")
    for name, tables in sets.items():
        kaldi("ivector-extract", "k/final.ie", *tables, f"ark:{name}.iv")
    kaldi("ivector-mean", "ark:train.iv", "k/mean.vec")
    labels = "ark:data/train/utt2spk"
    kaldi("ivector-compute-lda", "--dim=6", "ark:train.iv", labels, "k/transform.mat")
    for name in SETS:
        kaldi("ivector-subtract-global-mean", "k/mean.vec", f"ark:{name}.iv", "ark:1")
        kaldi("transform-vec", "k/transform.mat", "ark:1", "ark:2")
        kaldi("ivector-normalize-length", "ark:2", f"ark:{name}.lda")
    kaldi("ivector-compute-plda", "ark:data/train/spk2utt", "ark:train.lda", "k/plda")
    kaldi("ivector-mean", "ark:data/enrol/spk2utt", "ark:enrol.lda", "ark:1", "ark:counts")
    kaldi("ivector-normalize-length", "ark:1", "ark:speakers")
    Path("pairs").write_text(re.sub(r" \w+\n", "\n", Path("data/trials").read_text()))
    vectors = "ark:speakers", "ark:test.lda"
    kaldi("ivector-plda-scoring", "--num-utts=ark:counts", "k/plda", *vectors, "pairs", "theirs")

    conf = "--config", "ivector", "--set", "ubm.min_posterior=0"
    tool("step", "enrol", *conf, "--nj", 1, work / "final.dubm", "data/enrol", "none", status=1)
    tool("step", "enrol", *conf, "--nj", 1, "k", "data/enrol", "models")
    tool("step", "score", *conf, "--nj", 1, "models", "data/test", "data/trials", "raw")
    assert read_scores("raw/main.txt") == pytest.approx(read_scores("theirs"), abs=0.02)

    # The same extractor under a back end that the recipe trains, and the tools on its files.
    given = "--set", f"ivector.extractor={tmp_path / 'k'}", "--set", "calibration.method=none"
    exp = stages(tmp_path, [], *conf, *given)
    fit, models = exp / "background/main.fit", exp / "models/eval"
    tool("transform-vectors", "--mean", fit / "mean.vec", "--length-norm", "ark:test.iv", "ark:1")
    tables = f"scp:{models}/num_utts.scp", fit / "plda", f"scp:{models}/models.scp", "ark:1"
    tool("plda-score", "--num-utts", *tables, "pairs", "tools")
    assert read_scores(exp / "scores.txt") == pytest.approx(read_scores("tools"), abs=0.02)


def test_models_follow_kaldis_statistics_in_any_order(work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    features = dict(read_table(f"ark:{work}/enrol.ark"))
    first, second, third = list(features)[:3]
    with open_table("ark:reversed") as table:
        for key in reversed(features):
            table.write(key, features[key])
    Path("spk2utt").write_text(f"a {first} {third}\nb {second} {third}\n")
    tool("map-adapt", "--relevance", 4, work / "final.dubm", "spk2utt", "ark:reversed", "ark:out")
    with open_table("ark:a") as table:
        table.write("a", frames := np.r_[features[first], features[third]])
    _, means, _ = read_dubm(work / "final.dubm")
    text = kaldi("gmm-global-get-post", work / "final.dubm", "ark:a", "ark,t:-").stdout
    shares = np.zeros((len(frames), len(means)))
    for row, pairs in zip(shares, re.findall(r"\[(.*?)\]", text), strict=True):
        values = np.array(pairs.split(), float)
        row[values[::2].astype(int)] = values[1::2]
    expected = (shares.T @ frames + 4 * means) / (shares.sum(axis=0)[:, None] + 4)
    np.testing.assert_allclose(dict(read_table("ark:out"))["a"], expected, atol=5e-3)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("map-adapt final.dubm data/train/spk2utt ark:enrol.ark ark:out", "ark:enrol.ark lacks"),
        ("map-adapt final.ie data/enrol/spk2utt ark:enrol.ark ark:out", "but a Kaldi i-vector"),
        ("map-adapt final.dubm data/enrol/spk2utt scp:data/enrol/feats.scp ark:out", "deltas"),
        ("gmm-score final.dubm ark:speakers.lda ark:test.ark data/trials out", "is shaped (8,)"),
        ("gmm-score final.dubm scp:models.scp ark:enrol.ark data/trials out", "enrol.ark lacks"),
        ("gmm-score final.dubm ark:test.ark scp:models.scp data/trials out", "test.ark lacks"),
        ("gmm-score other.dubm scp:models.scp ark:test.ark data/trials out", "not adapted from"),
        ("ivector-extract final.dubm ark:test.ark ark:out", "but a Kaldi diagonal GMM"),
        ("ivector-train final.dubm ark:train.iv out", "not a matrix of frames"),
    ],
)
def test_mixed_up_inputs_are_named(work, command, cause, capsys, monkeypatch):
    monkeypatch.chdir(work)
    write_dubm("other.dubm", *(np.roll(each, 3, axis=0) for each in read_dubm("final.dubm")))
    tool(*command.split(), status=1)
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "command",
    [
        "copy-feats scp:models.scp ark:models.ark",
        "copy-feats transform.mat ./transform.mat",
        "copy-model plda plda",
        "gmm-train ark:train.ark train.ark",
        "gmm-train --start final.dubm ark:train.ark final.dubm",
        "gmm-likes final.dubm ark:test.ark ark:final.dubm",
        "map-adapt final.dubm data/enrol/spk2utt ark:enrol.ark ark,scp:x,data/enrol/spk2utt",
        "gmm-score final.dubm scp:models.scp ark:test.ark data/trials data/trials",
        "ivector-train final.dubm ark:train.ark final.dubm",
        "ivector-extract . ark:test.ark ark:final.ie",
        "lda-train data/train/spk2utt ark:train.iv train.iv",
        "vector-mean ark:train.iv train.iv",
        "transform-vectors --length-norm ark:test.iv ark:test.iv",
        "plda-train data/train/spk2utt ark:train.lda data/train/spk2utt",
        "plda-score --num-utts counts plda ark:speakers.lda ark:test.lda data/trials counts",
        "cosine-score ark:speakers.lda ark:test.lda data/trials test.lda",
        "fuse-scores gmm.txt plda.txt --out gmm.txt",
    ],
)
def test_no_tool_overwrites_its_input(work, command, capsys, monkeypatch):
    monkeypatch.chdir(work)
    tool(*command.split(), status=2)
    assert "both read and written" in capsys.readouterr().err
