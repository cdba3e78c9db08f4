"""The tools for data directories, and their Kaldi-named wrappers."""

import sys

import pytest
from support import ROOT, call

from svkit.cli import main
from svkit.data.datadir import read_data_dir
from svkit.io.trials import read_trials

TABLES = {
    "wav_scp": "r1 1.wav\nr2 2.wav\n",
    "segments": "a-1 r1 0 4\na-2 r1 4 5\nb-1 r2 0 3\nc-1 r2 3 5\n",
    "utt2spk": "a-1 a\na-2 a\nb-1 b\nc-1 c\n",
    "spk2utt": "a a-1 a-2\nb b-1\nc c-1\n",
    "spk2gender": "a f\nb m\nc m\n",
    "text": "a-1 Hello, you\na-2\nb-1 yes\nc-1 no\n",
    "utt2age": "a-1 30\na-2 31\nb-1 40\nc-1 50\n",
}


@pytest.fixture
def data(tree):
    return lambda name="data", **changes: tree(name, ["1.wav", "2.wav"], **TABLES | changes)


@pytest.fixture
def tool(capsys):
    def tool(*words, status=0):
        found = main([str(word) for word in words])
        said = capsys.readouterr().err
        assert found == status, said
        return said

    return tool


def keys(path):
    return [item.key for item in read_data_dir(path)]


def contents(path):
    return {file.name: file.read_bytes() for file in path.glob("[!.]*") if file.is_file()}


@pytest.mark.parametrize(
    ("changes", "fault", "kept"),
    [
        (
            {"utt2spk": "c-1,c\r\nb-1,b\r\na-1,a\r\na-2,a\r\n"},
            "utt2spk, line 2: b-1 is not sort",
            4,
        ),
        ({"wav_scp": "r1 1.wav\nr1 1.wav\nr2 2.wav\n"}, "wav.scp, line 2: r1 is repeated", 4),
        ({"spk2utt": "a a-1\nb a-2 b-1\nc c-1\n"}, "not the inverse of utt2spk: a-2", 4),
        ({"wav_scp": "r1 1.wav\n"}, "wav.scp lacks 1 ids: r2", 2),
        ({"segments": TABLES["segments"].replace("3 5", "5 3")}, "c-1 runs from 5 to 3", 3),
        ({"utt2spk": "a-1 a\n"}, "segments has 3 ids", 1),
    ],
)
def test_validate_names_the_fault_and_fix_mends_it(data, tool, changes, fault, kept):
    path = data(**changes)
    before = contents(path)
    assert fault in tool("validate-data-dir", path, status=1)
    tool("fix-data-dir", path)
    assert f"valid: {kept} utterances" in tool("validate-data-dir", path)
    assert contents(path / ".backup").items() <= before.items()
    assert "no change" in tool("fix-data-dir", path)
    if kept == 4:
        assert contents(path) == contents(data("clean"))


def test_validate_looks_for_files(data, tool):
    said = tool(
        "validate-data-dir", "--require=vad.scp", data(wav_scp="r1 1.wav\nr2 /gone"), status=1
    )
    assert "vad.scp is missing" in said and "do not exist: /gone" in said


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"wav_scp": "x1 1.wav\n"}, "segments and wav.scp have no id in common"),
        ({"utt2spk": "a-1 a\na-1 b\n"}, "a-1 is listed again"),
    ],
)
def test_fix_changes_nothing_when_in_doubt(data, tool, changes, message):
    path = data(**changes)
    before = contents(path)
    assert message in tool("fix-data-dir", path, status=1)
    assert contents(path) == before and not (path / ".backup").exists()


def test_split_then_combine_gives_the_whole(data, tool, tmp_path):
    path = data()
    tool("split-data-dir", path, 2)
    parts = [path / "split2/1", path / "split2/2"]
    assert [keys(part) for part in parts] == [["a-1", "a-2"], ["b-1", "c-1"]]
    tool("combine-data-dirs", *parts, tmp_path / "whole")
    assert read_data_dir(tmp_path / "whole") == read_data_dir(path)
    assert (tmp_path / "whole/text").read_text() == TABLES["text"]
    assert "output comes last" in tool("combine-data-dirs", *parts, status=2)
    assert "3 speakers cannot fill 4" in tool("split-data-dir", path, 4, status=1)
    tool("split-data-dir", "--per-utt", path, 4)
    assert [keys(path / f"split4utt/{n}") for n in "1234"] == [[key] for key in keys(path)]


def test_combine_mixes_segments_with_whole_files(data, tree, tool, tmp_path):
    whole = tree("whole", ["3.wav"], wav_scp="d-1 3.wav\n", utt2spk="d-1 d\n")
    tool("combine-data-dirs", data(), whole, tmp_path / "out")
    assert read_data_dir(tmp_path / "out")[-1].source == read_data_dir(whole)[0].source
    said = tool("combine-data-dirs", data(), data("elsewhere"), tmp_path / "clash", status=1)
    assert "gives r1 as" in said


