"""Reading folders of recordings and Kaldi data directories. Stage 0 opens no audio."""

import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import assert_kaldi_accepts

from svkit.audio.reader import AudioSource
from svkit.corpora.demo import is_demo_corpus, write_demo_corpus
from svkit.data.corpus import load_corpus, read_corpus
from svkit.data.datadir import read_data_dir, write_data_dir
from svkit.data.validation import fix, validate
from svkit.errors import SvkitError

ODD = ["Ann", "Ann Lee", "Ann-Marie", "1", "13", "José", '"q"', "a;b,", "$(x)", "<b>", "-n", "JOB"]


def relative(corpus):
    return sorted(os.path.relpath(u.source.path, corpus.root) for u in corpus.utterances)


def test_junk_links_and_our_own_output_are_passed_over(tree):
    audio = ["a/x.wav", "a/day1/Y.WAV", "b/x.wav", "b/x.flac"]
    junk = [".DS_Store", "a/._x.wav", "a/x.txt", "__MACOSX/a/x.wav", ".git/x.wav", "a/wav"]
    ours = ["exp/.svkit", "exp/s/x.wav", "work/demo/.svkit", "work/demo/corpus/s/x.wav"]
    root = tree("top/corpus", [*audio, *junk, *ours, "stray.wav"])
    outside = tree("outside", ["z.wav"])
    tree("top/sibling", ["s.wav"])
    links = {"a/loop": "..", "a/up": "../..", "a/self": "self", "a/b": "../b", "latest": "b"}
    for link, target in (links | {"c": outside, "c/again": outside}).items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "a" / "pipe.wav")
    corpus = load_corpus(root)
    assert relative(corpus) == sorted([*audio, "c/z.wav"])
    assert len({item.key for item in corpus.utterances}) == 5
    assert [Path(entry["path"]).name for entry in corpus.excluded] == ["stray.wav"]
    assert {item.session for item in corpus.utterances} == {None, "day1"}


def test_odd_names_give_a_directory_that_kaldi_accepts(tree, tmp_path):
    files = [f"{speaker}/{name}.wav" for speaker in ODD for name in ("z 'é'", "A\t|")]
    genders = "\ufeffspeaker gender\r\nAnn Lee Female\r\n13\tM\r\nJose\u0301,m\r\n"
    utterances = read_corpus(tree("my corpus", files, spk2gender=genders))
    known = {item.speaker: item.gender for item in utterances if item.gender}
    assert known == {"Ann%20Lee": "f", "13": "m", "José": "m"}
    write_data_dir(tmp_path / "data", utterances)
    assert read_data_dir(tmp_path / "data") == utterances
    validate(tmp_path / "data")
    (tmp_path / "data/spk2gender").unlink()
    assert_kaldi_accepts(tmp_path / "data")


@pytest.mark.parametrize(
    ("files", "message"),
    [([], "no audio"), (["x.wav"], "no folder for each"), (["a b/x.wav", "a%20b/x.wav"], "rename")],
)
def test_a_folder_that_is_no_corpus(tree, files, message):
    with pytest.raises(SvkitError, match=message):
        read_corpus(tree("corpus", files))


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(SvkitError, match="nowhere does not exist"):
        read_corpus(tmp_path / "nowhere")


def test_segments_channels_and_relative_paths(tree, tmp_path):
    audio = tree("recipe", ["wav/a call.sph", "wav/b.wav"]) / "wav"
    path = tree(
        "recipe/data/dev",
        wav_scp="r2 wav/a call.sph\r\nr1\twav/a call.sph\nr3 wav/b.wav\nr4 cat  x.wav |\n",
        segments="u2 r2 0,5 -1\nu1 r1 0 1,25\nu3 r3 1 2\nu4 r4 0 1\n",
        utt2spk="utt,spk\nu1,1\nu2,13\nu3,1\nu4,1\n",
        reco2file_and_channel="r1 call A\nr2 call B\nr3 b B\n",
        reco2channel="r4 2\n",
        utt2session="u3 monday\n",
    )
    utterances = read_data_dir(path)
    assert [item.source for item in utterances] == [
        AudioSource(str(audio / "a call.sph"), 0, 0.0, 1.25),
        AudioSource(str(audio / "a call.sph"), 1, 0.5, None),
        AudioSource(str(audio / "b.wav"), None, 1.0, 2.0),
        AudioSource("cat  x.wav", 1, 0.0, 1.0, command=True),
    ]
    assert [item.session for item in utterances] == ["r1", "r2", "monday", "r4"]
    write_data_dir(tmp_path / "copy", utterances)
    assert read_data_dir(tmp_path / "copy") == utterances


