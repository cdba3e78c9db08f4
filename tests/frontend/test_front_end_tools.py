"""compute-feats, compute-vad, finish-feats and plot-vad."""

import numpy as np
import pytest
import soundfile
from frontend.material import front_end, utterance
from numpy.testing import assert_allclose, assert_array_equal
from support import kaldi, needs_kaldi

from svkit.cli import main
from svkit.io.archive import read_table


@pytest.fixture
def tool(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("ann", "bob")):
        (tmp_path / "corpus" / name).mkdir(parents=True)
        soundfile.write(f"corpus/{name}/1.wav", utterance(16000, seed), 16000)
    (tmp_path / "list.scp").write_text("ann-1 corpus/ann/1.wav\nbob-1 corpus/bob/1.wav\n")

    def run(line, status=0):
        name, *words = line.split()
        returned = main([name, "--config", "ivector", *words])
        messages = capsys.readouterr().err
        assert returned == status, messages
        return messages

    return run


def table(path):
    return dict(read_table(f"ark:{path}"))


def test_the_three_tools_equal_one_call_and_the_library(tool):
    tool("compute-feats corpus ark:raw")
    tool("compute-vad scp:list.scp ark:vad")
    tool("compute-vad --energy-column 0 ark:raw ark:vad2")
    tool("finish-feats --vad ark:vad ark:raw ark:stepwise")
    tool("compute-feats --finish corpus/ann/1.wav ark:direct")
    ours = front_end("ivector")
    static, vad_inputs = ours.analyse(utterance(16000, 0))
    expected = ours.finish(static, ours.detect(vad_inputs)[0])
    assert list(table("stepwise")) == ["ann-1", "bob-1"]
    assert_array_equal(table("vad2")["bob-1"], table("vad")["bob-1"])
    assert_array_equal(table("stepwise")["ann-1"], expected)
    assert_array_equal(table("direct")["1"], expected)


def test_an_unusable_file_is_named_and_fails_the_tool_unless_skipped(tool, tmp_path):
    soundfile.write("corpus/bob/zeros.wav", np.zeros(48000), 16000)
    assert "zeros.wav" in tool("compute-feats corpus ark:raw", status=1)
    assert not (tmp_path / "raw").exists()
    assert "left out 1" in tool("compute-feats --skip-unusable corpus ark:raw")
    assert len(table("raw")) == 2


def test_wrong_inputs_are_explained(tool, tmp_path):
    tool("compute-feats corpus ark:raw")
    tool("compute-vad corpus/ann/1.wav ark:vad")
    (tmp_path / "piped.scp").write_text("a touch ran |\n")
    for line, status, words in [
        ("compute-feats nowhere ark:out", 1, "nowhere does not exist"),
        ("compute-feats scp:piped.scp ark:out", 1, "--allow-commands"),
        ("compute-feats --subsystem x corpus ark:out", 2, "no subsystem x"),
        ("compute-vad --energy-column 99 ark:raw ark:out", 1, "no column 99"),
        ("compute-vad --energy-column 0 --set vad.method=parametric ark:raw ark:out", 1, "audio"),
        ("compute-vad ark:raw ark:out", 1, "is a table"),
        ("finish-feats --vad ark:vad ark:raw ark:out", 1, "not in ark:vad"),
        ("finish-feats --vad ark:raw ark:raw ark:out", 1, "0 and 1"),
        ("plot-vad list.scp picture", 1, "cannot use list.scp"),
        ("plot-vad --start 9 corpus/ann/1.wav picture", 2, "--start"),
    ]:
        assert words in tool(line, status)
    assert not (tmp_path / "out").exists()
    assert not (tmp_path / "ran").exists()


def test_plot_vad(tool, tmp_path):
    assert "Kept" in tool("plot-vad --set vad.method=parametric --end 2 corpus/ann/1.wav vad.png")
    assert (tmp_path / "vad.png").read_bytes().startswith(b"\x89PNG")


@needs_kaldi
def test_without_a_conf_the_tools_agree_with_kaldis_even_in_a_recipe(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("SVKIT_CONFIG", "default")
    kaldi("compute-mfcc-feats", "--dither=0", "scp:list.scp", "ark:their.raw", cwd=tmp_path)
    kaldi("compute-vad", "ark:their.raw", "ark:their.vad", cwd=tmp_path)
    assert main(["compute-feats", "scp:list.scp", "ark:raw"]) == 0
    line = "compute-vad --set vad.method=kaldi --energy-column 0 ark:their.raw ark:vad"
    assert main(line.split()) == 0
    assert_allclose(table("raw")["bob-1"], table("their.raw")["bob-1"], atol=0.01)
    assert_array_equal(table("vad")["bob-1"], table("their.vad")["bob-1"])
    assert 0.3 < table("vad")["bob-1"].mean() < 0.7


def test_a_subsystem_of_the_default_needs_no_conf(tool):
    assert main(["compute-feats", "--subsystem", "narrow_plain", "corpus", "ark:raw"]) == 0


def test_no_tool_overwrites_what_it_reads(tool, tmp_path):
    tool("compute-feats corpus ark,scp:raw,raw.scp")
    tool("compute-vad corpus ark:vad")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wav.scp").write_text(f"a {tmp_path}/corpus/ann/1.wav\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for line in [
        "compute-feats scp:list.scp ark,scp:z.ark,list.scp",
        "compute-feats scp:list.scp ark:corpus/bob/1.wav",
        "compute-feats data ark,scp:z.ark,data/wav.scp",
        "compute-vad corpus/ann/1.wav ark:corpus/ann/1.wav",
        "compute-vad --energy-column 0 scp:raw.scp ark:raw",
        "finish-feats --vad ark:vad ark:raw ark:vad",
    ]:
        assert "both read and written" in tool(line, 2)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    for _ in range(2):
        tool("compute-feats data ark,scp:data/raw.ark,data/feats.scp")
