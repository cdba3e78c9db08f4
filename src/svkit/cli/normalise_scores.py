"""Normalise any toolkit's scores against a cohort: Z, T, ZT, S or adaptive S-norm.

Score the enrolments against a cohort of other people's recordings, and the cohort against the
tests, with the same system. Pairs that are left out, such as a speaker's own, do not count. For
example:

  svkit normalise-scores --method s --enrol-cohort z.txt --cohort-test t.txt raw.txt --out s.txt
"""

import argparse
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.calibration import norm
from svkit.cli._lists import require_keys
from svkit.cli._score_files import add_score_output, check_files, read_scored, write_result
from svkit.cli._settings import add_settings, settings_from
from svkit.errors import SvkitError, UsageError, some_of

_COHORT_FILES = {
    "enrol_cohort": "lines `enrol cohort score`, for every method but t",
    "cohort_test": "lines `cohort test score`, or `test cohort score`, for every method but z",
    "cohort_cohort": "lines `cohort cohort score`, the model first, for zt",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, help="the raw scores, or -")
    parser.add_argument("--method", required=True, choices=("z", "t", "zt", "s", "as"))
    for name, text in _COHORT_FILES.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=Path, metavar="FILE", help=text)
    add_settings(parser, norm.NormOptions, "top")
    add_score_output(parser)


def run(args: argparse.Namespace) -> None:
    options = settings_from(args, norm.NormOptions)
    needs = options.per_model, options.per_test, options.method == "zt"
    for name, is_needed in zip(_COHORT_FILES, needs, strict=True):
        if is_needed != bool(getattr(args, name)):
            verb = "needs" if is_needed else "does not use"
            raise UsageError(f"--method {options.method} {verb} --{name.replace('_', '-')}")
    check_files(args, args.scores, *(getattr(args, name) for name in _COHORT_FILES))
    trials, scores = read_scored(args.scores)
    models, tests = (norm.unit_moments(len(n)) for n in (trials.enrol_names, trials.test_names))
    if options.per_model:
        table, absent, _ = _cohort_scores(args.enrol_cohort, trials.enrol_names, args.scores, 0)
        models = norm.moments(options, table, absent)
    if options.per_test:
        table, absent, cohort = _cohort_scores(args.cohort_test, trials.test_names, args.scores, 1)
        within = None
        if args.cohort_cohort:
            others, left_out, _ = _cohort_scores(args.cohort_cohort, cohort, args.cohort_test, 0)
            within = norm.moments(options, others, left_out)
        tests = norm.probe_moments(options, table, within, absent)
    result = norm.normalise(options, scores, models[trials.enrol], tests[trials.test])
    write_result(args.out, trials, result)


def _cohort_scores(
    path: Path, names: list[str], source: Path, side: int
) -> tuple[Array, Array, list[str]]:
    """Return the scores of `names` (names, cohort), a mask of those not given, and the cohort.

    The names are looked for in the file's column number `side`, and then in the other.
    """
    listed, scores = read_scored(path)
    columns = [(listed.enrol_names, listed.enrol), (listed.test_names, listed.test)]
    own, other = columns[side], columns[1 - side]
    if not set(names) <= set(own[0]) and set(names) <= set(other[0]):
        own, other = other, own
    rows = {name: row for row, name in enumerate(own[0])}
    require_keys(names, rows, source, path)
    table = np.full((len(rows), len(other[0])), np.nan)
    table[own[1], other[1]] = scores
    table = table[[rows[name] for name in names]]
    absent = np.isnan(table)
    if len(few := np.flatnonzero((~absent).sum(axis=1) < norm.MIN_COHORT)):
        raise SvkitError(
            f"{path} has fewer than {norm.MIN_COHORT} scores for {some_of(names[n] for n in few)}; "
            "score each against the whole cohort"
        )
    return np.nan_to_num(table, copy=False), absent, other[0]
