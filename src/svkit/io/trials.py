"""Trial lists and score files. Names are keys (see `as_key`), and scores join trials by name.

A score file named `-` is the standard input or output.
"""

import logging
import re
import shutil
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError, some_of
from svkit.io.fields import Field, Form, Known, as_key, comparable, number_field
from svkit.io.lists import Column, TextList, write_columns

log = logging.getLogger(__name__)

_TRUE = ("target", "tgt", "true", "yes", "same", "genuine", "1", "+1", "1.0")
_FALSE = ("nontarget", "non-target", "non_target", "non target", "imp", "impostor", "imposter")
_LABELS = dict.fromkeys(_TRUE, True) | dict.fromkeys(
    (*_FALSE, as_key("non target"), "false", "no", "different", "0", "-1", "0.0"), False
)
_EXTENSION = re.compile(r"(?<=.)\.(?:[a-z]{2,4}\d{0,2}|m4a|3gp)\Z", re.IGNORECASE)

ENROL = Field("enrol", ("enrol", "model", "ref", "client", "speaker", "spk"))
TEST = Field("test", ("test", "probe", "seg", "utt", "file"))
_LABEL = Field(
    "label",
    ("label", "target", "truth", "same", "key", "class", "type"),
    lambda cell: cell.lower() in _LABELS,
    "target, nontarget, 1 or 0",
)
_SCORE = number_field("score", "score", "llr")
# `enrol target` is a labelled trial that has lost a name.
_UNLABELLED = Field("test", TEST.titles, reserved=("target", "nontarget"))
_TRIAL_FORMS = (
    Form((ENROL, TEST, _LABEL)),
    Form((_LABEL, ENROL, TEST)),
    Form((ENROL, _UNLABELLED), closed=True),  # A third column may be labels that we cannot read.
)
_BARE_SCORE_FORMS = (Form((ENROL, TEST, _SCORE)), Form((_SCORE, ENROL, TEST)))
# `enrol test label score`, `label enrol test score`, or bob's `claimed real probe score`. The first
# lines cannot tell them apart, because bob's first speaker may be named 1.
_FOUR_COLUMNS = Form((Field("enrol"), Field("test"), Field("label"), _SCORE))
# bob's CSV, and its five columns. A trial is a target if the two subjects are the same.
_BOB = Form(
    (
        Field("enrol_subject", ("ref_subject",), bool),
        Field("enrol", ("ref_template", "ref_reference"), bool),
        Field("test_subject", ("probe_subject",), bool),
        Field("test", ("probe_template", "probe_reference"), bool),
        _SCORE,
    )
)
# WeSpeaker, for one, writes further figures after the label.
_FURTHER = tuple(number_field(f"figure{number}") for number in range(1, 9))
_LABELLED_SCORE_FORMS = (
    Form((ENROL, TEST, _SCORE, _LABEL)),
    _FOUR_COLUMNS,
    *(Form((ENROL, TEST, _SCORE, _LABEL, *_FURTHER[:count])) for count in range(1, 9)),
    _BOB,
)


@dataclass(frozen=True, eq=False)
class Trials:
    """Trial i compares `enrol_names[enrol[i]]` with `test_names[test[i]]`."""

    enrol_names: list[str]
    test_names: list[str]
    enrol: Array  # int32
    test: Array  # int32
    target: Array | None = None  # bool; None when the list has no labels

    def __len__(self) -> int:
        return len(self.enrol)

    def subset(self, mask: Array) -> Trials:
        """Return the trials that a mask or indices select. The lists of names stay as they are."""
        target = None if self.target is None else self.target[mask]
        return Trials(self.enrol_names, self.test_names, self.enrol[mask], self.test[mask], target)

    def compact(self) -> Trials:
        """Return the same trials without the names that none of them uses."""
        enrols, enrol = np.unique(self.enrol, return_inverse=True)
        tests, test = np.unique(self.test, return_inverse=True)
        names = [self.enrol_names[n] for n in enrols], [self.test_names[n] for n in tests]
        return Trials(*names, enrol.astype(np.int32), test.astype(np.int32), self.target)

    def pairs(self) -> Array:
        """Return one int64 per trial, equal only for trials with the same two names."""
        return self.enrol * np.int64(len(self.test_names)) + self.test

    def pairs_in(self, enrol: Column, test: Column) -> Array:
        """Return `pairs()` for the rows of another list; negative where a name is not ours."""
        unknown = -max(len(self.enrol_names) * len(self.test_names), 1)
        rows = _positions(enrol.values, self.enrol_names, len(self.test_names), unknown)[enrol.data]
        rows += _positions(test.values, self.test_names, 1, unknown)[test.data]
        return rows

    def describe(self, rows: Array) -> str:
        """Return the first few of the trials with indices `rows`, for a message."""
        shown = [
            f"`{self.enrol_names[self.enrol[row]]} {self.test_names[self.test[row]]}`"
            for row in rows[:3]
        ]
        return some_of(shown) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")

    def columns(self) -> list[Column]:
        """Return the two columns of names, ready to be written."""
        return [
            Column([as_key(name) for name in self.enrol_names], self.enrol),
            Column([as_key(name) for name in self.test_names], self.test),
        ]


