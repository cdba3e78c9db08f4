"""What the tools that read tables of speaker vectors share."""

import argparse
import logging
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.cli._lists import (
    Speakers,
    add_trials_and_scores,
    list_path,
    listed,
    look_up,
    read_by_speaker,
)
from svkit.cli._tables import add_allow_commands, check_table_outputs, distinct_records
from svkit.errors import SvkitError
from svkit.io.fields import as_key
from svkit.io.file_kinds import SCORES
from svkit.io.trials import read_trials, write_scores
from svkit.subspace.products import trial_products
from svkit.subspace.scatter import Scatter, add_vectors
from svkit.training.streams import in_batches
from svkit.training.vectors import BATCH, MAX_DIM

log = logging.getLogger(__name__)


def vector_table(args: argparse.Namespace, rspecifier: str) -> Iterator[tuple[str, Array]]:
    """Yield the records of a table of vectors, which must all be of one dimension."""
    dim = 0
    for key, array in distinct_records(args, rspecifier):
        dim = dim or array.size
        if array.ndim == 2 and len(array) != 1:
            fault = f"is a matrix of {len(array):,} rows, not a vector"
        elif not 0 < array.size <= MAX_DIM:
            fault = f"has {array.size:,} dimensions, not 1 to {MAX_DIM:,}"
        elif array.size != dim:
            fault = f"has {array.size} dimensions, but those before it have {dim}"
        elif not np.isfinite(array).all():
            fault = "holds a NaN or an infinity"
        else:
            yield key, array.ravel()
            continue
        raise SvkitError(f"{rspecifier}: {key} {fault}; check the tool that wrote it")


def read_scatter(args: argparse.Namespace) -> Scatter:
    """Return the scatter of the table's vectors within and between the speakers of spk2utt."""
    speakers = Speakers(args.spk2utt)
    numbers = {speaker: number for number, speaker in enumerate(speakers.utterances)}
    if len(numbers) < 2:
        raise SvkitError(f"{args.spk2utt} has fewer than 2 speakers; at least that many are needed")
    table = listed(vector_table(args, args.rspecifier), speakers.of, args.spk2utt, args.rspecifier)
    pairs = ((numbers[each], vector) for key, vector in table for each in speakers.of[key])
    batches = (
        (np.array([label for label, _ in batch]), np.array([each for _, each in batch], float))
        for batch in in_batches(pairs, BATCH)
    )
    scatter = Scatter.from_totals(add_vectors(batches, len(numbers)))
    log.info(f"Read {scatter.counts.sum():,.0f} vectors of {len(numbers):,} speakers.")
    return scatter


class Vectors:
    """A Kaldi table of vectors of one dimension, held whole."""

    def __init__(self, args: argparse.Namespace, rspecifier: str) -> None:
        self._vectors = {as_key(key): vector for key, vector in vector_table(args, rspecifier)}
        self.name, self.dim = rspecifier, len(next(iter(self._vectors.values())))

    def take(self, keys: Collection[str], source: Path) -> Array:
        """Return the float64 vectors of `keys`, which the file `source` names."""
        return np.array(look_up(self._vectors, keys, source, self.name), np.float64)

    def check_dim(self, dim: int, other: object) -> None:
        """Refuse vectors whose dimension is not that of `other`."""
        if self.dim != dim:
            raise SvkitError(
                f"the vectors of {self.name} have {self.dim} dimensions, but {other} has {dim}; "
                "use one extractor, and one transform, for both"
            )


class Comparison:
    """The trials of a scoring tool, with a vector for each of their models and tests."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("enrol", help="the enrolled vectors: ark:FILE or scp:FILE")
        parser.add_argument("test", help="the test vectors, which may be the same table")
        add_trials_and_scores(parser)
        parser.add_argument(
            "--spk2utt",
            type=list_path,
            metavar="FILE",
            help="enrol each speaker of this list from the mean of their utterances' vectors",
        )
        add_allow_commands(parser)

    def __init__(self, args: argparse.Namespace) -> None:
        tables, lists = [args.enrol, args.test], [args.trials, args.spk2utt]
        check_table_outputs(args, [(args.scores, SCORES)], tables, lists)
        self.trials, self._path = read_trials(args.trials), args.scores
        self.table = Vectors(args, args.enrol)
        test = self.table if args.test == args.enrol else Vectors(args, args.test)
        test.check_dim(self.table.dim, self.table.name)
        self.tests = test.take(self.trials.test_names, args.trials)
        names = self.trials.enrol_names
        if args.spk2utt:
            groups = look_up(read_by_speaker(args.spk2utt), names, args.trials, args.spk2utt)
            self.models = np.array([self.table.take(keys, args.spk2utt).mean(0) for keys in groups])
            self.counts = np.array([len(keys) for keys in groups])
        else:
            self.models, self.counts = self.table.take(names, args.trials), np.ones(len(names))

    def write(self, model_terms: Array, test_terms: Array) -> None:
        """Write each trial's score: the product of its model's and its test's terms."""
        trials = self.trials
        scores = trial_products(model_terms, test_terms, trials.enrol, trials.test)
        write_scores(self._path, trials, scores)
        log.info(f"Scored {len(trials):,} trials.")
