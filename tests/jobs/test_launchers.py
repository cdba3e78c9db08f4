"""utils/run.py and utils/slurm.py keep to Kaldi's form; the latter runs on a real Slurm."""

import itertools
import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs import job_functions
from jobs.launch_support import AWKWARD, await_pids, caller, eventually, is_running, started
from support import ROOT, call, needs_slurm, slow

from svkit.errors import SvkitError, UsageError
from svkit.jobs import slurm
from svkit.jobs.request import parse_request
from svkit.jobs.runner import Jobs
from svkit.jobs.slurm import sbatch_options

RUN, SLURM = ROOT / "utils/run.py", ROOT / "utils/slurm.py"
both = pytest.mark.parametrize(
    "launcher", [pytest.param(RUN, id="local"), pytest.param(SLURM, id="slurm", marks=needs_slurm)]
)
LINGER = [
    "echo",
    "$$",
    "$SLURM_ARRAY_JOB_ID",
    ">id.N;",
    "echo",
    "$$",
    ">pids.N;",
    "exec",
    "sleep",
    "100",
]


def queued(array):
    return call("squeue", "-h", "-j", array).stdout


@both
def test_the_line_goes_through_bash_with_the_number_put_in(launcher):
    words = ["echo", "a  N", 'say "N"', "|", "tr", "a", "b", ">", "out.N", ";", "echo", "N", ">&2"]
    call(launcher, "--mem", "100M", "N=2:3", "--max-jobs-run", "1", "log/N/x.log", *words)
    assert Path("out.3").read_text() == 'b  3 sby "3"\n'
    lines = Path("log/2/x.log").read_text().splitlines()
    assert lines[0].startswith('# echo "a  2"') and "2" in lines
    assert lines[-2].startswith("# Accounting: time=") and lines[-1].startswith("# Ended (code 0)")
    assert sorted(map(str, Path("log").glob("*/*"))) == ["log/2/x.log", "log/3/x.log"]


@both
def test_one_job_needs_no_range(launcher):
    call(launcher, "one.log", "echo", "JOB")
    assert "\nJOB\n" in Path("one.log").read_text()


@both
def test_failures_are_named_with_their_last_lines(launcher):
    line = "case JOB in 2) echo no such ark; (exit 3) | cat ;; 3) kill -9 $$ ;; esac"
    error = call(launcher, "JOB=1:3", "x.JOB.log", *line.split(), status=1).stderr
    for part in ("2 of 3 jobs", "job 2 failed with exit status 3", "x.2.log\n    no such ark"):
        assert part in error
    assert "job 3 was killed by SIGKILL" in error and "job 1 " not in error


@both
def test_a_killed_job_is_named_while_the_others_run(launcher):
    line = "case JOB in 1) sleep 100 ;; 2) kill -9 $$ ;; esac"
    with started([launcher, "-tc", "2", "JOB=1:2", "x.JOB.log", *line.split()]) as process:
        assert "job 2 was killed by SIGKILL" in process.stderr.readline()
        assert process.poll() is None


@both
def test_max_jobs_run_is_kept(launcher):
    line = ["mkdir", "busy", "&&", "sleep", "0.2", "&&", "rmdir", "busy"]
    call(launcher, "--max-jobs-run", 1, "--max-jobs-run", 9, "JOB=1:3", "x.JOB.log", *line)


@both
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_jobs_end_with_their_launcher(launcher, number, work):
    with started([launcher, "--max-jobs-run", "2", "N=1:3", "x.N.log", *LINGER]) as process:
        pids = await_pids(work, 2)
        process.send_signal(number)
        eventually(lambda: not any(map(is_running, pids)), seconds=30)
    if launcher == SLURM:
        eventually(lambda: not queued(Path("id.1").read_text().split()[1]))
    assert not Path("pids.3").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("JOB=1:2 x.log true", "put JOB in the log's name"),
        ("JOB=0:2 x.JOB.log true", "numbered from 1"),
        ("JOB=3:2 x.JOB.log true", "not a range"),
        ("JOB=1:999999999 x.JOB.log true", "not a range"),
        ("JOB=1:2 x.JOB.log", "expected"),
        ("--mem", "needs a value"),
    ],
)
def test_a_wrong_call_is_explained(line, message):
    with pytest.raises(UsageError, match=message):
        parse_request(line.split())


WORDS = st.sampled_from(["-V", "-pe", "-tc", "--a=", "2", "J=1:2", "J", ""]) | st.text("-=:J1² \n")


@given(st.lists(WORDS))
def test_any_words_are_parsed_or_refused(words):
    with suppress(UsageError):
        request = parse_request(words)
        assert len({request.log(job) for job in request.numbers}) == len(request.numbers)


def test_options_are_put_in_slurms_terms():
    line = "--mem 2G --time 5 -p a --gpu 0 --num-threads 2 -tc 3 --qos=b --exclusive= J=1:9 J x"
    assert sbatch_options(parse_request(line.split()))[2:] == [
        *("--mem=2G", "--time=5", "-p", "a", "--cpus-per-task=2", "--qos=b", "--exclusive"),
        "--array=1-9%3",
    ]


