"""The exchange, progress, and the count of cores and memory."""

import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from jobs import job_functions

from svkit.jobs import exchange, progress
from svkit.jobs.batch import Batch
from svkit.jobs.cores import available_cores, available_memory

ARRAYS = arrays.arrays(
    st.sampled_from(["<f4", "f8", "i2", "?", "U3"]), arrays.array_shapes(min_dims=0, min_side=0)
)
TREES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | ARRAYS | ARRAYS.map(np.transpose),
    lambda trees: st.tuples(trees, trees) | st.dictionaries(st.text("ab/"), trees, max_size=3),
    max_leaves=5,
)


def round_trip(tasks):
    """Return the size of the tasks' file, and what jobs that echo them send back."""
    with tempfile.TemporaryDirectory() as directory:
        one = exchange.Exchange(Path(directory))
        one.send(Batch(job_functions.echo, tasks, Path(), "echo"))
        assert all(map(one.run_task, range(len(tasks))))
        return one.tasks.stat().st_size, [one.take(i).result for i in range(len(tasks))]


@given(st.lists(TREES, max_size=2), st.integers(1, 40), st.integers(1, 80))
def test_values_arrive_unchanged_however_their_arrays_travel(trees, apart, mapped):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exchange, "_APART_FROM_BYTES", apart)
        patch.setattr(exchange, "_MAP_FROM_BYTES", mapped)
        arrived = round_trip(trees)[1]
    np.testing.assert_equal(arrived, trees)
    assert repr(arrived) == repr(trees)


def test_a_shared_array_is_written_once():
    array = np.arange(100_000.0).reshape(100, -1).T
    size, arrived = round_trip([{"params": array, "job": job} for job in range(10)])
    assert size < 1.01 * array.nbytes
    np.testing.assert_equal(arrived[9], {"params": array, "job": 9})


@pytest.mark.parametrize("terminal", [True, False])
def test_only_long_work_shows_progress(terminal, monkeypatch, capsys):
    now = 0.0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    monkeypatch.setattr(progress.sys.stderr, "isatty", lambda: terminal)
    meter = progress.Meter("features", 200)
    with progress.reporting(meter.add):
        now = 0.5
        progress.advance(10)
        assert capsys.readouterr().err == ""
        now = 20.0
        progress.advance(40)
    shown = capsys.readouterr().err
    assert "features:  25%" in shown and "01:00 left" in shown
    assert ("\r" in shown, "\n" in shown) == (terminal, not terminal)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        (
            "2:memory:/x\n1:cpu,cpuacct:/docker/x",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
    ],
)
def test_cores_are_the_least_of_affinity_and_quotas(groups, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert available_cores(machine(tmp_path, groups, files)) == expected


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"memory.max": "max"}, 8000 * 1024 // 2),
        ("0::/a/b", {"a/memory.max": "900", "a/memory.stat": "anon 100\nfile 700"}, 400),
        ("2:memory:/x", {"memory/memory.limit_in_bytes": "600"}, 300),
    ],
)
def test_jobs_share_the_least_of_free_memory_and_quotas(groups, files, expected, tmp_path):
    assert available_memory(2, machine(tmp_path, groups, files)) == expected


def test_a_ulimit_holds_for_each_job(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1, 1))
    assert available_memory() == 0


def machine(root, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {
        "proc/self/cgroup": groups,
        "proc/meminfo": "MemTotal:  9000 kB\nMemAvailable:  8000 kB",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root
