"""SIGTERM removes a command's temporary files, as Ctrl-C does."""

import os
import signal
import sys

import pytest
from jobs.launch_support import eventually, started
from support import call

from svkit.corpora.demo import write_demo_corpus

# Runs a command, and sends it the signal twice at the first call of a function.
SIGNAL_AT_CALL = """
import importlib, os, sys
from svkit.cli import main
number, module, name, *arguments = sys.argv[1:]
module = importlib.import_module(module)
function = getattr(module, name)
def send_signal(*args):
    try:
        os.kill(os.getpid(), int(number))
    finally:
        os.kill(os.getpid(), int(number))
    return function(*args)
setattr(module, name, send_signal)
sys.exit(main(arguments))
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("termination") / "corpus"
    write_demo_corpus(directory, seed=3, speakers=12, sessions=2, takes=1, seconds=2.5)
    return directory


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_adapt_leaves_no_partial_model(number, model, corpus, tmp_path):
    command = sys.executable, "-c", SIGNAL_AT_CALL, int(number), "svkit.io.bundle", "dump_bundle"
    restore_default = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    call(*command, "adapt", model, corpus, tmp_path / "new", status=128 + number, **restore_default)
    assert not list(tmp_path.iterdir())


def test_a_hangup_is_ignored_under_nohup(voices, tmp_path):
    command = (
        sys.executable,
        "-c",
        SIGNAL_AT_CALL,
        int(signal.SIGHUP),
        "svkit.io.trials",
        "write_columns",
    )
    call("nohup", *command, "make-trials", voices, tmp_path / "trials")
    assert (tmp_path / "trials").stat().st_size


@pytest.mark.parametrize("job_count", ["1", "2"])
def test_a_terminated_label_check_leaves_no_temporary_files(job_count, model, voices, tmp_path):
    command = sys.executable, "-m", "svkit", "check", "--nj", job_count, "--model", model, voices
    with started(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        eventually(lambda: list(tmp_path.glob("*/*.tests")))
        process.terminate()
        assert process.wait(60) == 143
        assert "Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())
