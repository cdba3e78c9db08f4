"""What the SRE 2010 recipe adds to the report: the paper's table 3, and NIST's submission file."""

import logging
from pathlib import Path

import numpy as np

from svkit.arrays import Array, find_in
from svkit.corpora.sre10 import CONDITIONS
from svkit.data.datadir import read_genders
from svkit.io.lists import Column, write_columns
from svkit.io.trials import read_trials
from svkit.metrics.roc import Roc
from svkit.metrics.summary import why_unmeasurable
from svkit.report.scored import ScoredTrials
from svkit.report.tables import Cell

log = logging.getLogger(__name__)

OLD_COSTS, NEW_COSTS = (0.01, 10.0, 1.0), (0.001, 1.0, 1.0)
"""NIST's prior and costs of a miss and a false acceptance, before 2010 and in it."""
COSTS_NOTE = "The old minDCF is at prior 0.01 and costs 10:1, and the new at prior 0.001 and 1:1.\n"

# García Perera et al. (2011), table 3: EER in percent for women, men and their average. Rows 3, 7
# and 9 do not add up, and are as printed.
_PUBLISHED = {
    "1 interview, same microphone": (13.5, 8.39, 10.94),
    "2 interview, other microphone": (23.47, 17.29, 20.38),
    "3 interview, telephone call": (18.42, 16.24, 17.54),
    "4 interview, call by microphone": (17.27, 13.07, 15.17),
    "5 call, other telephone": (17.18, 15.86, 16.52),
    "6 call, high effort by telephone": (22.95, 20.22, 21.58),
    "7 call, high effort by microphone": (23.43, 19.49, 21.24),
    "8 call, low effort by telephone": (13.40, 13.30, 13.35),
    "9 call, low effort by microphone": (12.71, 12.65, 12.78),
}
_PUBLISHED_MEANS = (18.03, 15.16, 16.61)
TABLE_HEADER = (
    "condition",
    *(f"{whose}{who}" for whose in ("EER % ", "paper: ") for who in ("female", "male", "mean")),
    "old minDCF",
    "new minDCF",
    "targets",
    "non-targets",
)


def condition_table(scored: ScoredTrials) -> list[list[Cell]]:
    """Return rows under `TABLE_HEADER`. A mean is of the two genders' EERs; DCFs pool them."""

    def roc(mask: Array) -> Roc | None:
        labels = scored.target[mask]
        return None if why_unmeasurable(labels) else Roc(scored.scores[mask], labels)

    nobody = np.zeros(len(scored.scores), bool)
    rows: list[list[Cell]] = []
    rates = np.full((len(CONDITIONS), 2), np.nan)
    for own, name, (title, published) in zip(rates, CONDITIONS, _PUBLISHED.items(), strict=True):
        mask = scored.conditions.get(name, nobody)
        for index, gender in enumerate("fm"):
            if part := roc(mask & scored.gender_masks.get(gender, nobody)):
                own[index] = 100 * part.eer()
        pooled, targets = roc(mask), int(scored.target[mask].sum())
        costs = [f"{pooled.min_dcf(*c)[0]:.3f}" if pooled else None for c in (OLD_COSTS, NEW_COSTS)]
        counts = targets, int(mask.sum()) - targets
        rows.append([title, *_shown(*own, own.mean(), *published), *costs, *counts])
    means = _shown(*rates.mean(axis=0), rates.mean(), *_PUBLISHED_MEANS)
    return [*rows, ["mean", *means, None, None, None, None]]


def _shown(*rates: float) -> list[Cell]:
    return [None if np.isnan(rate) else f"{rate:.2f}" for rate in rates]


def write_submission(path: Path, scored: ScoredTrials, data: Path, threshold: float) -> None:
    """Write `train test gender model segment side t|f score` for each trial of `data/index`."""
    index, genders = read_trials(data / "index"), read_genders(data / "enrol")
    places = find_in(index.pairs_in(*scored.trials.columns()), index.pairs())
    has_score = places >= 0
    if not has_score.all():
        count = f"{np.count_nonzero(~has_score):,}"
        log.warning(
            "%s skipped trials are rejected with the score 0, as NIST wants them all", count
        )
    scores = np.where(has_score, scored.scores[places], 0.0)
    name = (data / "index_name").read_text().strip()
    models = [f"{name} {name} {genders[model]} {model}" for model in index.enrol_names]
    sides = (test.partition("_") for test in index.test_names)
    tests = [f"{stem} {side.lower() or 'a'}" for stem, _, side in sides]
    accepted = (has_score & (scores >= threshold)).astype(np.int32)
    names = Column(models, index.enrol), Column(tests, index.test)
    write_columns(path, [*names, Column(["f", "t"], accepted), Column([], scores)])
