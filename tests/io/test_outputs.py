"""No tool destroys what it did not write."""

import os

import pytest

from svkit.errors import SvkitError, UsageError
from svkit.io.outputs import claiming, refuse_same


def write(directory, text, overwrite=False):
    with claiming(directory, ["index.html", "absent"], overwrite):
        (directory / "index.html").write_text(text)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_another_name(link, tmp_path):
    (tmp_path / "in").touch()
    link(tmp_path / "in", tmp_path / "out")
    with pytest.raises(UsageError, match="out is both read and written"):
        refuse_same([tmp_path / "new", tmp_path / "out"], [None, tmp_path / "in"])
    with pytest.raises(UsageError, match="two outputs"):
        refuse_same([tmp_path / "new", f"{tmp_path}/./new"], [])
    refuse_same(["-", os.devnull, os.devnull, tmp_path / "new"], ["-", os.devnull, tmp_path / "in"])


def test_only_svkits_own_unedited_files_are_replaced(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, "one")
    write(tmp_path, "two")
    for name in ("index.html", "absent"):
        (tmp_path / name).write_text("mine")
        with pytest.raises(SvkitError, match=f"holds {name}, .* --overwrite"):
            write(tmp_path, "three")
        assert (tmp_path / name).read_text() == "mine"
        write(tmp_path, "four", overwrite=True)
    assert (tmp_path / "notes").read_text() == "mine"
    with pytest.raises(SvkitError, match="notes is not a directory"):
        write(tmp_path / "notes", "five", overwrite=True)


def test_what_a_killed_tool_left_is_svkits(tmp_path):
    never_ended = claiming(tmp_path, ["index.html"])
    never_ended.__enter__()
    (tmp_path / "index.html").write_text("ha")
    write(tmp_path, "whole")
    assert (tmp_path / "index.html").read_text() == "whole"