@pytest.mark.parametrize("table", ["feats_scp", "xvector_scp", "ivector_scp"])
def test_features_without_audio(tree, table):
    path = tree("data", ["f.ark"], spk2utt="s u1 u2\n", **{table: "u1 f.ark:3\nu2 f.ark:9[0:4]\n"})
    found = [(item.source, item.feats) for item in read_corpus(path)]
    assert found == [(None, f"{path}/f.ark:3"), (None, f"{path}/f.ark:9[0:4]")]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"wav_scp": "u1 /a\nu2 /b\n"}, r"1 only in wav.scp \(u2\).*fix-data-dir"),
        ({"wav_scp": "u1 /a\nu1 /b\n"}, "line 2: u1 is listed again"),
        ({"wav_scp": "u1 gone/a.wav\n"}, "gone/a.wav, that exist neither under"),
        ({"wav_scp": "r /a\n", "segments": "u1 r 2 1\n"}, "u1 runs from 2 to 1"),
        ({"wav_scp": "r /a\n", "segments": "u1 r 0 nan\n"}, "u1 runs from 0 to nan"),
        ({"wav_scp": "r /a\n", "segments": "u1 q 0 1\n"}, "wav.scp lacks: q"),
        ({"wav_scp": "u1 /a\n", "spk2gender": "s tall\n"}, "line 1.*'tall'"),
        ({"feats_scp": "u1 copy-feats ark:a ark:- |\n"}, "u1 is a command"),
    ],
)
def test_a_faulty_data_directory_is_named(tree, tables, message):
    with pytest.raises(SvkitError, match=message):
        read_corpus(tree("data", utt2spk="u1 s\n", **tables))


words = st.sampled_from(["u", "v", "r", "0", "1.5", "-1", "A", "m", "/x", "|", '"', ",", "nan"])
tables = st.lists(st.lists(words, max_size=4).map(" ".join), max_size=3).map("\n".join)
SOUND = {"utt2spk": "u s\n", "spk2utt": "s u\n", "wav.scp": "u /x\n"}


@given(
    st.dictionaries(
        st.sampled_from([*SOUND, "segments", "spk2gender", "reco2channel", "utt2dur"]), tables
    )
)
def test_any_tables_are_read_or_refused(changes):
    with tempfile.TemporaryDirectory() as name:
        for file, text in (SOUND | changes).items():
            Path(name, file).write_text(text)
        for use in (read_data_dir, validate, fix):
            with contextlib.suppress(SvkitError):
                use(Path(name))


def test_the_demo_corpus_is_seeded_by_item(tmp_path):
    def make(name, seed, speakers):
        write_demo_corpus(tmp_path / name, seed, speakers=speakers, sessions=2, takes=1, seconds=1)
        return soundfile.read(tmp_path / name / "m01/session2/take1.wav")

    samples, rate = make("a", 0, 2)
    assert rate == 16000 and len(samples) == pytest.approx(rate, rel=0.02)
    assert 0.01 < samples.std() < np.abs(samples).max() < 1
    assert np.array_equal(samples, make("b", 0, 3)[0])
    assert not np.array_equal(samples, make("c", 1, 2)[0])
    assert is_demo_corpus(tmp_path / "a")
    found = {(item.gender, item.session) for item in read_corpus(tmp_path / "a")}
    assert found == {(gender, f"session{n}") for gender in "fm" for n in (1, 2)}
