"""Protocols for a corpus that comes without one: a split by speaker, and sampled trials."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import groupby

import numpy as np

from svkit.arrays import Array, in_turn, item_rng, item_seed
from svkit.data.datadir import Utterance
from svkit.data.options import ProtocolOptions
from svkit.data.protocol import Protocol
from svkit.errors import SvkitError, some_of
from svkit.io.trials import Trials
from svkit.warning_codes import create_warning

Models = Mapping[str, Sequence[Utterance]]
Span = tuple[int, int]

_FEW_RECORDINGS = 4  # Calibration needs target trials among the training speakers.


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Return each speaker's utterances, in the order given."""
    groups: dict[str, list[Utterance]] = {}
    for item in utterances:
        groups.setdefault(item.speaker, []).append(item)
    return groups


def choose_evaluation_speakers(
    utterances: Sequence[Utterance], train_share: float, seed: int
) -> set[str]:
    """Return two or more of at least three speakers, leaving one or more for training.

    Both sides get their share of each gender, and of the speakers who have several sessions.
    """
    groups = by_speaker(utterances)

    def stratum(speaker: str) -> tuple[str, bool, int]:
        one_session = len({item.session for item in groups[speaker]}) == 1
        return groups[speaker][0].gender or "", one_session, item_seed(seed, "split", speaker)

    speakers = sorted(groups, key=stratum)
    able = [speaker for speaker in speakers if len(groups[speaker]) > 1]
    count = min(max(round(len(able) * (1 - train_share)), 2), len(speakers) - 1, len(able))
    chosen = [able[index * len(able) // count] for index in range(count)]
    impostors = [speaker for speaker in speakers if len(groups[speaker]) == 1]
    return {*chosen, *impostors[: max(2 - count, 0)]}


def sample_training(utterances: Sequence[Utterance], count: int, seed: int) -> list[Utterance]:
    """Return `count` utterances: a few from each speaker's different sessions, and then more."""
    speakers = []
    for own in by_speaker(sorted(utterances, key=lambda u: item_seed(seed, u.key))).values():
        sessions: dict[str | None, list[Utterance]] = {}
        for item in own:
            sessions.setdefault(item.session, []).append(item)
        speakers.append(in_turn(sessions.values()))
    firsts = [item for own in speakers for item in own[:_FEW_RECORDINGS]]
    chosen = (firsts + in_turn(own[_FEW_RECORDINGS:] for own in speakers))[:count]
    return sorted(chosen, key=lambda item: item.key)


def generate_protocol(
    utterances: Sequence[Utterance],
    options: ProtocolOptions,
    seed: int,
    models: Models | None = None,
    what: str = "evaluation",
) -> tuple[Protocol, list[str]]:
    """Return trials among `utterances`, and what the report should say about them.

    Trials are unordered pairs of utterances or, given `models`, pairs of a model and an utterance.
    Memory is linear in the utterances and the trials kept: see `_sample`.
    """
    # Sorted like this, the tests that a model may meet are a few runs of consecutive indices.
    tests = sorted(utterances, key=lambda u: (u.gender or "", u.speaker, u.session or "", u.key))
    names = sorted(models) if models else [item.key for item in tests]
    rows = [models[name] for name in names] if models else [[item] for item in tests]
    pairing = _Pairing(rows, tests, triangular=not models)
    warnings: list[str] = []
    targets = pairing.targets(options.cross_session, warnings.append)
    nontargets = pairing.nontargets(options.same_gender, warnings.append)
    people = np.unique([row[0].speaker for row in rows], return_inverse=True)[1]
    rng = item_rng(seed, "trials", what)
    kept = []
    for kind, runs, owners, cap in (
        ("target", targets, people[targets[:, 0]], options.max_target_trials),
        ("non-target", nontargets, np.zeros(len(nontargets), int), options.max_nontarget_trials),
    ):
        total = int(_lengths(runs).sum())
        if not total:
            need = "a speaker with two recordings" if kind == "target" else "two speakers"
            raise SvkitError(
                f"no {kind} trial can be made from the {what} data ({len(tests)} recordings to "
                f"test, of {some_of(sorted(by_speaker(tests))) or 'nobody'}): that takes {need}. "
                "Without --speaker-pattern, each folder directly inside a corpus is one speaker"
            )
        if total > cap:
            text = f"The list is a seeded sample of {cap:,} of {total:,} {kind} trials."
            warnings.append(create_warning("sampled_trials", text, sampled=cap, total=total))
        kept.append(_sample(runs, owners, cap, rng))
    pairs = np.concatenate(kept)
    target = np.arange(len(pairs)) < len(kept[0])
    if not models:
        # Otherwise the first speakers would only be enrolled, and the last only tested.
        flip = rng.random(len(pairs)) < 0.5
        pairs[flip] = pairs[flip, ::-1]
    trials = Trials(names, [item.key for item in tests], pairs[:, 0], pairs[:, 1], target)
    own = Protocol(trials, rows, tests).tests_own_enrolment()
    if own.any():
        warnings.append(f"{own.sum():,} pairs were left out, as their two sides share audio.")
    trials = trials.subset(~own)
    trials = trials.subset(np.argsort(trials.pairs())).compact()
    row_of, test_of = dict(zip(names, rows, strict=True)), {item.key: item for item in tests}
    sides = [row_of[n] for n in trials.enrol_names], [test_of[n] for n in trials.test_names]
    return Protocol(trials, *sides, pairs=not models), warnings


class _Pairing:
    """The permitted pairs, as an (n, 3) array of runs: a row, its first column, and the stop."""

    def __init__(
        self, rows: Sequence[Sequence[Utterance]], tests: Sequence[Utterance], triangular: bool
    ) -> None:
        self._rows, self._tests, self._triangular = rows, tests, triangular
        self._gender = _spans(item.gender for item in tests)
        self._speaker = _spans(item.speaker for item in tests)
        self._session = _spans((item.speaker, item.session) for item in tests)

    def _runs(self, spans: Iterable[tuple[int, Span, list[Span]]]) -> Array:
        """Return runs from each row's span of columns and the holes in it."""
        runs = []
        for row, (start, stop), holes in spans:
            floor = row + 1 if self._triangular else 0
            for hole_start, hole_stop in (*sorted(holes), (stop, stop)):
                if max(start, floor) < hole_start:
                    runs.append((row, max(start, floor), hole_start))
                start = hole_stop
        return np.array(runs, np.int64).reshape(-1, 3)

    def _target_runs(self, same_session: Collection[Hashable]) -> Array:
        def holes(items: Sequence[Utterance]) -> list[Span]:
            sessions = {(items[0].speaker, item.session) for item in items} & self._session.keys()
            return [] if items[0].speaker in same_session else [self._session[s] for s in sessions]

        return self._runs(
            (row, self._speaker.get(items[0].speaker, (0, 0)), holes(items))
            for row, items in enumerate(self._rows)
        )

    def _owners(self, runs: Array) -> set[str]:
        return {self._rows[row][0].speaker for row in runs[:, 0].tolist()}

    def targets(self, cross_session: bool, warn: Callable[[str], None]) -> Array:
        """Return the pairs of one speaker, across sessions if two or more speakers allow it."""

        def warn_same_session(cause: str) -> None:
            text = f"{cause}, so the error rates are optimistic."
            warn(create_warning("same_session_trials", text))

        unrestricted = self._target_runs(self._speaker)
        if not cross_session:
            warn_same_session("Target trials may pair recordings of one session")
            return unrestricted
        across = self._target_runs(())
        able = self._owners(across)
        confined = self._owners(unrestricted) - able
        if not confined:
            return across
        if len(able) >= 2:
            text = (
                f"Speakers with one session serve only in non-target trials: "
                f"{some_of(sorted(confined))}."
            )
            warn(create_warning("single_session", text, speakers=len(confined)))
            return across
        if any(item.session for item in self._tests):
            warn_same_session("Too few speakers have two sessions: target trials share one")
        else:
            warn_same_session("Sessions are unknown: target trials may share one")
        return self._target_runs(confined)

    def nontargets(self, same_gender: bool, warn: Callable[[str], None]) -> Array:
        """Return the pairs of two speakers, of one gender if any such pair exists."""

        def runs(by_gender: bool) -> Array:
            everybody = 0, len(self._tests)
            return self._runs(
                (
                    row,
                    self._gender.get(first.gender, (0, 0)) if by_gender else everybody,
                    [self._speaker[first.speaker]] if first.speaker in self._speaker else [],
                )
                for row, (first, *_) in enumerate(self._rows)
            )

        def warn_cross_gender(cause: str) -> None:
            effect = "non-target trials may pair a man with a woman, which lowers the error rates."
            warn(create_warning("cross_gender_trials", f"{cause} {effect}"))

        unknown = {item.speaker for item in self._tests if item.gender is None}
        if not same_gender:
            warn_cross_gender("As asked,")
        elif len(unknown) == len(self._speaker):
            warn_cross_gender("Genders are unknown (there is no spk2gender for these speakers):")
        elif len(matched := runs(by_gender=True)):
            if unknown:
                warn_cross_gender(f"Among speakers of unknown gender ({some_of(sorted(unknown))}),")
            return matched
        else:
            warn_cross_gender("No two speakers are known to share a gender:")
        return runs(by_gender=False)


def _spans(labels: Iterable[Hashable]) -> dict[Hashable, Span]:
    spans: dict[Hashable, Span] = {}
    start = 0
    for label, run in groupby(labels):
        spans[label] = start, (start := start + sum(1 for _ in run))
    return spans


def _lengths(runs: Array) -> Array:
    return runs[:, 2] - runs[:, 1]


def _sample(runs: Array, owners: Array, cap: int, rng: np.random.Generator) -> Array:
    """Return at most `cap` distinct pairs (row, column), spread as evenly as can be over owners.

    The pairs are numbered along the runs, and only the numbers drawn are turned into pairs.
    """
    order = np.argsort(owners, kind="stable")
    runs = runs[order]
    ends = np.cumsum(_lengths(runs))
    stops = ends[np.append(np.flatnonzero(np.diff(owners[order])), len(runs) - 1)]
    sizes = np.diff(stops, prepend=0)
    drawn = []
    # Owners with few pairs go first, and leave the rest of their share to the others.
    for done, owner in enumerate(np.argsort(sizes, kind="stable")):
        size = int(sizes[owner])
        count = min(size, cap // (len(sizes) - done))
        drawn.append(stops[owner] - size + rng.choice(size, count, replace=False))
        cap -= count
    numbers = np.concatenate(drawn)
    run = np.searchsorted(ends, numbers, "right")
    return np.stack([runs[run, 0], runs[run, 2] - (ends[run] - numbers)], 1).astype(np.int32)
