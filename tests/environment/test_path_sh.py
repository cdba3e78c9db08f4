"""path.sh builds .venv once and safely. Stand-ins for `venv` and `pip` avoid the network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jobs.launch_support import AWKWARD
from support import ROOT, call

VENV = """
import pathlib, sys
python = pathlib.Path(sys.argv[1], "bin/python")
python.parent.mkdir(parents=True)
python.symlink_to(pathlib.Path(sys.executable).resolve())
"""
PIP = """
import os, sys
with open("installs", "a") as file:
    print(sys.argv[-1], file=file)
exec(os.environ.get("PIP_DOES", ""))
"""
VERSION = "{}.{}".format(*sys.version_info)
SOURCE = 'set -euo pipefail; . ./path.sh; printf "%s\\n" "$SVKIT_ROOT" "$SVKIT_INTERPRETER"'


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    root = tmp_path / AWKWARD
    shutil.copytree(ROOT / "utils", root / "utils")
    shutil.copy(ROOT / "path.sh", root)
    for name, text in {"venv.py": VENV, "pip.py": PIP, "ensurepip.py": ""}.items():
        (root / name).write_text(text)
    (root / "pyproject.toml").write_text("one\n")
    (root / ".python-version").write_text(f"{VERSION}\n")
    for name in ("SVKIT_PYTHON", "SVKIT_EXTRAS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    yield root
    assert not list(tmp_path.rglob("ran"))


def source(directory, status=0, **env):
    return call("bash", "-c", SOURCE, cwd=directory, env=env, status=status)


def installs(root):
    return (root / "installs").read_text().split()


def test_it_is_built_once_even_by_callers_that_race(checkout):
    racers = [subprocess.Popen(["bash", "-c", SOURCE], cwd=checkout) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    moved = checkout.rename(checkout.with_name("moved"))
    done = source(moved)
    assert done.stdout.splitlines() == [str(moved), f"{moved}/.venv/bin/python"]
    assert done.stderr == "" and len(installs(moved)) == 1


def test_a_changed_project_or_a_new_extra_installs_again(checkout):
    source(checkout, SVKIT_EXTRAS="test")
    (checkout / "pyproject.toml").write_text("one\n\n[tool.ruff]\n")
    source(checkout)
    (checkout / "pyproject.toml").write_text("two\n\n[tool.ruff]\n")
    source(checkout)
    source(checkout, SVKIT_EXTRAS="test")
    assert ["test" in wanted for wanted in installs(checkout)] == [True, False, True]


def test_a_killed_build_is_started_afresh(checkout):
    source(checkout, 137, PIP_DOES="open('.venv/half', 'w'); os.kill(os.getppid(), 9)")
    source(checkout)
    assert not (checkout / ".venv/half").exists()


def test_a_failed_update_is_explained_and_costs_nothing(checkout):
    source(checkout)
    error = source(checkout, 1, SVKIT_EXTRAS="test", PIP_DOES="sys.exit('no network')").stderr
    assert "pip failed" in error and "no network" in error
    assert source(checkout).stderr == ""


def test_an_extra_without_a_wheel_does_not_drop_the_others(checkout):
    said = source(checkout, PIP_DOES="sys.exit('onnx' in sys.argv[-1])").stderr
    assert "onnx is left out" in said and "shorten" not in said
    assert ".[shorten]" in installs(checkout)


def test_a_users_own_venv_is_never_removed(checkout):
    (checkout / ".venv").mkdir()
    (checkout / ".venv/mine").touch()
    for _ in range(2):
        assert "move it away" in source(checkout, 1).stderr
    assert (checkout / ".venv/mine").exists()


def test_a_job_builds_nothing(checkout):
    assert "does not build" in source(checkout, 1, SLURM_ARRAY_TASK_ID="3").stderr
    assert not (checkout / ".venv").exists()


def test_a_recipe_reaches_svkit_through_its_link(checkout):
    recipe = checkout / "egs" / "mine"
    recipe.mkdir(parents=True)
    (recipe / "path.sh").symlink_to("../../path.sh")
    (recipe / "argparse.py").write_text("raise ImportError")
    script = f'{SOURCE}; before=$PATH; . ./path.sh; [ "$PATH" = "$before" ]; svkit --version'
    done = call("bash", "-c", script, cwd=recipe, env={"SVKIT_PYTHON": sys.executable})
    assert done.stdout.startswith(f"{checkout}\n{sys.executable}\nsvkit ")
    assert not (checkout / ".venv").exists()
    assert "no interpreter /absent" in source(recipe, 1, SVKIT_PYTHON="/absent").stderr


def write_executable(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_the_pinned_version_is_preferred_to_the_default_python(checkout, tmp_path):
    write_executable(tmp_path / "bin/python3", "touch ran")
    source(checkout, PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    assert (checkout / ".venv/bin/python").samefile(sys.executable)


def test_a_later_python_is_used_if_the_pinned_version_is_absent(checkout, tmp_path):
    (checkout / ".python-version").write_text("3.4\r\n")
    # A pyenv shim fails wherever .python-version names a version that pyenv lacks.
    shim = f'[ ! -e .python-version ] && exec "{sys.executable}" "$@"'
    for name in ("python3.4", "python3", "python", "python3.15"):
        write_executable(tmp_path / "bin" / name, shim)
    stderr = source(checkout, PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}").stderr
    assert f"Python 3.4 is not on PATH, so {VERSION} is used" in stderr
    assert len(installs(checkout)) == 1


def test_an_earlier_python_is_refused(checkout):
    (checkout / ".python-version").write_text("3.99\n")
    assert "no Python 3.99 or later" in source(checkout, 1).stderr


def test_a_venv_of_another_python_version_is_rebuilt(checkout):
    write_executable(checkout / ".venv/bin/python", "exit 1")
    (checkout / ".venv/ready").write_text("one\n")
    source(checkout)
    assert (checkout / ".venv/bin/python").samefile(sys.executable)
