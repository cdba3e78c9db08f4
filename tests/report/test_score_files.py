"""Score files as other toolkits write them."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import trials_of

from svkit.errors import SvkitError
from svkit.io import lists
from svkit.io.trials import read_key, read_labelled_scores, read_score_list, read_scores

# The first speaker is named 1, and fills more lines than the reader looks at first.
ROWS = [(a, b, f"{b}/v/{take:02}") for a in "123" for b in "123" for take in range(25)]
LABELS = [enrolled == speaker for enrolled, speaker, _ in ROWS]
SCORES = [number / 8 - 9 for number in range(len(ROWS))]
BOB = "probe_template_id,probe_subject_id,bio_ref_template_id,bio_ref_subject_id,score"
FORMS = {
    "wespeaker": ("", "{enrol} {test} {score} {word} 20.0 21.0 0.2 0.2"),
    "speechbrain": ("", "{enrol} {test} {digit} {score}"),
    "label first": ("", "{digit} {enrol} {test} {score}"),
    "label last": ("", "{enrol} {test} {score} {digit}"),
    "spreadsheet": ("\ufeffLabel;Score;Model;Test;Note\r\n", "{word};{score};{enrol};{test};a b\r"),
    "bob's four": ("", "{enrol} {speaker} {test} {score}"),
    "bob's five": ("", "s{enrol} {enrol} s{speaker} {test} {score}"),
    "bob's CSV": (
        f"{BOB},probe_annotations,bio_ref_age\n",
        '{test},s{speaker},{enrol},s{enrol},{score},"[1, 2]",\r',
    ),
}


@pytest.fixture(params=["lines", "bulk"])
def save(request, monkeypatch, tmp_path):
    if request.param == "bulk":
        monkeypatch.setattr(lists, "BULK_BYTES", 0)

    def save(text):
        (tmp_path / "scores").write_bytes(text.encode())
        return tmp_path / "scores"

    return save


def text(header, line):
    words = "nontarget", "target"
    return header + "".join(
        line.format(enrol=a, speaker=b, test=test, score=s, word=words[a == b], digit=int(a == b))
        + "\n"
        for (a, b, test), s in zip(ROWS, SCORES, strict=True)
    )


def key(extension=""):
    return trials_of([row[0] for row in ROWS], [row[2] + extension for row in ROWS], LABELS)


@pytest.mark.parametrize("form", FORMS)
def test_labelled_scores_need_no_key_and_join_one(save, form, caplog):
    path = save(text(*FORMS[form]))
    for trials, scores, enrolled, tested in (read_labelled_scores(path), read_key(path)):
        assert (trials.target.tolist(), scores.tolist()) == (LABELS, SCORES)
        assert [trials.test_names[n] for n in trials.test] == [row[2] for row in ROWS]
        if form.startswith("bob"):
            people = zip(trials.enrol, trials.test, strict=True)
            assert [enrolled[e] == tested[t] for e, t in people] == LABELS
    assert read_scores(path, key(".wav")).tolist() == SCORES
    assert read_score_list(path).scores.tolist() == SCORES
    assert not caplog.text


def test_bobs_subjects_may_share_template_names(save):
    rows = "1,a,1,a,2\n1,b,1,a,0.5\n1,a,1,b,0.25\n1,b,1,b,3\n"
    trials = read_labelled_scores(save(f"{BOB}\n{rows}")).trials
    assert (trials.test_names, trials.target.tolist()) == (["a/1", "b/1"], [1, 0, 0, 1])


def test_an_extension_is_optional_unless_it_tells_names_apart(save):
    scores = save("m a.WAV 1\nm b 2\nm b.wav 3\n")
    assert read_scores(scores, trials_of("mm", ["a", "b.wav"])).tolist() == [1, 3]
    for tests in (["c.wav", "c.flac"], ["d.flac", "d.1"]):
        with pytest.raises(SvkitError, match="2 missing"):
            read_scores(save("m c 1\nm d.wav 2\nm d.2 3\n"), trials_of("mm", tests))


def test_labels_that_differ_from_the_key_are_pointed_out(save, caplog):
    assert read_scores(save("m b 1 2.5\nm a 1 3\n"), trials_of("mm", "ab", [1, 0]))[1] == 2.5
    assert "labels 1 trials (`m b`) unlike the trial list" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a a target 1.5\na b targt 2\na c nontarget 3\n", "line 2: 'targt' is not target"),
        ("1 a b 1.5\n0 a c 2\nO a d 3\n", "line 3: 'O' is not target"),
        ("a b 1 0\na c 0 1\n", "ambiguous"),
        ("a b 1.5\na c 2\n", "has no labels; give the labelled trial list"),
        ("a b 1\na c 0\n", "has no scores"),
        ("a b 1 2.5\na c 0 nan\n", "line 2: 1 non-finite"),
        ("a b 1 2.5\na b 0 2\n", "both as target and as nontarget"),
        ("", "holds no trials"),
    ],
)
def test_doubtful_labels_are_refused(save, content, message):
    with pytest.raises(SvkitError, match=message):
        read_labelled_scores(save(content))


def test_a_dash_reads_a_pipe_and_appends_to_the_output(tmp_path):
    copy = (
        "from pathlib import Path; from svkit.io.trials import *;"
        "write_scores(Path('-'), *read_labelled_scores(Path('-'))[:2])"
    )
    (tmp_path / "all").write_text("earlier\n")
    with (tmp_path / "all").open("a") as output:
        subprocess.run(
            [sys.executable, "-c", copy], input=b"a b 1 2.5\n", stdout=output, check=True
        )
    assert (tmp_path / "all").read_text() == "earlier\na b 2.5\n" and not Path("-").exists()
