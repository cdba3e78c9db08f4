"""A model records its corpus without the name of a user, a speaker or a recording."""

import pytest

from svkit.data.corpus_name import get_corpus_name


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/data/calls/ann/1.wav", "/data/calls/bob/1.wav"], "calls"),
        (["/data/calls/eval/ann/1.wav", "/data/calls/eval/bob/1.wav"], "calls/eval"),
        (["/home/user/train/ann/1.wav", "/home/user/train/bob/1.wav"], "train"),
        (["/home/user/a/1.wav", "/home/user/b/1.wav"], "default"),
        (["/data/calls/ann/monday/1.wav"], "default"),
        (["utterance"], "default"),
    ],
)
def test_the_name_excludes_users_speakers_and_recordings(paths, expected, monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    assert get_corpus_name(paths, ["ann", "bob"], "default") == expected
