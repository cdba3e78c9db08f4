"""Jobs give the same results, messages and errors in this process, in workers and on a grid."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from jobs import job_functions
from jobs.launch_support import await_pids, caller, eventually, is_running, started

from svkit.errors import SvkitError, UsageError
from svkit.jobs.runner import Jobs

LOGS = Path("exp/log")


@pytest.fixture(scope="module")
def workers():
    with Jobs(None, 2) as jobs:
        yield jobs


@pytest.fixture(params=["here", "workers", "grid"])
def jobs(request, grid, workers):
    if request.param == "workers":
        yield workers
    else:
        with Jobs(grid, 2) if request.param == "grid" else Jobs(None, 1) as jobs:
            yield jobs


def test_results_come_in_task_order(jobs, work):
    array = np.arange(1_200_000.0)  # Large enough to be mapped.
    tasks = [{"array": array, "by": n, "wait": 0.2 * (n == 0)} for n in range(5)]
    results = list(jobs.run(job_functions.scale, tasks, LOGS, "scale"))
    assert [result["scaled"][-1] for result in results] == [array[-1] * n for n in range(5)]
    assert {result["cwd"] for result in results} == {str(work)}
    assert all(path.suffix == ".log" for path in LOGS.iterdir())
    assert list(jobs.run(job_functions.echo, [], LOGS, "nothing")) == []


def test_warnings_reach_the_caller_and_the_rest_stays_in_the_log(jobs, caplog):
    caplog.set_level("INFO")
    list(jobs.run(job_functions.talk, [1, 2], LOGS, "Talk JOB", total=20))
    assert caplog.messages == ["doubt about 1", "doubt about 2"]
    assert "working on 2\ndoubt about 2\n" in (LOGS / "talk_job.2.log").read_text()


@pytest.mark.parametrize(
    ("jobs", "how", "message"),
    [
        ("here", "full disk", "No space left on device; free some space"),
        ("here", "bug", "unexpected ZeroDivisionError"),
        ("here", "memory", "^out of memory(?!.*--nj)"),
        ("workers", "memory", "^out of memory.*lower --nj"),
        ("workers", "odd result", "cannot be sent back"),
        *((where, "bad input", "a.wav is empty") for where in ("here", "workers", "grid")),
    ],
    indirect=["jobs"],
)
def test_an_error_names_its_job(jobs, how, message):
    if how == "full disk" and not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    with pytest.raises(SvkitError, match=rf"{message}.*job step\.2.*exp/log/step\.2\.log"):
        list(jobs.run(job_functions.misbehave, ["", how], LOGS, "step"))


@pytest.mark.parametrize("jobs", ["workers", "grid"], indirect=True)
def test_a_killed_job_is_named_before_the_others_end_and_later_work_goes_on(jobs):
    with pytest.raises(SvkitError, match=r"(?s)^job step\.2 was killed by SIGKILL.*last words"):
        list(jobs.run(job_functions.misbehave, ["slow", "killed"], LOGS, "step"))
    assert not Path("slept").exists()
    assert list(jobs.run(job_functions.echo, [1, 2], LOGS, "step")) == [1, 2]


def test_one_job_copies_nothing():
    task = {"model": np.ones(3)}
    with Jobs(None, 1) as jobs:
        assert next(jobs.run(job_functions.echo, [task], LOGS, "echo")) is task


def test_each_job_has_one_blas_thread(jobs, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert list(jobs.run(job_functions.blas_threads, [1, 2], LOGS, "blas")) == [1, 1]


def test_workers_last_and_follow_the_caller_from_batch_to_batch(work, monkeypatch):
    Path("pickle.py").write_text("raise ImportError")
    pids = set()
    with Jobs("utils/run.py --mem 4G --max-jobs-run 2", 8) as jobs:
        jobs.start_workers("jobs.job_functions")
        for name in "abc":
            (work / name).mkdir()
            monkeypatch.chdir(work / name)
            monkeypatch.setenv("SVKIT_TEST_VALUE", name)
            found = list(jobs.run(job_functions.surroundings, range(8), LOGS, "step"))
            assert {tuple(rest) for _, *rest in found} == {(work / name, name)}
            pids |= {pid for pid, *_ in found}
        assert jobs.nj == 8 and len(pids) <= 2 and os.getpid() not in pids
        batches = [jobs.run(job_functions.echo, range(8), LOGS, name) for name in "xy"]
        assert [a + b for a, b in zip(*batches, strict=True)] == [*range(0, 16, 2)]
    lines = (LOGS / "step.8.log").read_text().splitlines()
    assert lines[1].startswith("# Started at") and lines[-1].startswith("# Ended (code 0) at")


def test_leaving_the_block_ends_unfinished_work():
    tasks = [{"array": np.ones(1), "by": 1, "wait": wait} for wait in (0, 60)]
    with Jobs(None, 2) as jobs:
        results = jobs.run(job_functions.scale, tasks, LOGS, "step")
        pid = next(results)["pid"]
        eventually(Path("waiting.60").exists)
    assert not is_running(pid)
    assert "signal 9" in (LOGS / "step.2.log").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("where", ["workers", "grid"])
def test_no_job_outlives_its_caller(where, number, grid, work):
    cmd, tasks = (grid, [0]) if where == "grid" else (None, [1, 2])
    code = f"with Jobs({cmd!r}, 2) as j: list(j.run(job_functions.linger, {tasks}, Path('l'), 'x'))"
    with started(caller(code)) as process:
        pids = await_pids(work, len(tasks))
        process.send_signal(number)
        eventually(lambda: not any(map(is_running, pids)), seconds=20)
        assert "leaked" not in process.stderr.read()
    eventually(lambda: not list(work.parent.rglob(".jobs-*")))


@pytest.mark.parametrize("plain", [True, False])
def test_a_grid_sees_no_path_and_touches_no_file_of_the_users(plain, grid, tmp_path, monkeypatch):
    if plain:
        (tmp_path / "JOB").mkdir()
        monkeypatch.chdir(tmp_path / "JOB")
    Path("path.sh").write_text("exit 1\n")
    with Jobs(grid, 2) as jobs:
        assert list(jobs.run(job_functions.echo, [1, 2, 3], LOGS, "step")) == [1, 2, 3]
    assert (tmp_path / "record").read_text() == "JOB=1:2 ./log/step.JOB.log bash job.sh JOB\n"
    assert sorted(map(str, Path().rglob("*"))) == [
        *("exp", "exp/log", "exp/log/step.1.log", "exp/log/step.2.log", "path.sh")
    ]
    assert Path("path.sh").read_text() == "exit 1\n"
    assert (tmp_path / "cache").exists() != plain


def test_relative_names_in_cmd_start_where_the_user_stood(grid, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "recipe/conf/grid.conf").rename(home / "mine.conf")
    (home / "launch").write_text(f'#!/bin/sh\nexec {grid} "$@"\n')
    (home / "launch").chmod(0o755)
    monkeypatch.setenv("SVKIT_CALLER", str(home))
    with Jobs("./launch --config mine.conf", 1) as jobs:
        assert list(jobs.run(job_functions.echo, [7], LOGS, "step")) == [7]
    with Jobs("./launch", 1) as jobs, pytest.raises(SvkitError, match=r"(?s)grid\.conf.*step\.1"):
        list(jobs.run(job_functions.echo, [7], LOGS, "step"))


@pytest.mark.parametrize(
    ("cmd", "nj", "error", "message"),
    [
        (None, 0, UsageError, "--nj must be 1 or more"),
        ("utils/nothing.pl", 1, SvkitError, "no program 'utils/nothing.pl'"),
        ("run.py 'open", 1, UsageError, "not a command line"),
        (" ", 1, UsageError, "not a command line"),
        ("run.py --max-jobs-run 0", 1, UsageError, "above 0"),
        (os.fspath(job_functions.__file__), 1, SvkitError, "not executable"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(cmd, nj, error, message):
    with pytest.raises(error, match=message):
        Jobs(cmd, nj)
