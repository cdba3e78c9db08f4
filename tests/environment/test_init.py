"""`svkit init` writes a tree that works, and overwrites nothing. `.ci/wheel.sh` tries the wheel."""

import os

from jobs.launch_support import AWKWARD
from support import ROOT, call, svkit


def test_the_tree_uses_this_installation(tmp_path):
    tree = tmp_path / AWKWARD
    svkit("init", tree)
    call(tree / "utils/run.py", "x.log", "svkit", "--version", cwd=tree, env={"SVKIT_PYTHON": ""})
    assert "\nsvkit 0." in (tree / "x.log").read_text()
    assert not (tree / ".venv").exists()
    for script in [*ROOT.glob("steps/*.sh"), *ROOT.glob("egs/*/run.sh"), *ROOT.glob("utils/*.sh")]:
        assert os.access(tree / script.relative_to(ROOT), os.X_OK) == os.access(script, os.X_OK)
    for script in tree.glob("egs/*/run.sh"):
        for name in ("path.sh", "steps", "utils"):
            assert script.with_name(name).resolve() == tree / name


def test_files_that_are_there_are_kept_and_named(tmp_path):
    (tmp_path / "path.sh").write_text("mine\n")
    assert "svkit's: path.sh\n" in svkit("init", tmp_path).stderr
    (tmp_path / "utils/run.py").unlink()
    assert "svkit's: path.sh\n" in svkit("init", tmp_path).stderr
    assert (tmp_path / "path.sh").read_text() == "mine\n"
    assert (tmp_path / "utils/run.py").exists()


def test_svkits_own_tree_is_refused():
    assert "name a new directory" in svkit("init", ROOT, status=1).stderr
