"""The trials and speakers that cause the most errors: the first recordings to listen to."""

import numpy as np

from svkit.arrays import Array
from svkit.report.measure import Results
from svkit.report.scored import ScoredTrials

_COUNT = 10


def worst_cases(scored: ScoredTrials, threshold: float) -> Results:
    """Return the lowest target trials, the highest others, and who errs most at `threshold`."""
    return {
        "targets": _lowest(scored, scored.target, scored.scores),
        "nontargets": _lowest(scored, ~scored.target, -scored.scores),
        "speakers": _speakers(scored, threshold),
    }


def _lowest(scored: ScoredTrials, chosen: Array, keys: Array) -> list[Results]:
    trials, rows = scored.trials, np.flatnonzero(chosen)
    if len(rows) > _COUNT:
        rows = rows[np.argpartition(keys[rows], _COUNT)[:_COUNT]]
    found = sorted(
        (keys[row], trials.enrol_names[trials.enrol[row]], trials.test_names[trials.test[row]], row)
        for row in rows
    )
    return [
        {"enrol": enrol, "test": test, "score": float(scored.scores[row])}
        for _, enrol, test, row in found
    ]


def _speakers(scored: ScoredTrials, threshold: float) -> list[Results]:
    """Rank people by their share of the errors; a false acceptance is shared by its two sides."""
    people, target = scored.people, scored.target
    wrong = (scored.scores >= threshold) != target
    enrolled, tested = people.enrol[scored.trials.enrol], people.test[scored.trials.test]

    def count(chosen: Array, *sides: Array) -> Array:
        tallies = [np.bincount(side[chosen], minlength=len(people.names)) for side in sides]
        return np.sum(tallies, axis=0)

    counts = {
        "num_target": count(target, enrolled),
        "false_rejects": count(target & wrong, enrolled),
        "num_nontarget": count(~target, enrolled, tested),
        "false_accepts": count(~target & wrong, enrolled, tested),
    }
    blame = counts["false_rejects"] / counts["num_target"].sum()
    blame += counts["false_accepts"] / counts["num_nontarget"].sum()
    return [
        {"speaker": people.names[person], "share": float(blame[person] / blame.sum())}
        | {name: int(values[person]) for name, values in counts.items()}
        for person in np.argsort(-blame, kind="stable")[:_COUNT]
        if blame[person] > 0
    ]
