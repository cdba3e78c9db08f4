import dataclasses
import json

import numpy as np
import pytest
from support import trials_of

from svkit.errors import SvkitError
from svkit.metrics.summary import compute_metrics
from svkit.report.evaluation import ScoredTrials, evaluate, evaluate_systems
from svkit.report.options import OperatingPoint, ReportOptions

OPTIONS = ReportOptions(resamples=200)


def hter(scored, thresholds):
    accepted = scored.scores >= thresholds
    return (np.mean(~accepted[scored.target]) + np.mean(accepted[~scored.target])) / 2


def test_parts_are_the_metrics_of_their_trials(make_scored):
    scored = make_scored()
    old_dcf = OperatingPoint(p_target=0.01, c_miss=10)
    results = evaluate(scored, ReportOptions(p_target=0.001, other_operating_points=(old_dcf,)))
    json.dumps(results, allow_nan=False)
    chosen = scored.conditions["early"] & (scored.trials.enrol % 2 == 1)
    arrays = scored.scores[chosen], scored.target[chosen]
    part = results["by_condition"]["early"]["by_gender"]["f"]
    assert part.items() >= dataclasses.asdict(compute_metrics(*arrays, p_target=0.001)).items()
    assert part["operating_points"][1]["min_dcf"] == compute_metrics(*arrays, c_miss=10).min_dcf
    assert results["eer_gender_mean"] == np.mean([g["eer"] for g in results["by_gender"].values()])
    assert results["by_condition"]["impostors"]["eer"] is None
    assert results["by_condition"]["impostors"]["num_nontarget"] == 8 * 7 * 6
    for name, (low, high) in results["intervals"].items():
        assert low <= results[name] <= high


def test_line_order_and_inferred_people_change_nothing(make_scored):
    scored = make_scored()
    trials, order = scored.trials, np.random.default_rng(0).permutation(len(scored.scores))
    enrol = np.take(trials.enrol_names, trials.enrol[order])
    test = np.take(trials.test_names, trials.test[order])
    shuffled = trials_of(enrol, test, trials.target[order])
    people = shuffled.enrol_names, [name.partition("-")[0] for name in shuffled.test_names]
    expected = evaluate(scored, OPTIONS)
    for known in ((), people):
        found = evaluate(ScoredTrials(shuffled, scored.scores[order], *known), OPTIONS)
        assert found["num_speakers"] == 8 and "eer" in found["intervals"]
        for name, interval in found["intervals"].items():
            assert expected["intervals"][name] == pytest.approx(interval)


@pytest.mark.parametrize("scope", ["global", "gender", "target"])
def test_hter_uses_the_development_sets_thresholds(make_scored, scope):
    scored, dev = make_scored(), make_scored(seed=1)
    group = {"global": 0 * dev.trials.enrol, "gender": dev.trials.enrol % 2}.get(
        scope, dev.trials.enrol
    )
    thresholds = [
        compute_metrics(dev.scores[group == g], dev.target[group == g]).eer_threshold
        for g in np.unique(group)
    ]
    results = evaluate(scored, ReportOptions(threshold_scope=scope, resamples=0), dev)
    assert results["hter"] == pytest.approx(hter(scored, np.take(thresholds, group)))
    assert results["fixed_thresholds"]["source"] == "development"


def test_the_lowest_hter_rule(make_scored):
    scored = make_scored()
    results = evaluate(scored, ReportOptions(threshold_rule="hter", resamples=0), scored)
    assert results["hter"] == pytest.approx(min(hter(scored, score) for score in scored.scores))


def test_models_that_the_development_set_lacks_are_counted(make_scored):
    options = ReportOptions(threshold_scope="target", resamples=0)
    results = evaluate(make_scored(), options, make_scored(speakers=6))
    assert "2 of 8 models (s6, s7) use the global threshold" in results["warnings"][-1]


def test_given_thresholds_go_by_model_then_gender_then_global(make_scored):
    scored = dataclasses.replace(make_scored(), thresholds={"s1": 5.0, "f": 6.0})
    expected = np.take([1, 5, 1, 6, 1, 6, 1, 6], scored.trials.enrol)
    assert evaluate(scored, ReportOptions(threshold=1))["hter"] == hter(scored, expected)
    with pytest.raises(SvkitError, match="no threshold is given for 4 models"):
        evaluate(scored, OPTIONS)


def test_pairing_finds_a_difference_that_separate_intervals_hide(make_scored):
    base = make_scored(speakers=30, takes=10)
    rng = np.random.default_rng(0)
    ease = rng.normal(2, 1.5, 30)[base.trials.enrol] * base.target
    scores = rng.normal(size=len(ease)) + ease
    versions = {"a": scores, "same": 3 * scores, "better": scores + 0.5 * base.target}
    systems = {name: ScoredTrials(base.trials, values) for name, values in versions.items()}
    results = evaluate_systems(systems, OPTIONS, {})
    a, _, better = results["systems"]
    assert better["intervals"]["eer"][1] > a["intervals"]["eer"][0]
    same, gain, _ = (pair["eer"] for pair in results["comparisons"])
    assert same == {"difference": 0, "interval": [0, 0], "p_value": 1}
    assert gain["difference"] == better["eer"] - a["eer"]
    assert gain["interval"][1] < 0 and gain["p_value"] < 0.02
