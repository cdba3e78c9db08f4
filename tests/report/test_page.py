import dataclasses
import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.stats import beta
from support import call, trials_of

from svkit.report.closing import closing_lines
from svkit.report.options import ReportOptions
from svkit.report.page import RunFacts, write_report
from svkit.report.scored import ScoredTrials

ODD = "=<b>$\\frac_$é声"
NO_PLOTS = ReportOptions(plots=False)


class Page(HTMLParser):
    def __init__(self, directory):
        super().__init__()
        self.text, self.links = "", []
        self.feed((directory / "index.html").read_bytes().decode())

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("src", "href")]


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_a_full_report_is_self_contained_and_keeps_names_as_text(make_scored, tmp_path):
    scored = make_scored(prefix=ODD)
    scored = dataclasses.replace(scored, conditions={ODD: scored.conditions["early"]})
    excluded = [{"path": f"{ODD}\udcff.wav", "reason": "no speech"}]
    settings = {"subsystems": [{"ubm": {"size": 8}}]}
    facts = RunFacts(True, True, [f"Mind {ODD}"], excluded, 1234, settings)
    results = write_report(tmp_path, scored, ReportOptions(), facts, dev=make_scored(seed=1))

    assert json.loads((tmp_path / "results.json").read_bytes()) == results
    assert results["excluded"] == excluded
    assert results["worst"]["targets"][0]["score"] == scored.scores[scored.target].min()
    assert results["worst"]["nontargets"][0]["score"] == scored.scores[~scored.target].max()
    page = Page(tmp_path)
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 5
    for text in (
        *(results["summary"], f"Mind {ODD}", f"{ODD}3-", f"{ODD}\\udcff.wav", "1,234"),
        *("synthetic", "subsystems.0.ubm.size", "numpy", "Recalibrate", "development set"),
    ):
        assert text in page.text
    assert f",'{ODD},f," in (tmp_path / "results.csv").read_bytes().decode()
    for name in ("det", "roc", "scores", "tippett", "calibration"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_page_and_the_console_lead_with_the_default_threshold(make_scored, tmp_path):
    trials = make_scored(speakers=10, takes=10).trials
    # The ranking is perfect, but 792 of the 900 strangers score above 0.
    scores = np.full(len(trials), 9.0)
    scores[~trials.target] = np.arange(900) / 200 - 0.539
    facts = RunFacts(True, model="exp/model.svkit", calibration_data="data/dev", date="2020-02-03")
    results = write_report(tmp_path, ScoredTrials(trials, scores), NO_PLOTS, facts)
    bound = f"{100 * beta.ppf(0.95, 1, 100):.2f}%"  # Clopper and Pearson's, for 0 errors in 100.
    lead = f"accepts 88.00% of strangers and rejects under {bound} of true speakers."
    console = closing_lines(tmp_path)
    assert console.splitlines()[0].endswith(lead) and lead in results["summary"]
    assert results["warnings"][0].startswith("The calibration fails")
    for text in (console, Page(tmp_path).text):
        assert "Model: exp/model.svkit. Calibrated on: data/dev. Date: 2020-02-03." in text
        assert text.count("calibration fails") == 1 and "(prior 0.01)" in text
        assert not re.search(r"(?<!\d)0\.0+%", text)


def test_true_ratios_get_no_warning_and_both_rates_get_intervals(make_scored, tmp_path):
    trials = make_scored(speakers=30, takes=10).trials
    # Scores from N(+-v / 2, v) are their own log-likelihood ratios.
    scores = np.random.default_rng(0).normal(np.where(trials.target, 2, -2), 2)
    results = write_report(tmp_path, ScoredTrials(trials, scores), NO_PLOTS, RunFacts(True))
    assert not results["warnings"] and "Warning" not in closing_lines(tmp_path)
    for low, high in results["at_even_odds"]["intervals"].values():
        assert 0.08 < low < 0.1587 < high < 0.25  # The normal tail beyond one deviation.


def test_the_worst_speaker_is_found(make_scored, tmp_path):
    trials = make_scored().trials
    scores = 1.0 * (trials.target & (trials.enrol != 3)) - 1.0 * (trials.enrol == 3)
    results = write_report(tmp_path, ScoredTrials(trials, scores), NO_PLOTS, RunFacts())
    [worst] = results["worst"]["speakers"]
    assert (worst["speaker"], worst["false_rejects"], worst["share"]) == ("s3", 6, 1)
    page = Page(tmp_path)
    assert "neither probabilities nor likelihood ratios" in page.text and "Bayes" not in page.text
    assert not page.links


@pytest.mark.parametrize("labels", [None, [True, True], [False, False]])
def test_trials_without_both_classes_get_a_page_and_no_rates(tmp_path, labels):
    scored = ScoredTrials(trials_of("ab", "cd", labels), np.ones(2), genders="mf")
    results = write_report(tmp_path, scored, ReportOptions(threshold=0), RunFacts(), dev=scored)
    assert results["eer"] is results["eer_rocch"] is results["min_dcf"] is None
    assert "No error rate was measured" in Page(tmp_path).text


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    ("scores", "verdict"),
    [([0, 0], "cannot be told from guessing"), ([1, -1e308], "without a mistake")],
)
def test_degenerate_scores_are_described_and_drawn(tmp_path, scores, verdict):
    scored = ScoredTrials(trials_of("ab", "cc", [True, False]), np.array(scores, float))
    assert verdict in write_report(tmp_path, scored, ReportOptions(), RunFacts(True))["summary"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is absent")
def test_a_browser_shows_the_plots_and_no_markup_from_names(make_scored, tmp_path):
    write_report(tmp_path, make_scored(prefix=ODD), ReportOptions(resamples=0), RunFacts())
    probe = """<script>onload = () => document.title = JSON.stringify([
        [...document.images].filter(image => image.naturalWidth > 100).length,
        [...document.querySelectorAll("b")].some(tag => tag.textContent.includes("frac")),
        document.documentElement.scrollWidth <= innerWidth])</script>"""
    page = (tmp_path / "index.html").read_text()
    (tmp_path / "probe.html").write_text(page.replace("<head>", f"<head>{probe}", 1))
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    options = "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", *offline
    shown = call("chromium", *options, "--dump-dom", (tmp_path / "probe.html").as_uri(), timeout=60)
    assert "<title>[5,false,true]</title>" in shown.stdout