@pytest.fixture
def far_cluster(tmp_path, monkeypatch):
    """Stand-ins for Slurm with `--clusters`, which needs accounting. Jobs wait for $REASON."""
    scripts = {
        "sbatch": 'cat >/dev/null; echo "77;far"',
        "squeue": r"""case $* in
            *--clusters=far*) printf '%s\n' "CLUSTER: far" "1|PENDING|a|Priority" \
                "2|PENDING|a|$REASON";;
            *) echo "Invalid job id specified" >&2; exit 1;; esac""",
        "scancel": 'echo "$*" >>"${0%/*}/cancelled"',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path / "cancelled"


def test_each_unusual_reason_for_waiting_is_shown_once(far_cluster, monkeypatch, caplog):
    reasons = ["InvalidAccount", "InvalidQOS", "JobHeldAdmin", "Nodes are DOWN, | or DRAINED"]
    reasons.append("PartitionNodeLimit")
    coming = iter(["None", "Resources", *reasons, *reasons, "MaxMemPerLimit"])
    clock = itertools.count(step=100)
    time = SimpleNamespace(
        monotonic=lambda: next(clock), sleep=lambda _: monkeypatch.setenv("REASON", next(coming))
    )
    monkeypatch.setattr(slurm, "time", time)
    with pytest.raises(SvkitError, match=r"never start .*MaxMemPerLimit"):
        slurm.run_slurm(parse_request(["-M", "near,far", "J=1:2", "x.J.log", "true"]))
    assert [re.search(r"waiting: (.*) \(job 77\)", said)[1] for said in caplog.messages] == reasons
    assert far_cluster.read_text().endswith(" --clusters=far\n")


def test_a_step_shows_why_it_waits_and_cancels_on_the_right_cluster(far_cluster, monkeypatch):
    monkeypatch.setenv("REASON", "JobHeldAdmin")
    code = "list(Jobs('slurm.py --clusters far', 2).run(job_functions.echo, [1, 2], Path(), 'x'))"
    with started(caller(code)) as process:
        assert "waiting: JobHeldAdmin" in process.stderr.readline()
    eventually(lambda: far_cluster.exists() and " --clusters=far\n" in far_cluster.read_text())


@needs_slurm
def test_a_held_job_is_not_waited_for_in_silence():
    with started([SLURM, "--hold=", "x.log", "true"]) as process:
        assert "waiting: JobHeldUser" in process.stderr.readline()


@needs_slurm
def test_slurm_is_given_the_options():
    options = ["--mem", "300M", "--time", "3", "--partition", "short", "--num-threads", "2"]
    call(SLURM, *options, "x.log", *["scontrol", "show", "job", "$SLURM_JOB_ID"])
    for part in ("MinMemoryNode=300M", "TimeLimit=00:03:00", "Partition=short", "CPUs/Task=2"):
        assert part in Path("x.log").read_text()


@needs_slurm
@pytest.mark.parametrize(
    ("options", "message"),
    [("--partition none", "invalid partition"), ("-p short --time 60", "PartitionTimeLimit")],
)
def test_a_request_that_slurm_cannot_meet_is_not_waited_for(options, message):
    assert message in call(SLURM, *options.split(), "x.log", "true", status=1).stderr


@needs_slurm
def test_cancelled_jobs_are_failures_even_if_they_never_started(work):
    with started([SLURM, "--max-jobs-run", "1", "N=1:3", "x.N.log", *LINGER]) as process:
        await_pids(work, 1)
        call("scancel", Path("id.1").read_text().split()[1])
        assert process.wait(60) == 1
        error = process.stderr.read()
    assert all(f"job {job} was cancelled" in error for job in (1, 2, 3))


@needs_slurm
def test_a_job_over_its_memory_is_named():
    hog = ['"$SVKIT_PYTHON"', "-c", "import time; held = b'x' * 300_000_000; time.sleep(60)"]
    error = call(SLURM, "--mem", "50M", "JOB=4", "x.JOB.log", *hog, status=1).stderr
    assert "job 4 " in error and "memory" in error


@needs_slurm
@slow
def test_a_job_over_its_time_is_named():
    error = call(SLURM, "--time", "1", "JOB=1:2", "x.JOB.log", "sleep", "$((JOB/2*300))", status=1)
    assert "job 2 timed out" in error.stderr and "job 1 " not in error.stderr


@needs_slurm
def test_a_step_runs_on_slurm_whatever_its_directory_is_called(work, monkeypatch):
    (work / f"back\\slash {AWKWARD}").mkdir()
    monkeypatch.chdir(work / f"back\\slash {AWKWARD}")
    tasks = [{"array": np.ones(2), "by": n} for n in range(3)]
    with Jobs("slurm.py --mem 1G", 2) as jobs:
        results = list(jobs.run(job_functions.scale, tasks, Path("log"), "step"))
        assert [result["scaled"].sum() for result in results] == [0, 2, 4]
        with pytest.raises(
            SvkitError, match=r"(?s)job 2 was killed by SIGKILL.*step\.2.*last words"
        ):
            list(jobs.run(job_functions.misbehave, ["slow", "killed"], Path("log"), "step"))
    eventually(lambda: "step" not in call("squeue", "-o", "%j").stdout)
    assert not Path("slept").exists()
    assert sorted(path.name for path in Path("log").iterdir()) == ["step.1.log", "step.2.log"]


@needs_slurm
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_steps_array_is_cancelled_when_the_step_ends(number, work):
    jobs, name = "Jobs('utils/slurm.py --max-jobs-run 1', 2)", f"ended{number}"
    code = f"with {jobs} as j: list(j.run(job_functions.linger, [1, 2], Path('log'), {name!r}))"
    with started(caller(code)) as process:
        pids = await_pids(work, 1)
        assert name in call("squeue", "-o", "%j").stdout
        process.send_signal(number)
        eventually(lambda: name not in call("squeue", "-o", "%j").stdout)
    assert not any(map(is_running, pids)) and not Path("pids.2").exists()