class Listing(NamedTuple):
    """What one file says: its trials, and perhaps their scores and each name's speaker."""

    trials: Trials
    scores: Array | None = None
    enrol_speakers: list[str] | None = None
    test_speakers: list[str] | None = None


def _positions(names: list[str], ours: list[str], stride: int, unknown: int) -> Array:
    """Return `stride` times the place in `ours` of each name, or `unknown`."""
    index = {name: position * stride for position, name in enumerate(ours)}
    if not index.keys() >= set(names):
        normal = {comparable(as_key(name)): value for name, value in index.items()}
        index = normal | index
        names = [name if name in index else comparable(name) for name in names]
        # `a` is `a.wav`, unless the other list has both, or ours has `a.flac` too.
        matched = {index.get(name) for name in names}
        left = {name: value for name, value in normal.items() if value not in matched}
        stems = {name: _EXTENSION.sub("", name) for name in normal}
        counts = Counter(stems.values())
        by_stem = {stems[name]: value for name, value in left.items() if counts[stems[name]] == 1}
        by_longer = {n: left[stem] for n in names if (stem := _EXTENSION.sub("", n)) in left}
        index = by_stem | by_longer | index
    return np.array([index.get(name, unknown) for name in names], np.int64)


def _input(path: Path) -> Path:
    return Path("/dev/stdin") if path == Path("-") else path


def read_trials(path: Path, known: Known | None = None) -> Trials:
    """Read `enrol test target|nontarget`, `1|0 enrol test` or `enrol test` lines, in order."""
    return _checked_listing(TextList(path, _TRIAL_FORMS, known)).trials


def read_key(path: Path) -> Listing:
    """Read a trial list, or a score file that carries its own labels."""
    # A header that names a score column also fits a trial list, so that form must come first.
    forms = (_LABELLED_SCORE_FORMS[0], *_TRIAL_FORMS, *_LABELLED_SCORE_FORMS[1:])
    source = _input(path)
    return _checked_listing(TextList(source, forms if source.exists() else _TRIAL_FORMS))


def read_labelled_scores(path: Path) -> Listing:
    """Read a score file that carries its own labels."""
    forms = _LABELLED_SCORE_FORMS + _TRIAL_FORMS[:2] + _BARE_SCORE_FORMS
    listing = _checked_listing(TextList(_input(path), forms))
    if listing.scores is None or listing.trials.target is None:
        raise SvkitError(
            f"{path} has no {'scores' if listing.scores is None else 'labels'}; give the labelled "
            f"trial list and then the scores, or one file of {_LABELLED_SCORE_FORMS[0]} lines"
        )
    return listing


def read_score_list(path: Path) -> Listing:
    """Read a score file, with or without labels, that needs no trial list."""
    forms = (_LABELLED_SCORE_FORMS[0], *_BARE_SCORE_FORMS, *_LABELLED_SCORE_FORMS[1:])
    return _checked_listing(TextList(_input(path), forms))


def _checked_listing(listed: TextList) -> Listing:
    """Return the contents of a file whose own labels define the trials."""
    columns = listed.columns()
    if not len(columns["enrol"].data):
        raise SvkitError(f"{listed.path} holds no trials; expected lines like {listed.form}")
    if "label" in columns and not listed.layout.picks:
        names = [n for n, c in columns.items() if c.values and set(c.values) <= {"0", "1"}]
        hard_scores = "score" in columns and np.isin(columns["score"].data, (0, 1)).all()
        either_end = {"enrol", "label"} <= set(names) and listed.form is not _TRIAL_FORMS[1]
        if either_end or (names and hard_scores):
            raise SvkitError(
                f"{listed.path} is ambiguous: two of its columns hold only 0 and 1, so either may "
                "be the label; write the labels as target and nontarget"
            )
    listing = _listing(listed, columns)
    if listing.scores is not None and len(bad := np.flatnonzero(~np.isfinite(listing.scores))):
        raise SvkitError(
            f"{listed.where(bad[0])}: {len(bad):,} non-finite scores "
            f"({listing.trials.describe(bad)}); rescore those trials or remove them"
        )
    _check_repeats(listing.trials, listed)
    return listing


