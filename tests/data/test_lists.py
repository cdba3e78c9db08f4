"""Trial lists and scores, as users save them. Every case runs through both readers."""

import contextlib
import os
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support import trials_of

from svkit.errors import SvkitError
from svkit.io import lists
from svkit.io.fields import as_key, is_title
from svkit.io.trials import read_scores, read_trials, write_scores, write_trials

ROWS = [("1", "13-a", False), ("13", "13-a", True), ("José", "1-b", False), ("1", "1-b", True)]
SCORES = [-0.5, 2.0, -1234.5, 0.001]
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True, params=["lines", "bulk"])
def reader(request, monkeypatch):
    if request.param == "bulk":
        monkeypatch.setattr(lists, "BULK_BYTES", 0)
        monkeypatch.setattr(lists, "BULK_ROWS", 0)


@pytest.fixture
def save(tmp_path):
    def save(text):
        path = tmp_path / "list [1].txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


def rows_of(trials):
    labels = [None] * len(trials) if trials.target is None else trials.target.tolist()
    sides = zip(trials.enrol, trials.test, labels, strict=True)
    return [(trials.enrol_names[e], trials.test_names[t], label) for e, t, label in sides]


def text(line="{0} {1} {2}\n", words=("nontarget", "target")):
    return "".join(line.format(enrol, test, words[target]) for enrol, test, target in ROWS)


def score_text(line="{0} {1} {2}\n", order=range(4)):
    return "".join(line.format(*ROWS[n][:2], SCORES[n]) for n in order)


@pytest.fixture
def trials():
    return trials_of(*zip(*ROWS, strict=True))


SAVED = {
    "clean": text(),
    "voxceleb": text("{2} {0} {1}\n", "01"),
    "digits last": text(words="01"),
    "crlf and bom": "\ufeff" + text("{0} {1} {2}\r\n"),
    "cr": "enrol test label\r" + text("{0} {1} {2}\r"),
    "tabs": text("{0}\t{1}\t{2}\n"),
    "tab and space": text("{0} {1}\t{2}\n"),
    "aligned": text("  {0:8} {1:8} {2:12}\n"),
    "commas": text("{0},{1},{2}\n"),
    "commas and spaces": text("{0}, {1}, {2}\n"),
    "semicolons": "sep=;\n" + text("{0};{1};{2};\n") + ";;;\n",
    "quotes": text('"{0}","{1}","{2}"\n'),
    "quotes and spaces": text('"{0}" "{1}" {2}\n'),
    "blank lines": "\n" + text("{0} {1} {2}\n \n").rstrip(),
    "comments": "# a b target\n" + text() + "# c d target\n",
    "capitals": text(words=("Non-Target", "Target")),
    "header": "enrol test label\n" + text(),
    "header like a row": "model,segment,target\n" + text("{0},{1},{2}\n", "01"),
    "header in another order": "Label\tTest file\tEnrol file\n" + text("{2}\t{1}\t{0}\n"),
    "further columns": "modelid segmentid side targettype\n" + text("{0} {1} a {2}\n"),
    "title": "Trials of 2024\n\n" + text(),
    "title and header": "Our trials,,\nmade,by,us\nenrol,test,label\n" + text("{0},{1},{2}\n"),
    "two files joined": "enrol test key\n" + text().replace("José", "\ufeffenrol test key\nJosé"),
    "mixed separators": text().replace("José 1-b ", "José,1-b,"),
}


@pytest.mark.parametrize("name", SAVED)
def test_trials_as_saved(save, name):
    assert rows_of(read_trials(save(SAVED[name]))) == ROWS


@pytest.mark.parametrize("head", ["", "enrol test\n"])
def test_two_columns_have_no_labels(save, head):
    assert rows_of(read_trials(save(head + text("{0} {1}\n")))) == [(*r[:2], None) for r in ROWS]


@pytest.mark.parametrize(
    "line", ["Ann Lee\tx, 1.wav\ttarget", 'Ann Lee,"x, 1.wav",1', '"Ann Lee" "x, 1.wav" target']
)
def test_names_with_spaces(save, line):
    assert rows_of(read_trials(save(line))) == [("Ann%20Lee", "x,%201.wav", True)]


