import shlex
import sys

import pytest
from jobs.launch_support import AWKWARD, HERE


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """The current directory, whose name a shell, Kaldi or Slurm would misread."""
    directory = tmp_path / AWKWARD
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("SVKIT_PYTHON", sys.executable)
    yield directory
    assert not list(tmp_path.rglob("ran"))


@pytest.fixture
def grid(tmp_path, monkeypatch):
    """A `--cmd` that behaves as Kaldi's do, with its conf in the recipe's directory."""
    (tmp_path / "recipe" / "conf").mkdir(parents=True)
    (tmp_path / "recipe" / "conf" / "grid.conf").write_text("command qsub\n")
    monkeypatch.setenv("SVKIT_RECIPE", str(tmp_path / "recipe"))
    monkeypatch.setenv("GRID_RECORD", str(tmp_path / "record"))
    return f"{shlex.quote(str(HERE / 'grid_launcher.sh'))} --mem 2G"