def _listing(listed: TextList, columns: dict[str, Column]) -> Listing:
    scores = columns["score"].data if "score" in columns else None
    if listed.form is _FOUR_COLUMNS:
        columns = _name_four_columns(listed, columns["enrol"], columns["test"], columns["label"])
    enrol, test = columns["enrol"], columns["test"]
    if "test_subject" in columns:
        subjects = columns["enrol_subject"], columns["test_subject"]
        (enrol, enrolled), (test, tested) = map(_templates, (enrol, test), subjects, strict=True)
        trials = Trials(enrol.values, test.values, enrol.data, test.data, _equal(*subjects))
        return Listing(trials, scores, enrolled, tested)
    trials = Trials(enrol.values, test.values, enrol.data, test.data)
    if label := columns.get("label"):
        target = np.array([_LABELS[value.lower()] for value in label.values], bool)[label.data]
        trials = replace(trials, target=target)
    return Listing(trials, scores)


def _name_four_columns(
    listed: TextList, first: Column, second: Column, third: Column
) -> dict[str, Column]:
    """Return the three columns before the score, under the names of what they hold."""
    in_first, in_third = (
        np.array([value.lower() in _LABELS for value in column.values], bool)[column.data]
        for column in (first, third)
    )
    if in_third.all():
        return {"enrol": first, "test": second, "label": third}
    if in_first.all():
        return {"enrol": second, "test": third, "label": first}
    if in_third.mean() < 0.5 and _equal(first, second).any():
        return {"enrol_subject": first, "enrol": first, "test_subject": second, "test": third}
    label, is_label = (first, in_first) if in_first.sum() > in_third.sum() else (third, in_third)
    row = int(is_label.argmin())
    raise SvkitError(
        f"{listed.where(row)}: {label.values[label.data[row]]!r} is not {_LABEL.expected}; "
        f"expected {_FOUR_COLUMNS}, or `claimed real probe score` with some true claims"
    )


def _equal(first: Column, second: Column) -> Array:
    """Return which rows hold the same text in both columns."""
    codes = {value: code for code, value in enumerate(second.values)}
    return np.array([codes.get(value, -1) for value in first.values])[first.data] == second.data


def _templates(names: Column, subjects: Column) -> tuple[Column, list[str]]:
    """Return bob's templates as keys, and each one's subject.

    If subjects share template names, such as 1, 2 and 3, the keys are `subject/name`.
    """
    pairs = names.data * np.int64(len(subjects.values)) + subjects.data
    distinct, rows = np.unique(pairs, return_inverse=True)
    name, subject = np.divmod(distinct, len(subjects.values))
    keys = [as_key(names.values[code]) for code in name.tolist()]
    owners = [as_key(subjects.values[code]) for code in subject.tolist()]
    if len(keys) > len(names.values):
        keys = [f"{owner}/{key}" for owner, key in zip(owners, keys, strict=True)]
    return Column(keys, rows.astype(np.int32)), owners


def locate_name(path: Path, name: str, known: Known | None = None) -> str:
    """Return the trial list's path and the first line that holds `name`, for a message."""
    if path.is_file():
        listed = TextList(path, _TRIAL_FORMS, known)
        sides = [n for n, field in enumerate(listed.form.fields) if field is not _LABEL]
        for number, cells in listed.rows():
            if any(as_key(cells[side]) == name for side in sides):
                return f"{path}, line {number}"
    return str(path)


def _count_repeats(pairs: Array) -> int:
    ordered = np.sort(pairs)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _check_repeats(trials: Trials, listed: TextList) -> None:
    """Published lists do repeat trials, so only a repeat with the other label is an error."""
    repeats = _count_repeats(trials.pairs())
    if not repeats:
        return
    if trials.target is not None:
        pairs = trials.pairs()
        both = np.flatnonzero(~trials.target & np.isin(pairs, pairs[trials.target]))
        if len(both):
            raise SvkitError(
                f"{listed.where(both[0])}: {trials.describe(both)} listed both as target and as "
                "nontarget; keep the right line"
            )
    log.warning("%s repeats %s trials; each line counts", listed.path, f"{repeats:,}")


