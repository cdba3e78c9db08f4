"""What the `svkit` command does for every tool."""

import logging
import sys
from types import SimpleNamespace

import pytest
from pipeline import stages
from support import ROOT, call

from svkit.cli import init, main, tool_names
from svkit.errors import SvkitError, describe_error
from svkit.jobs.cores import ONE_THREAD

NAME = "a\x1b]0;title\x07\x9b2J\r\u202ebé.wav"
SPELLED = r"a\x1b]0;title\x07\x9b2J\r\u202ebé.wav"


def test_names_reach_the_terminal_as_text_once_even_in_nested_calls(monkeypatch, capsys):
    def run(args):
        if args.directory.name == "outer":
            return main(["init", "inner"])
        print(NAME)
        logging.getLogger("svkit.test").info("read %s", NAME)
        raise SvkitError(f"{NAME} is empty")

    monkeypatch.setattr(init, "run", run)
    streams = sys.stdout, sys.stderr
    for _ in range(2):
        assert main(["init", "outer"]) == 1
        expected = f"{SPELLED}\n", f"read {SPELLED}\nsvkit: error: {SPELLED} is empty\n"
        assert capsys.readouterr() == expected
    assert (sys.stdout, sys.stderr) == streams
    with pytest.raises(SystemExit):
        main(["init", "x", NAME])
    assert SPELLED in capsys.readouterr().err


def test_help_groups_the_tools_and_hides_the_internal_ones(capsys):
    assert main(["--help"]) == 0
    groups = [group.splitlines() for group in capsys.readouterr().out.split("\n\n")[1:]]
    titles = {line.split()[0]: title for title, *lines in groups for line in lines}
    assert titles["verify"] == "Use a model" and titles["copy-feats"] == "Features and tables"
    assert {"job", "launch"} <= set(tool_names()) - set(titles)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_running_out_of_memory_is_one_message_that_names_the_file(tmp_path):
    # Large enough for polars, which would abort.
    lines = (f"a{n} b{n} {n} {n % 2}\n" for n in range(1_000_000))
    (tmp_path / "scores").write_text("".join(lines))
    script = 'ulimit -v 250000; exec "$0" -m svkit evaluate scores'
    said = call("bash", "-c", script, sys.executable, cwd=tmp_path, env=ONE_THREAD, status=1).stderr
    assert said.startswith("svkit: error: out of memory") and said.count("\n") == 1
    assert "file given is scores" in said and "--nj" not in said


@pytest.mark.parametrize(
    "command", [["run.sh"], ["steps/enrol.sh"], ["utils/svkit", "verify"], ["utils/slurm.py"]]
)
def test_help_has_no_escape_codes_when_colour_is_forced(command):
    env = {"FORCE_COLOR": "1", "PYTHON_COLORS": "1", "SVKIT_INTERPRETER": sys.executable}
    env["SVKIT_PYTHON"] = sys.executable
    text = call(ROOT / command[0], *command[1:], "--help", env=env).stdout
    assert "--" in text and "\x1b" not in text and r"\x1b" not in text


@pytest.mark.parametrize(
    ("version", "remedy"), [((3, 14), "install svkit's `onnx` extra"), ((3, 15), "Python 3.14")]
)
def test_a_missing_onnxruntime_is_reported_before_any_stage(
    version, remedy, voices, tmp_path, monkeypatch, capfd
):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr("svkit.network.dependencies.sys", SimpleNamespace(version_info=version))
    stages(tmp_path, ["--corpus", voices], "--config", "fused", status=1)
    assert remedy in capfd.readouterr().err
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("error", "is_out_of_memory"),
    [
        (ImportError("libllvmlite.so: failed to map segment from shared object"), True),
        (RuntimeError("can't start new thread"), True),
        (ModuleNotFoundError("No module named 'polars'"), False),
        (KeyError("speaker"), False),
    ],
)
def test_only_allocation_failures_near_a_ulimit_are_out_of_memory(
    error, is_out_of_memory, monkeypatch
):
    assert describe_error(error) is None
    monkeypatch.setattr("svkit.errors.room_under_ulimit", lambda: 1 << 20)
    assert (describe_error(error) or "").startswith("out of memory") == is_out_of_memory


def test_a_wrapped_allocation_failure_is_reported_as_out_of_memory():
    error = SvkitError("the network cannot be loaded; export it again")
    assert describe_error(error) == str(error)
    error.__cause__ = MemoryError("std::bad_alloc")
    assert describe_error(error).startswith("out of memory (std::bad_alloc)")
