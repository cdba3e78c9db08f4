"""Every command that takes `--nj` gives the same result with two worker processes as with one."""

import json
import shutil
from contextlib import chdir

import numpy as np
import pytest
import soundfile
from pipeline import score_values, stages, tool

from svkit.cli import load_tool, tool_names
from svkit.corpora.demo import write_demo_corpus
from svkit.io.archive import read_table
from svkit.io.bundle import read_bundle, write_bundle
from svkit.jobs.pool import Pool


@pytest.fixture
def pooled_batches(monkeypatch):
    """The names of the batches of several tasks that went to worker processes."""
    names, run = set(), Pool.run

    def record_batch(pool, batch, report):
        if len(batch.tasks) > 1:
            names.add(batch.name)
        return run(pool, batch, report)

    monkeypatch.setattr(Pool, "run", record_batch)
    return names


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Enough recordings for several tasks, with a corrupt file and a two-channel call."""
    directory = tmp_path_factory.mktemp("workers") / "corpus"
    write_demo_corpus(directory, seed=11, speakers=11, sessions=2, takes=3, seconds=1.6)
    first, *_, last = sorted(directory.rglob("*.wav"))
    left, right = (soundfile.read(path)[0] for path in (first, last))
    call = np.c_[np.r_[left, 0 * right], np.r_[0 * left, right]]
    soundfile.write(first.with_name("call.wav"), call, 16000)
    first.with_name("corrupt.wav").write_text("not audio")
    return directory


def assert_close(first, second):
    """Compare two JSON trees, allowing rounding differences in numbers."""
    if isinstance(first, dict):
        assert_close(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_close(*pair)
    else:
        assert first == (pytest.approx(second, abs=1e-3) if isinstance(first, float) else second)


def run_with_each_job_count(capsys, *arguments):
    results = []
    for job_count in (1, 2):
        capsys.readouterr()
        tool(*arguments, "--json", "--nj", job_count)
        results.append(json.loads(capsys.readouterr().out))
    return results


def test_every_tool_with_an_nj_option_is_covered():
    names = {name for name in tool_names() if "--nj" in load_tool(name)[1].format_usage()}
    assert names == {"check", "embed", "search", "sweep"}


def test_search(model, corpus, pooled_batches, tmp_path, capsys, monkeypatch):
    tree = read_bundle(model)  # A synthetic model would not use the collection as its reference.
    write_bundle(tmp_path / "model", tree | {"history": tree["history"] | {"synthetic": False}})
    monkeypatch.setattr("svkit.api.batches._MOST_PER_TASK", 2)
    query = min(corpus.rglob("take*.wav"))
    serial, parallel = run_with_each_job_count(capsys, "search", tmp_path / "model", query, corpus)
    assert_close(serial, parallel)
    assert len(serial) == 68 and any((match["llr"] or 0) > 0 for match in serial)
    assert pooled_batches == {"search", "weigh"}


def test_embed(model, corpus, pooled_batches, tmp_path, capsys):
    tables, messages = [], []
    for job_count in (1, 2):
        tool("embed", "--skip-unusable", "--nj", job_count, model, corpus, f"ark:{tmp_path}/out")
        tables.append(dict(read_table(f"ark:{tmp_path}/out")))
        messages.append(capsys.readouterr().err)
    assert list(tables[0]) == list(tables[1]) and len(tables[0]) == 66
    np.testing.assert_allclose(*(list(table.values()) for table in tables), atol=1e-5)
    assert messages[0] == messages[1] and "call.wav" in messages[0]
    assert pooled_batches == {"embed"}


def test_check_with_a_model(model, corpus, pooled_batches, capsys):
    serial, parallel = run_with_each_job_count(capsys, "check", "--model", model, corpus)
    assert_close(serial, parallel)
    assert serial["labels"]["num_checked"] == 66
    assert pooled_batches == {"check", "enrol", "score"}


def test_the_steps_and_a_sweep(voices, corpus, pooled_batches, tmp_path):
    adaptation = shutil.copytree(corpus, tmp_path / "adaptation")
    (tmp_path / "sweep.yaml").write_text("vary: {map.relevance: [4, 8]}\n")
    conf = "--config", "techila", "--set", "ubm.num_gauss=4", "--adapt-corpus", adaptation
    scores = []
    for job_count in (1, 2):
        exp = stages(tmp_path / str(job_count), ["--corpus", voices], *conf, nj=job_count)
        assert bool(pooled_batches) == (job_count == 2)
        pooled_batches.clear()
        with chdir(exp.parent):
            tool("sweep", "--nj", job_count, tmp_path / "sweep.yaml", "data", "exp/sweep")
        assert bool(pooled_batches) == (job_count == 2)
        assert "without adaptation" in (exp / "sweep/table.md").read_text()
        points = sorted(exp.glob("sweep/points/*/final"))
        scores.append([score_values(directory) for directory in (exp, *points)])
    assert len(scores[0]) == 3
    np.testing.assert_allclose(*scores, atol=1e-2)