def write_trials(path: Path, trials: Trials) -> None:
    """Write Kaldi's form, or two columns if there are no labels."""
    columns = trials.columns()
    if trials.target is not None:
        columns.append(Column(["nontarget", "target"], trials.target.astype(np.int32)))
    write_columns(path, columns)


def write_scores(path: Path, trials: Trials, scores: Array) -> None:
    """Write `enrol test score` lines, in the order of `trials`."""
    columns = [*trials.columns(), Column([], np.asarray(scores, np.float64))]
    if path != Path("-"):
        write_columns(path, columns)
        return
    # Opening /dev/stdout would empty a file that the shell appends to.
    with TemporaryDirectory() as folder:
        write_columns(Path(folder, "scores"), columns)
        sys.stdout.flush()
        with Path(folder, "scores").open("rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)


def read_scores(path: Path, trials: Trials) -> Array:
    """Return each trial's score, as float64. Scores of other trials are counted and ignored."""
    names = {*trials.enrol_names, *trials.test_names}
    listed = TextList(_input(path), _BARE_SCORE_FORMS + _LABELLED_SCORE_FORMS, names.__contains__)
    columns = listed.columns()
    scores, own = columns["score"].data, _listing(listed, columns).trials
    enrol, test = Column(own.enrol_names, own.enrol), Column(own.test_names, own.test)
    wanted, given = trials.pairs(), trials.pairs_in(enrol, test)
    rows: Array | slice = slice(None)
    joined = scores
    faults: list[str] = []
    if not np.array_equal(wanted, given) or _count_repeats(wanted):
        rows, faults = _join(trials, wanted, given, scores, path)
        joined = np.append(scores, 0.0)[rows]
    if len(bad := np.flatnonzero(~np.isfinite(joined))):
        faults.append(f"{len(bad):,} non-finite ({trials.describe(bad)})")
    if faults:
        if len(given) and not (given >= 0).any():
            swapped = (trials.pairs_in(test, enrol) >= 0).any()
            faults.append("its first two columns seem swapped" if swapped else "no name matches")
        raise SvkitError(
            f"{path}: of the scores for {len(trials):,} trials, {'; '.join(faults)}. "
            "Every trial needs exactly one finite score"
        )
    if own.target is not None and trials.target is not None:
        differing = np.flatnonzero(own.target[rows] != trials.target)
        if len(differing):
            log.warning(
                f"{path} labels {len(differing):,} trials ({trials.describe(differing)}) unlike "
                "the trial list, whose labels are used"
            )
    return joined


def _sorted(pairs: Array) -> tuple[Array, Array]:
    """Return `pairs` sorted, and their order. With the row in the low bits, that is one sort."""
    bits = len(pairs).bit_length()
    if max(pairs.max(initial=0), -pairs.min(initial=0)) >> (62 - bits):
        return np.sort(pairs), np.argsort(pairs)
    packed = pairs << bits
    packed |= np.arange(len(pairs))
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


def _join(
    trials: Trials, wanted: Array, given: Array, scores: Array, path: Path
) -> tuple[Array, list[str]]:
    """Return for each wanted pair its row among the given ones (-1 for none), and any faults."""
    (wanted, wanted_order), (given, given_order) = _sorted(wanted), _sorted(given)
    rows = np.empty(len(wanted), np.int64)
    if np.array_equal(wanted, given) and (wanted[1:] != wanted[:-1]).all():
        rows[wanted_order] = given_order
        return rows, []
    first, stop = np.searchsorted(given, wanted), np.searchsorted(given, wanted, "right")
    copies = np.searchsorted(wanted, wanted, "right") - np.searchsorted(wanted, wanted)
    found = stop > first
    rows[wanted_order] = np.where(found, np.append(given_order, -1)[first], -1)
    # A trial that the list repeats may have as many scores, if they agree.
    ordered = scores[given_order]
    changes = np.concatenate([[0], np.cumsum(ordered[1:] != ordered[:-1]), [0]])
    doubled = found & ((stop - first > copies) | (changes[stop - 1] != changes[first]))
    faults = [
        f"{mask.sum():,} {fault} ({trials.describe(np.sort(wanted_order[mask]))})"
        for fault, mask in (("missing", ~found), ("duplicated", doubled))
        if mask.any()
    ]
    if not faults and (unused := len(given) - round(((stop - first) / copies).sum())):
        log.info("%s: ignored %s scores of trials that are not in the list", path, f"{unused:,}")
    return rows, faults