@pytest.mark.parametrize(
    ("rule", "count", "expected"),
    [
        ("--first", 1, ["a-1"]),
        ("--last", 2, ["b-1", "c-1"]),
        ("--shortest", 2, ["a-2", "c-1"]),
        ("--per-spk", 1, 3),
        ("--speakers", 4, 4),
        ("--seed=3", 2, 2),
    ],
)
def test_subset(data, tool, tmp_path, rule, count, expected):
    tool("subset-data-dir", rule, data(), count, tmp_path / "out")
    tool("validate-data-dir", tmp_path / "out")
    assert expected in (keys(tmp_path / "out"), len(keys(tmp_path / "out")))


def test_subset_by_list(data, tool, tmp_path):
    (tmp_path / "list").write_text("speaker\r\nc\r\na\r\nz\r\n")
    said = tool("subset-data-dir", "--spk-list", tmp_path / "list", data(), tmp_path / "out")
    assert keys(tmp_path / "out") == ["a-1", "a-2", "c-1"] and "lacks: z" in said
    assert "both read and written" in tool("subset-data-dir", data(), 1, data(), status=2)


def test_from_a_folder_to_a_data_directory_and_trials(tree, tool, tmp_path):
    corpus = tree("corpus", [f"{speaker}/{take}.wav" for speaker in "abc" for take in "12"])
    tool("make-data-dir", corpus, tmp_path / "data")
    said = tool("make-trials", "--max-nontargets", 5, tmp_path / "data", tmp_path / "trials")
    trials = read_trials(tmp_path / "trials")
    assert (len(trials), trials.target.sum()) == (8, 3) and "Sessions are unknown" in said


def test_the_wrappers_take_kaldis_arguments(data, tmp_path):
    data("a data")
    (tmp_path / "utils").symlink_to(ROOT / "utils")
    for name, *words in (
        ["fix_data_dir.sh", "a data"],
        ["split_data.sh", "a data", "2"],
        ["subset_data_dir.sh", "--first", "a data/split2/1", "1", "one"],
        ["combine_data.sh", "both", "one", "a data/split2/2"],
        ["validate_data_dir.sh", "--no-text", "--no-feats", "both"],
    ):
        call(f"utils/{name}", *words, cwd=tmp_path, env={"SVKIT_PYTHON": sys.executable})
    assert keys(tmp_path / "both") == ["a-1", "b-1", "c-1"]


@pytest.mark.parametrize(
    "words",
    [
        ["subset-data-dir", "data", 3, "out/1"],
        ["make-data-dir", "data", "out/1"],
        ["split-data-dir", "data", 1, "out"],
        ["combine-data-dirs", "--output-first", "out/1", "data"],
    ],
)
def test_no_tool_destroys_the_users_files(data, tree, tool, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    data()
    own = {"wav.scp": b"mine", "utt2lang": b"mine", "notes.txt": b"mine"}
    out = tree("out/1", **{name: text.decode() for name, text in own.items()})
    assert "utt2lang, wav.scp, which svkit did not write" in tool(*words, status=1)
    assert contents(out) == own
    tool(*words, "--overwrite")
    tool(*words)
    assert contents(out).keys() & own.keys() == {"wav.scp", "notes.txt"}
    (out / "utt2spk").write_text("edited")
    tool(*words, status=1)


def test_trials_and_stage_0_do_not_replace_files(data, tree, tool):
    path = data()
    assert "both read and written" in tool("make-trials", path, path / "utt2spk", status=2)
    out = tree("out", dev_trials="mine")
    assert "dev_trials exists" in tool("prepare-folder", "--corpus", path, out, status=1)


def test_a_steps_tables_are_carried_though_they_lack_utterances(data, tool, tmp_path):
    further = dict.fromkeys(
        ("feats.scp", "vad.wide.scp", "energy.scp"), "a-1 1.wav:1\nc-1 1.wav:2\n"
    )
    path = data(**further, **{"step.json": "{}", "old.scp": "r1 /gone\n"})
    tool("validate-data-dir", path)
    assert "no change" in tool("fix-data-dir", path)
    tool("split-data-dir", path, 2)
    tool("combine-data-dirs", path / "split2/1", path / "split2/2", tmp_path / "whole")
    tool("subset-data-dir", "--last", tmp_path / "whole", 2, tmp_path / "out")
    expected = dict.fromkeys(further, f"c-1 {path}/1.wav:2\n".encode()) | {"step.json": b"{}"}
    assert expected.items() <= contents(tmp_path / "out").items()
    (path / "step.json").unlink()
    assert "feats.scp lacks 2 ids" in tool("validate-data-dir", path, status=1)
