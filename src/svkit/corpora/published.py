"""A published corpus, as its recipe hands it to stage 0."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from svkit.arrays import Array
from svkit.data.corpus import Corpus
from svkit.data.datadir import Utterance
from svkit.data.protocol import Protocol

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublishedCorpus:
    """A corpus with the parts that are used unless the user gives their own."""

    corpus: Corpus
    evaluation: Protocol | None = None
    train: Sequence[Utterance] | None = None
    """By default, the speakers whom no trial names."""
    dev: Protocol | None = None
    conditions: Mapping[str, Array] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    is_listed: bool = False
    """Whether the trials come from a list, so that an unusable recording stops the run."""
    shares_speakers: bool = False
    """Whether the protocol trains on evaluation speakers."""
    further: Mapping[str, Protocol] = field(default_factory=dict)
    """More evaluation lists, by name."""
    leaves_no_training: bool = False
    """Whether the lists take every speaker, so that only another corpus can train."""
    extra_train: Sequence[Utterance] = ()
    """What the recipe has itself read from a `--train-corpus`, to be pooled with any others."""

    def without_protocol(self) -> PublishedCorpus:
        """Return what still holds when the user brings the trials or the models."""
        train = None if self.shares_speakers else self.train
        return PublishedCorpus(self.corpus, train=train, extra_train=self.extra_train)


def trial_counts(protocol: Protocol) -> dict[str, int]:
    """Return the numbers of target and non-target trials, for `compare_counts`."""
    targets = int(protocol.trials.target.sum()) if protocol.trials.target is not None else 0
    return {"target trials": targets, "non-target trials": len(protocol.trials) - targets}


def compare_counts(what: str, found: Mapping[str, int], expected: Sequence[int]) -> list[str]:
    """Log counts that are those of the whole corpus; return a warning if they are not."""
    if list(found.values()) == list(expected):
        log.info("%s: %s, as expected", what, ", ".join(f"{n:,} {k}" for k, n in found.items()))
        return []
    pairs = zip(found.items(), expected, strict=True)
    counts = ", ".join(f"{n:,} {name} (expected {whole:,})" for (name, n), whole in pairs)
    return [f"{what}: found {counts}. The results are not comparable with published ones."]
