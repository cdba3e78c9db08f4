"""A tool replaces only an earlier output of its own kind, and keeps that file's permissions."""

import os
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pytest
from pipeline import tool

from svkit.cli import load_tool, tool_names
from svkit.io import file_kinds
from svkit.io.archive import open_table
from svkit.io.atomic import replacing

COMMANDS = [
    "make-trials corpus OUT",
    "fuse-scores scores --out OUT",
    "calibrate-scores --dev scores --dev-trials trials scores --out OUT",
    "normalise-scores --method z --enrol-cohort scores scores --out OUT",
    "cosine-score ark:vectors ark:vectors trials OUT",
    "plda-score plda ark:vectors ark:vectors trials OUT",
    "gmm-score dubm ark:models ark:feats speaker_trials OUT",
    "compute-feats corpus ark:OUT",
    "compute-vad corpus ark,t:OUT",
    "finish-feats ark:feats ark:OUT",
    "copy-feats --compress ark:feats ark:OUT",
    "copy-feats ark:feats ark,t:OUT",
    "copy-feats ark:feats ark,scp:OUT.ark,OUT",
    "copy-feats --text mean OUT",
    "copy-model --text dubm OUT",
    "gmm-train --num-gauss 2 ark:feats OUT",
    "gmm-likes dubm ark:feats ark:OUT",
    "map-adapt dubm spk2utt ark:feats ark:OUT",
    "ivector-train --rank 2 dubm ark:feats OUT",
    "ivector-extract extractor ark:feats ark:OUT",
    "lda-train spk2utt ark:vectors OUT",
    "plda-train spk2utt ark:vectors OUT",
    "vector-mean ark:vectors OUT",
    "transform-vectors --spk2utt spk2utt --num-utts OUT ark:vectors ark:OUT.ark",
]
# These are tested with their recipes or models, or write directories.
OTHER_TOOLS = {"adapt", "embed", "plot-vad", "sre-submission", "sre-table", "evaluate"}


@pytest.fixture(scope="module")
def inputs(voices, tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    for speaker in ("f01", "f02"):
        shutil.copytree(voices / speaker, directory / "corpus" / speaker)
    keys = [speaker + index for speaker in "abcd" for index in "012"]

    def write_trials(name, enrolments):
        pairs = ((a, b, "non" * (a[0] != b[0])) for a in enrolments for b in keys)
        Path(name).write_text("".join(f"{a} {b} {prefix}target\n" for a, b, prefix in pairs))

    with chdir(directory):
        write_trials("trials", keys)
        write_trials("speaker_trials", "abcd")
        Path("spk2utt").write_text("".join(f"{s} {s}0 {s}1 {s}2\n" for s in "abcd"))
        with open_table("ark:feats") as feats, open_table("ark:vectors") as vectors:
            for key in keys:
                feats.write(key, rng.normal(size=(300, 13)).astype("f"))
                vectors.write(key, rng.normal(np.eye(4)["abcd".index(key[0])], 0.4))
        tool("cosine-score", "ark:vectors", "ark:vectors", "trials", "scores")
        tool("vector-mean", "ark:vectors", "mean")
        tool("plda-train", "spk2utt", "ark:vectors", "plda")
        tool("gmm-train", "--num-gauss", 2, "ark:feats", "dubm")
        tool("map-adapt", "dubm", "spk2utt", "ark:feats", "ark:models")
        tool("ivector-train", "--rank", 2, "dubm", "ark:feats", "extractor")
    return directory


@pytest.fixture(autouse=True)
def in_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)


def assert_only_earlier_outputs_are_replaced(arguments, output, capsys):
    with closing(sqlite3.connect(output)) as database:
        database.execute("CREATE TABLE speakers (name)")
    for content in (output.read_bytes(), b"call Bob 5551234\ntodo [ ] buy milk\n"):
        output.write_bytes(content)
        tool(*arguments, status=1)
        assert f"{output} exists and is not " in capsys.readouterr().err
        assert output.read_bytes() == content
    output.chmod(0o640)
    tool(*arguments, "--overwrite")
    first_inode = output.stat().st_ino
    assert output.read_bytes() != content
    tool(*arguments)
    assert output.stat().st_ino != first_inode
    assert output.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("command", COMMANDS)
def test_only_an_earlier_output_is_replaced(command, tmp_path, capsys):
    arguments = [word.replace("OUT", str(tmp_path / "out")) for word in command.split()]
    assert_only_earlier_outputs_are_replaced(arguments, tmp_path / "out", capsys)


@pytest.mark.parametrize("suffix", ["png", "pdf"])
def test_plot_vad_replaces_only_svkit_plots(suffix, tmp_path, capsys):
    from matplotlib.figure import Figure

    output = tmp_path / f"picture.{suffix}"
    arguments = "plot-vad", "corpus/f01/session1/take1.wav", output
    assert_only_earlier_outputs_are_replaced(arguments, output, capsys)
    Figure().savefig(output)
    tool(*arguments, status=1)


def test_every_tool_with_an_overwrite_option_is_covered():
    names = {name for name in tool_names() if "--overwrite" in load_tool(name)[1].format_usage()}
    tested = {command.split()[0] for command in COMMANDS} | OTHER_TOOLS
    assert {name for name in names if "-data-dir" not in name} == tested


@pytest.mark.parametrize(
    ("command", "existing"),
    [
        ("make-trials corpus OUT", "scores"),
        ("fuse-scores scores --out OUT", "trials"),
        ("compute-vad corpus ark:OUT", "feats"),
        ("copy-model plda OUT", "dubm"),
        ("copy-feats ark:feats ark,scp:OUT.ark,OUT", "spk2utt"),
    ],
)
def test_an_output_of_another_kind_is_not_replaced(command, existing, tmp_path):
    output = Path(shutil.copy(existing, tmp_path / "out"))
    tool(*(word.replace("OUT", str(output)) for word in command.split()), status=1)
    assert output.read_bytes() == Path(existing).read_bytes()


def test_audio_named_by_an_output_scp_is_not_replaced(tmp_path, capsys):
    audio = shutil.copy("corpus/f01/session1/take1.wav", tmp_path)
    (tmp_path / "wav.scp").write_text(f"a0 {audio}\n")
    tool("copy-feats", "ark:feats", f"scp,p:{tmp_path}/wav.scp", status=1)
    assert "take1.wav exists and is not a Kaldi matrix" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b -1.5\nc d 1e-07\n", True),
        ("a b 0.5\n" * 2000, True),
        ("a b 1\nc d 0\n", False),
        ("a b 0.5\nrerun with more data\n", False),
        ("a b 0.5 target\n", False),
    ],
    ids=["short", "long", "numeric labels", "appended note", "labelled"],
)
def test_score_files_are_recognised_by_content(text, expected, tmp_path):
    (tmp_path / "file").write_text(text)
    assert file_kinds.SCORES.matches(tmp_path / "file") is expected


def test_an_empty_file_and_a_device_may_be_written(tmp_path):
    (tmp_path / "empty").touch()
    for output in (tmp_path / "empty", os.devnull):
        tool("fuse-scores", "scores", "--out", output)
    assert (tmp_path / "empty").read_text() == Path("scores").read_text()


def test_the_replacement_of_a_private_file_is_private_while_it_is_written(tmp_path):
    (tmp_path / "private").touch(0o600)
    with replacing(tmp_path / "private") as temporary:
        temporary.write_text("secret")
        assert temporary.stat().st_mode & 0o077 == 0
