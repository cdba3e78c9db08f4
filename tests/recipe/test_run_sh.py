"""run.sh as users call it."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from pipeline import QUICK, read_scores, rebuilt, results, run_sh, stored
from support import KALDI, ROOT, call, kaldi, needs_kaldi

from svkit.corpora.demo import write_demo_corpus

SMALL = ("--config", "techila", "--nj", 1, *QUICK)
ODD = "a b é 'q' \"d\" ; $(touch pwned) <b> JOB %41"


@pytest.fixture(scope="module")
def finished(voices, tmp_path_factory):
    work = tmp_path_factory.mktemp("finished")
    run_sh(work, "--corpus", voices, *SMALL)
    return work


@pytest.fixture
def work(finished, tmp_path):
    """A finished run, which has been moved."""
    return shutil.copytree(finished, tmp_path / "moved", symlinks=True)


def take(voices, index):
    """Return the `session/file` that every speaker has at `index`."""
    return str(sorted(voices.glob("f01/*/*.wav"))[index].relative_to(voices / "f01"))


def outputs(work):
    names = ("scores.txt", "trials", "model.svkit", "report/index.html")
    return {name: (work / "exp" / name).read_bytes() for name in names}


def test_the_demo_needs_nothing_and_then_has_nothing_to_do(tmp_path):
    first = run_sh(tmp_path)
    found = results(tmp_path / "exp")
    assert 0.005 < found["eer"] < 0.35
    assert f"EER {100 * found['eer']:.2f}%" in first.stdout
    assert "synthetic" in first.stdout
    assert str(tmp_path / "exp/report/index.html") in first.stdout
    trials = [line.split() for line in (tmp_path / "exp/trials").read_text().splitlines()]
    assert list(read_scores(tmp_path / "exp/scores.txt")) == [(a, b) for a, b, _ in trials]
    assert list(tmp_path.glob("exp/**/*.dubm"))
    second = run_sh(tmp_path)
    assert second.stdout == f"Nothing has changed since the last run.\n{first.stdout}"


def test_a_stage_continues_the_last_run_or_says_why_not(work):
    exp, before = work / "exp", stored(work / "exp")
    done = run_sh(work, "--stage", 5, "--set", "scoring.top_n=2")
    assert "scoring.top_n: 5 -> 2" in done.stderr
    assert "Stage 4" not in done.stderr
    assert not rebuilt(exp, before) & {"features", "vad", "background"}
    before, earlier = stored(exp), outputs(work)
    run_sh(work, "--stage", 7)
    assert rebuilt(exp, before) == {"report"}
    stale = run_sh(work, "--stage", 4, "--set", "features.num_ceps=9", status=1).stderr
    assert "stage 1 is missing or stale" in stale
    assert "features.num_ceps: 16 -> 9" in stale
    assert outputs(work) == earlier


def test_saved_options_last_until_they_are_outdated(voices, tmp_path):
    def saved(*options):
        run_sh(tmp_path / "work", "--stop-stage", 0, *options, cwd=tmp_path)
        return (tmp_path / "work/run.yaml").read_text()

    other = shutil.copytree(voices, tmp_path / "other")
    (tmp_path / "list").write_text(f"1 f01/{take(voices, 0)} f01/{take(voices, 2)}\n")
    text = saved("--corpus", voices, "--trials", "list", "--config", "isv", "--set", "seed=3")
    assert saved() == saved("--config", "isv") == text
    assert "seed=3" not in (text := saved("--config", "jfa"))
    assert str(tmp_path / "list") in text
    assert "trials" not in saved("--corpus", other)


def test_bad_input_is_named_and_earlier_results_stay(work, voices, tmp_path):
    earlier, saved = outputs(work), (work / "run.yaml").read_text()
    (tmp_path / "trials").write_text(f"f01 f02/{take(voices, 0)} nontarget\nf01 nobody target\n")
    for options, status, message in (
        (["--corpus", tmp_path / "absent"], 1, f"{tmp_path / 'absent'} does not exist"),
        (["--set", "ubm.num_gaus=4"], 1, "unknown conf key ubm.num_gaus"),
        (["--trials", tmp_path / "trials"], 1, "nobody"),
        (["--model", tmp_path / "trials"], 1, "damaged"),
        (["--model", work / "exp/model.svkit", "--set", "map.relevance=1"], 1, "map.relevance"),
        (["--corpus", work / "data/train"], 1, "overlaps the corpus"),
        (["--stage", "5", "--stop-stage", "2"], 2, "is after"),
        (["--nj", "0"], 2, "--nj"),
    ):
        assert message in run_sh(work, *options, status=status).stderr
        assert (outputs(work), (work / "run.yaml").read_text()) == (earlier, saved)

    corpus = shutil.copytree(voices, tmp_path / "corpus")
    broken = corpus / "f02" / take(voices, 0)
    broken.write_bytes(b"not audio")
    lines = (f"f01 {name}/{take(voices, 0)} nontarget\n" for name in ("f02", "f03"))
    (tmp_path / "trials").write_text("".join(lines))
    stopped = run_sh(work, "--corpus", corpus, "--trials", tmp_path / "trials", status=1).stderr
    assert f"  {broken}: " in stopped
    assert "Stage 3" not in stopped
    assert outputs(work) == earlier
    run_sh(work, "--skip-unusable")
    assert results(work / "exp")["skipped_trials"] == 1
    assert [each["path"] for each in results(work / "exp")["excluded"]] == [str(broken)]


def test_a_model_is_applied_and_recalibrated(work, voices, tmp_path):
    before, model = stored(work / "exp"), (work / "exp/model.svkit").read_bytes()
    evaluated = {line.split()[1] for line in (work / "data/test/utt2spk").read_text().splitlines()}
    for speaker in evaluated:
        shutil.copytree(voices / speaker, tmp_path / "new" / speaker)
    write_demo_corpus(tmp_path / "others", speakers=10, sessions=2, takes=1, seconds=1.2)
    (tmp_path / "dev").mkdir()
    for speaker in (tmp_path / "others").glob("*/"):
        speaker.rename(tmp_path / "dev" / f"dev-{speaker.name}")
    old = read_scores(work / "exp/scores.txt")
    run_sh(work, "--model", work / "exp/model.svkit", "--corpus", tmp_path / "new", *QUICK)
    new = read_scores(work / "exp/scores.txt")
    both = sorted(old.keys() & new.keys())
    assert len(both) > 20
    # This corpus has no spk2gender, so now and then the other gender's UBM is the likelier.
    assert sum(new[pair] == pytest.approx(old[pair], abs=1e-4) for pair in both) > 0.7 * len(both)
    assert (work / "exp/model.svkit").read_bytes() == model
    assert "fit" not in rebuilt(work / "exp", before)
    run_sh(work, "--dev-corpus", tmp_path / "dev")
    assert (work / "exp/model.svkit").read_bytes() != model
    assert [path.read_bytes() for path in work.glob("exp/previous_models/*")] == [model]


def test_odd_names_and_a_work_directory_that_is_the_corpus(voices, finished, tmp_path):
    tree = tmp_path / f"tree {ODD}"
    for part in ("conf", "steps", "utils", "local"):
        shutil.copytree(ROOT / part, tree / part)
    for part in ("run.sh", "path.sh"):
        shutil.copy(ROOT / part, tree)
    corpus = shutil.copytree(voices, tmp_path / f"-corpus {ODD}")
    (corpus / "f01").rename(corpus / f"-{ODD}")
    (corpus / "notes.txt").write_text("mine")
    theirs = {path: path.read_bytes() for path in corpus.rglob("*") if path.is_file()}
    options = [f"--corpus={corpus.name}", f"--work-dir={corpus.name}", *SMALL, "--nj", 2]
    call(tree / "run.sh", *options, cwd=tmp_path)
    scores = (corpus / "exp/scores.txt").read_bytes()
    call(tree / "run.sh", "--work-dir", ".", "--stage", 6, cwd=corpus)
    assert (corpus / "exp/scores.txt").read_bytes() == scores
    assert all(path.read_bytes() == content for path, content in theirs.items())
    assert not list(tmp_path.rglob("pwned"))
    assert "<b> JOB" not in (corpus / "exp/report/index.html").read_text()


@pytest.mark.parametrize("name", ["run.yaml", "exp/scores.txt", "data/train/wav.scp"])
def test_the_users_own_files_are_never_replaced(name, voices, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert "--work-dir" in run_sh(tmp_path, "--corpus", voices, *SMALL, status=1).stderr
    assert (tmp_path / name).read_text() == "mine"


def working_in(directory):
    """Return the processes whose current directory is `directory`."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [link.parent.name] if link.readlink() == directory else []
        except OSError:
            continue
    return found


