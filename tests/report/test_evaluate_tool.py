import json
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from scipy.stats import norm
from support import svkit

from svkit.cli import main
from svkit.io.trials import write_scores, write_trials


@pytest.fixture
def evaluate(make_scored, tmp_path, monkeypatch, capsys):
    """Write a list and its companions, and return a caller of the tool in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    scored = make_scored()
    write_trials(Path("trials"), scored.trials)
    write_scores(Path("a/scores"), scored.trials, scored.scores)
    write_scores(Path("b/scores"), scored.trials, scored.scores - 5 * (scored.trials.enrol % 2))
    names = scored.trials.test_names
    Path("who").write_text("".join(f"{name} person{name[1]}\n" for name in names))
    Path("sex").write_text("".join(f"person{n},{('M', 'female')[n % 2]}\r\n" for n in range(8)))
    Path("kinds").write_text("".join(f"s1 {name} one\n" for name in names))

    def call(words, status=0):
        assert main(["evaluate", *words.split()]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return call


def test_the_contracts_keys_with_tied_scores_in_another_order(tmp_path):
    scores = [1, 1, 2, 3, 0, 0, 1, 1]
    (tmp_path / "t").write_text("".join(f"{int(n < 4)} e{n} t{n}\n" for n in range(8)))
    (tmp_path / "s").write_text("".join(f"e{n} t{n} {scores[n]}\n" for n in reversed(range(8))))
    results = json.loads(svkit("evaluate", "--json", tmp_path / "t", tmp_path / "s").stdout)
    expected = {"eer": 0.25, "eer_rocch": 0.25, "min_dcf": 0.5, "min_cllr": 0.5, "p_target": 0.01}
    assert results.items() >= (expected | {"num_target": 4, "num_nontarget": 4}).items()


def test_speakers_genders_conditions_and_thresholds(evaluate):
    lists = "--json --utt2spk who --spk2gender sex --conditions kinds"
    dev = "--dev-trials trials --dev-scores a/scores --threshold-scope gender"
    results = json.loads(evaluate(f"{lists} {dev} --operating-point 0.1,10,1 trials a/scores"))
    assert (results["num_speakers"], results["speakers_inferred"]) == (8, False)
    assert list(results["by_condition"]["one"]["by_gender"]) == ["f"]
    assert results["operating_points"][1]["c_miss"] == 10
    fixed = results["fixed_thresholds"]["specific"]
    Path("fixed").write_text(f"Female {fixed['f']}\nm {fixed['m']}\n")
    again = json.loads(evaluate(f"{lists} --thresholds fixed trials a/scores"))
    assert again["hter"] == results["hter"] < results["eer"]


def test_systems_are_compared_in_text_and_on_the_page(evaluate):
    verdict = "b has a lower equal error rate than a"
    assert verdict in evaluate("--report out --no-plots trials a/scores b/scores")
    assert verdict in Path("out/index.html").read_bytes().decode()


def test_labelled_scores_are_a_key_and_a_system(evaluate):
    lines = [Path(name).read_text().splitlines() for name in ("a/scores", "trials")]
    Path("own").write_text("".join(f"{a} {b.split()[2]}\n" for a, b in zip(*lines, strict=True)))
    expected = evaluate("--json --dev-trials trials --dev-scores a/scores trials a/scores")
    assert evaluate("--json --dev-scores own own") == expected
    both = json.loads(evaluate("--json --label mine --label theirs own b/scores"))["systems"]
    assert [system["name"] for system in both] == ["mine", "theirs"]
    assert both[0]["eer"] == json.loads(expected)["eer"] > both[1]["eer"]


def test_a_report_replaces_only_its_own_files(evaluate):
    words = "--report out --no-plots trials a/scores"
    evaluate(words), evaluate(words)
    Path("out/index.html").write_text("mine")
    assert "index.html, which svkit did not write" in evaluate(words, 1)
    assert Path("out/index.html").read_text() == "mine"
    evaluate(f"--overwrite {words}")
    assert "equal error rate" in Path("out/index.html").read_text()


def test_the_det_plot_and_the_table_for_a_paper(evaluate, monkeypatch):
    drawn = {}
    monkeypatch.setattr(
        Figure, "savefig", lambda f, path, **_: drawn.update({path.name: f}) or path.touch()
    )
    words = (
        "--json --report out --det-range 0.5,60,1,95 --label A_1 --label B trials a/scores b/scores"
    )
    results = json.loads(evaluate(words))
    [axes] = next(figure for name, figure in drawn.items() if name.endswith("det.pdf")).axes
    assert [*axes.get_xlim(), *axes.get_ylim()] == pytest.approx(norm.ppf([0.005, 0.6, 0.01, 0.95]))
    legend = [text.get_text().strip() for text in axes.get_legend().get_texts()]
    assert legend == ["A_1", "B", "EER", "minDCF (prior 0.01)"]
    marks = [norm.cdf(line.get_xydata()[0]) for line in axes.lines if len(line.get_xdata()) == 1]
    for system, eer, cheapest in zip(results["systems"], marks[::2], marks[1::2], strict=True):
        point = system["operating_points"][0]["at_minimum"]
        assert eer == pytest.approx([system["eer"]] * 2)
        assert cheapest == pytest.approx([max(point["false_accept"], 0.005), point["false_reject"]])
    first, second = Path("out/table.tex").read_text().splitlines()[5:7]
    assert first.startswith(rf"A\_1 & {100 * results['systems'][0]['eer']:.2f} (")
    assert f"& $-${-100 * results['comparisons'][0]['eer']['difference']:.2f} (" in second


@pytest.mark.parametrize(
    ("words", "content", "status", "message"),
    [
        ("trials x", "s0 s0-0 1\n", 1, "383 missing"),
        ("x a/scores", "s0 s0-0 target\n", 1, "x: there are only target trials"),
        ("x a/scores", "s0 s0-0\n", 1, "x: the trials have no labels"),
        ("--utt2spk x trials a/scores", "s0-0 s0\n", 1, "no speaker for 47 test names"),
        ("--utt2spk who --utt2spk x trials a/scores", "s0-0 z\n", 1, "x, line 1: s0-0 already"),
        ("--spk2gender sex trials a/scores", "", 1, "gender of no enrolment name"),
        (
            "--thresholds x trials a/scores",
            "s0 1\ns1 nan\n",
            1,
            "x: the threshold of s1 is not finite",
        ),
        ("--p-target 1 trials a/scores", "", 2, "--p-target is '1', but must be at most"),
        ("--operating-point 0.1,0,1 trials a/scores", "", 2, "--operating-point c_miss is '0'"),
        ("--dev-trials trials trials a/scores", "", 2, "one --dev-scores for each"),
        ("--det-range 40,1 trials a/scores", "", 2, "--det-range needs a low and a high"),
        ("--label x trials a/scores b/scores", "", 2, "--label for each of the 2"),
        ("a/scores", "", 1, "has no labels"),
    ],
)
def test_bad_input_is_named(evaluate, words, content, status, message):
    Path("x").write_text(content)
    assert message in evaluate(words, status)