def test_unquoted_spaces_need_names_that_settle_them(save):
    path = save("Ann Lee Bo 1.wav nontarget\nBo Bo 1.wav target\n")
    with pytest.raises(SvkitError, match=r"line 1.*quote them"):
        read_trials(path)
    known = {"Ann%20Lee", "Bo", "Bo%201.wav"}
    assert read_trials(path, known.__contains__).enrol_names == ["Ann%20Lee", "Bo"]
    with pytest.raises(SvkitError, match="line 1"):
        read_trials(path, (known | {"Ann", "Lee%20Bo%201.wav"}).__contains__)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a b targt\n" + text(), "line 1.*'targt' in place of target"),
        ("1 1-c\n" + text(), "line 1.*2 columns"),
        (text() + "a b maybe\n", "line 5.*'maybe'"),
        (text() + "a target\n", "line 5.*2 columns"),
        ("a b\nc d\ne target\n", "line 3"),
        ("a,b,perhaps\n", "'perhaps'"),
        ("enrol,test,Urteil\na,b,ja\n", "line 2|line 1"),
        ("1 13 0\n0 1 1\n", "ambiguous"),
        (text() + "13 13-a nontarget\n", "line 5.*both as target and as nontarget"),
        ("", "no trials"),
        ("enrol test label\n", "no trials"),
        (text().encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_trials_are_named(save, content, message):
    with pytest.raises(SvkitError, match=message):
        read_trials(save(content))


def test_a_pipe_is_read_once():
    read, write = os.pipe()
    os.write(write, text().encode())
    os.close(write)
    assert rows_of(read_trials(Path(f"/dev/fd/{read}"))) == ROWS
    os.close(read)


@pytest.mark.parametrize(
    "content",
    [
        score_text(),
        score_text(order=[2, 0, 3, 1]),
        score_text("{2} {0} {1}\n"),
        score_text("{0} {1} {2:e} target\r\n"),
        score_text("{0} {1} 1 {2}\n"),
        "Score;Test;Model\n" + score_text("{2};{1};{0}\n").replace(".", ","),
        score_text().replace(" -", " \u2212").replace("é", "e\u0301"),
        score_text() + "somebody else 1.0\n13 1-b nan\n",
    ],
)
def test_scores_join_by_name(save, trials, content):
    assert read_scores(save(content), trials).tolist() == SCORES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (score_text(order=[3, 1]), r"2 missing \(`1 13-a`, `José 1-b`\)"),
        (score_text(order=[0, 1, 2, 3, 1]), r"1 duplicated \(`13 13-a`\)"),
        (score_text().replace("2.0", "nan").replace("0.001", "-inf"), "2 non-finite"),
        (score_text(order=[0, 0, 1, 2]).replace("2.0", "inf"), "1 missing.*1 dupl.*1 non-finite"),
        (score_text("{1} {0} {2}\n"), "swapped"),
        (score_text().replace("1234.5", "1,234"), "decimals or thousands"),
        (score_text().replace("2.0", "2_0"), "line 2"),
        ("", "4 missing"),
    ],
)
def test_bad_scores_are_counted(save, trials, content, message):
    with pytest.raises(SvkitError, match=message):
        read_scores(save(content), trials)


def test_a_repeated_trial_may_repeat_its_score(save, trials):
    twice = trials.subset(np.array([0, 1, 2, 3, 1]))
    for order in ([1, 1, 0, 2, 3], [3, 2, 1, 0]):
        assert read_scores(save(score_text(order=order)), twice).tolist() == [*SCORES, 2.0]
    for order in ([1, 0, 2, 3], [0, 1, 2, 3]):
        with pytest.raises(SvkitError, match="duplicated"):
            read_scores(save(score_text(order=order) + "13 13-a 2.5\n"), twice)


def test_join_matches_a_dictionary_across_blocks(save):
    rng = random.Random(0)
    table = {(f"m{rng.randrange(90)}", f"t{rng.randrange(200)}"): rng.random() for _ in range(6000)}
    wanted = rng.sample(sorted(table), 3000)
    lines = [f"{enrol} {test} {score}\n" for (enrol, test), score in table.items()]
    trials = trials_of(*zip(*wanted, strict=True))
    assert read_scores(save("".join(lines)), trials).tolist() == [table[key] for key in wanted]
    with pytest.raises(SvkitError, match=f"line {len(lines) + 1}:"):
        read_scores(save("".join(lines) + "m1 t1\n"), trials)


names = st.text("a01 \t,;\"'#%é\\$\u00a0\udce9", min_size=1, max_size=4) | st.text(min_size=1)


@reusing_fixtures
@given(
    st.dictionaries(
        st.tuples(names, names).filter(lambda pair: not any(map(is_title, pair))),
        st.tuples(st.booleans(), st.floats(allow_nan=False, allow_infinity=False)),
        min_size=1,
        max_size=5,
    )
)
@example({("a,b", "c;d"): (True, 1.0), ("#", '"q"'): (False, 0.0), ("x,", "-y"): (False, 1e-30)})
def test_what_is_written_reads_back_and_splits_in_three(tmp_path, table):
    table = {tuple(map(as_key, pair)): value for pair, value in table.items()}
    labels, scores = zip(*table.values(), strict=True)
    trials = trials_of(*zip(*table, strict=True), labels)
    write_trials(tmp_path / "trials", trials)
    write_scores(tmp_path / "scores", trials, np.array(scores))
    for name in ("trials", "scores"):
        lines = (tmp_path / name).read_text("utf-8").splitlines()
        assert [tuple(line.split()[:-1]) for line in lines] == list(table)
    again = read_trials(tmp_path / "trials")
    assert rows_of(again) == rows_of(trials)
    assert read_scores(tmp_path / "scores", again).tolist() == list(scores)


pieces = st.sampled_from([*'ab01 \t,;"#\n\r\ufeff', "target", "enrol test label\n", "1.5", "nan"])


@reusing_fixtures
@given(st.lists(pieces, max_size=25).map("".join) | st.binary(max_size=40))
def test_any_text_is_read_or_refused(save, trials, content):
    for read in (read_trials, lambda path: read_scores(path, trials)):
        with contextlib.suppress(SvkitError):
            read(save(content))