def start(work, voices, until):
    command = [ROOT / "run.sh", "--work-dir", work, "--corpus", voices, *SMALL, "--nj", 2]
    run = subprocess.Popen(
        list(map(str, command)), stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    assert any(until in line for line in run.stderr)
    return run


def test_interruptions_leave_no_jobs_and_a_rerun_completes(voices, finished, tmp_path):
    for until, stop in (
        ("Stage 1", lambda run: os.killpg(run.pid, signal.SIGINT)),
        ("Training main", lambda run: run.kill()),
        ("Stage 6", lambda run: os.killpg(run.pid, signal.SIGKILL)),
    ):
        with start(tmp_path, voices, until) as run:
            stop(run)
            assert run.wait() != 0
        deadline = time.monotonic() + 20
        while working_in(tmp_path):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    with start(tmp_path, voices, "Stage 1") as run:
        os.killpg(run.pid, signal.SIGSTOP)
        try:
            assert "another run is using" in run_sh(tmp_path, status=1).stderr
        finally:
            os.killpg(run.pid, signal.SIGCONT)
        run.stderr.read()
    assert run.returncode == 0
    expected = read_scores(finished / "exp/scores.txt")
    assert read_scores(tmp_path / "exp/scores.txt") == pytest.approx(expected, abs=1e-3)
    assert not list(tmp_path.glob("exp/cache/scratch*"))


def test_a_failed_write_is_named_and_loses_nothing(work):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    earlier = outputs(work)
    assert "File too large" in run_sh(work, "--stage", 1, status=1, preexec_fn=small_disk).stderr
    assert outputs(work) == earlier
    run_sh(work)
    assert outputs(work) == earlier


def test_commands_run_only_when_allowed(work, tmp_path):
    corpus = shutil.copytree(work / "data/train", tmp_path / "corpus")
    lines = [line.split() for line in (corpus / "wav.scp").read_text().splitlines()]
    mark = tmp_path / "ran"
    (corpus / "wav.scp").write_text("".join(f"{k} touch {mark}; cat {p} |\n" for k, p in lines))
    assert "--allow-commands" in run_sh(work, "--corpus", corpus, status=1).stderr
    assert not mark.exists()
    run_sh(work, "--allow-commands", "--stop-stage", 1)
    assert mark.exists()


@needs_kaldi
def test_kaldi_reads_a_run_and_a_run_reads_kaldi(work, tmp_path):
    select = "scp:data/train/feats.scp", "scp:data/train/vad.scp", "ark:/dev/null"
    assert "Done selecting voiced frames; processed 40" in (
        kaldi("select-voiced-frames", *select, cwd=work).stderr
    )
    ubm = next(work.glob("exp/background/main/*.dubm"))
    assert "feature dimension 49" in kaldi("gmm-global-info", ubm).stdout

    corpus = tmp_path / "kaldi"
    corpus.mkdir()
    for name in ("utt2spk", "wav.scp"):
        parts = ((work / "data" / part / name).read_text() for part in ("train", "test"))
        (corpus / name).write_text("".join(sorted("".join(parts).splitlines(keepends=True))))
    call(KALDI / "compute-mfcc-feats", "scp:wav.scp", "ark,scp:feats.ark,feats.scp", cwd=corpus)
    call(KALDI / "compute-vad", "scp:feats.scp", "ark,scp:vad.ark,vad.scp", cwd=corpus)
    (corpus / "wav.scp").unlink()
    run_sh(work, "--corpus", corpus, "--config", "default", *QUICK)
    assert results(work / "exp")["eer"] < 0.3
    assert not (work / "exp/model.svkit").exists()
