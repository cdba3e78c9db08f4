"""Score trials by the mean log-likelihood ratio per frame of MAP models against their UBM.

The models are matrices of means, from map-adapt or a recipe's models.scp. The features must be
finished as the UBM's were. For example:

  svkit gmm-score final.dubm scp:models.scp ark:test.ark trials - | svkit evaluate trials -
"""

import argparse
import logging

import numpy as np

from svkit.arrays import Arrays, prefixed
from svkit.cli._frames import feature_table, frame_batches
from svkit.cli._lists import add_trials_and_scores, listed
from svkit.cli._settings import add_settings, settings_from
from svkit.cli._tables import add_table_input, check_table_outputs, distinct_records
from svkit.errors import SvkitError
from svkit.families.gmm_ubm import GmmUbm, GmmUbmOptions, ScoringOptions
from svkit.gmm.adaptation import drift
from svkit.io.file_kinds import SCORES
from svkit.io.trials import read_trials, write_scores
from svkit.long_arrays import Collector
from svkit.training.ubm import read_ubm

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dubm", help="the UBM, binary or text")
    parser.add_argument("models", help="the speakers' means: ark:FILE or scp:FILE")
    add_table_input(parser, "feats")
    add_trials_and_scores(parser)
    add_settings(parser, ScoringOptions)


def run(args: argparse.Namespace) -> None:
    options = GmmUbmOptions(scoring=settings_from(args, ScoringOptions))
    tables = [args.models, args.rspecifier]
    check_table_outputs(args, [(args.scores, SCORES)], tables, [args.dubm, args.trials])
    ubm, trials = read_ubm(args.dubm, args.allow_commands), read_trials(args.trials)
    family = GmmUbm(options, prefixed(GmmUbm.ubm_name, ubm.to_arrays()))
    models, rows = _read_models(args, family, trials.enrol_names)
    scorer, model_rows = family.scorer(models), np.array(rows)[trials.enrol]
    ends = np.cumsum(np.bincount(trials.test))
    lines = np.split(np.argsort(trials.test, kind="stable"), ends[:-1])
    lines_of = dict(zip(trials.test_names, lines, strict=True))

    scores, features = np.empty(len(trials)), feature_table(args, ubm.means.shape[1])
    for batch in frame_batches(listed(features, lines_of, args.trials, args.rspecifier)):
        wanted = [np.unique(model_rows[lines_of[key]]) for key in batch]
        results = scorer(list(batch.values()), wanted)
        for key, chosen, values in zip(batch, wanted, results, strict=True):
            scores[lines_of[key]] = values[np.searchsorted(chosen, model_rows[lines_of[key]])]
    write_scores(args.scores, trials, scores)
    log.info(f"Scored {len(trials):,} trials.")


def _read_models(
    args: argparse.Namespace, family: GmmUbm, names: list[str]
) -> tuple[Arrays, list[int]]:
    """Return the models of `names`, stacked in the table's order, and each name's row there."""
    (ubm,), offsets = family.ubms.values(), Collector()
    rows: dict[str, int] = {}
    drifts: list[float] = []
    for key, means in listed(distinct_records(args, args.models), names, args.trials, args.models):
        try:
            if not np.isfinite(means).all():
                raise SvkitError("a mean is a NaN or an infinity; enrol the speaker again")
            offsets.add(family.from_tables({"models": means})["offsets"][None])
        except SvkitError as error:
            raise SvkitError(f"{args.models}, key {key}: {error}") from None
        rows[key] = len(rows)
        if len(drifts) < 20:
            drifts.append(drift(ubm, means))
    # Among only a few Gaussians, adaptation may move one as far as to the next.
    if len(ubm.weights) >= 16 and min(drifts) > 0.7:
        raise SvkitError(
            f"{args.models} was not adapted from {args.dubm}; give the UBM that it was"
        )
    models = {"ubm": np.zeros(len(rows), np.int8), "offsets": offsets.result()}
    return models, [rows[name] for name in names]
