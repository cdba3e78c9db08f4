"""Turning the names in a user's trial and enrolment lists into utterances of a corpus."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from svkit.data.corpus import Corpus
from svkit.data.datadir import Utterance
from svkit.data.generate import Models, by_speaker
from svkit.data.protocol import Overlaps, Protocol
from svkit.data.walk import audio_stem
from svkit.errors import SvkitError, some_of
from svkit.io.fields import Field, Form, as_key, comparable
from svkit.io.lists import TextList
from svkit.io.trials import locate_name, read_trials
from svkit.warning_codes import create_warning

_ENROL_FORM = Form((Field("model"), Field("utterance")), repeated=True)
Index = dict[str, dict[str, Utterance]]


def _spelling(name: str) -> str:
    """Return one spelling of `./a/b`, `a//b` and `a\\b`, with accents composed."""
    return posixpath.normpath(comparable(name).replace("\\", "/"))


class Names:
    """What the names in a list may stand for: speakers, utterance ids and paths."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._speakers = by_speaker(corpus.utterances)
        self._composed = {comparable(speaker): speaker for speaker in self._speakers}
        self._exact: Index = {}
        for item, path in self._paths():
            for name in (item.key, path) if path else (item.key,):
                self._exact.setdefault(name, {})[item.key] = item

    def _paths(self) -> Iterator[tuple[Utterance, str]]:
        root = f"{self.corpus.root}/"
        for item in self.corpus.utterances:
            path = item.source.path if item.source and not item.source.command else ""
            yield item, as_key(path.removeprefix(root))

    @cached_property
    def _loose(self) -> Index:
        """Other ways to write a file: the end of its path, with or without the extension."""
        index: Index = {}
        for item, path in self._paths():
            parts = _spelling(path).split("/") if path else []
            tails = ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]
            stems = [posixpath.splitext(tail)[0] for tail in tails]
            for name in (_spelling(item.key), *tails, *stems):
                index.setdefault(name, {})[item.key] = item
        return index

    def speaker(self, name: str) -> str | None:
        """Return the speaker called `name`, if there is one."""
        return name if name in self._speakers else self._composed.get(comparable(name))

    def files(self, name: str) -> list[Utterance]:
        """Return the utterances that `name` may mean; a speaker's name means none."""
        if name in self._exact or self.speaker(name):
            return list(self._exact.get(name, {}).values())
        spelled = _spelling(name)
        if spelled.startswith("/") and spelled not in self._loose:
            # The corpus was reached through a link, or its files are links.
            folder, file = posixpath.split(spelled.replace("%20", " "))
            spelled = _spelling(as_key(f"{os.path.realpath(folder)}/{file}"))
        root = _spelling(as_key(str(self.corpus.root)))
        spelled = spelled.removeprefix(f"{root}/")
        # A list may say x.wav of a corpus that has since been converted to x.flac.
        return list((self._loose.get(spelled) or self._loose.get(audio_stem(spelled), {})).values())

    def knows(self, name: str) -> bool:
        """Return whether `name` means anything."""
        return bool(self.speaker(name) or self.files(name))

    def of_speaker(self, speaker: str) -> list[Utterance]:
        """Return a speaker's utterances."""
        return self._speakers[speaker]

    def meaning(self, name: str) -> Utterance | str:
        """Return the one utterance or speaker that a known `name` means; LookupError if two."""
        speaker, files = self.speaker(name), self.files(name)
        # Kaldi makes each utterance its own speaker when speakers are unknown.
        if len(files) == 1 and (speaker is None or self._speakers[speaker] == files):
            return files[0]
        if speaker and not files:
            return speaker
        ways = [f"the speaker {speaker}"] * bool(speaker) + [item.label for item in files]
        raise LookupError(f"{name} is ambiguous: it may be {some_of(ways, 3)}")

    def utterance(self, name: str) -> Utterance:
        """Return the one utterance that a known `name` means, or raise LookupError."""
        meaning = self.meaning(name)
        if not isinstance(meaning, str):
            return meaning
        if len(self._speakers[meaning]) > 1:
            raise LookupError(f"{name} is a speaker with several recordings, where one is needed")
        return self._speakers[meaning][0]

    def unknown(self, where: str, names: Sequence[str]) -> SvkitError:
        """Return the error for `names` in a list that mean nothing."""
        item, relative = next(self._paths())
        examples = f"a speaker ({item.speaker}), an utterance id ({item.key})"
        return SvkitError(
            f"{where}: {some_of(names)} not found in {self.corpus.root}; a name is {examples}"
            f"{f' or a path relative to the corpus ({relative})' * bool(relative)}"
        )


def read_enrolment(path: Path, names: Names) -> dict[str, list[Utterance]]:
    """Read lines `model utterance...`. A model may take several lines."""
    models: dict[str, dict[str, Utterance]] = {}
    for number, (model, *words) in TextList(path, [_ENROL_FORM], names.knows).rows():
        for name in _listed_names(words, names):
            if not names.knows(name):
                raise names.unknown(f"{path}, line {number}", [name])
            try:
                item = names.utterance(name)
            except LookupError as error:
                raise SvkitError(f"{path}, line {number}: {error}; use its path") from None
            models.setdefault(model, {})[item.key] = item
    if not models:
        raise SvkitError(f"{path} holds no models; expected lines like {_ENROL_FORM}")
    return {model: [items[key] for key in sorted(items)] for model, items in models.items()}


def _listed_names(words: list[str], names: Names) -> Iterator[str]:
    """Yield the names in `words`, some of which are `a,b,c` or parts of a name with spaces."""
    start = 0
    while start < len(words):
        stops = range(start + 1, min(start + 12, len(words)) + 1)
        joined = ("%20".join(words[start:stop]) for stop in stops)
        sure = ((n, name) for n, name in enumerate(joined, 1) if len(names.files(name)) == 1)
        found = next(sure, None)
        count, name = found or (1, words[start])
        parts = name.replace("%2C", ",").replace("%3B", ",").replace(";", ",").split(",")
        yield from [name] if found else [part.removeprefix("%20") for part in parts if part]
        start += count


def read_protocol(path: Path, names: Names, models: Models | None = None) -> Protocol:
    """Return the protocol of a user's trial list; `models` come from their enrolment list."""
    listed = {comparable(name): items for name, items in (models or {}).items()}

    def knows(name: str) -> bool:
        return comparable(name) in listed or names.knows(name)

    trials = read_trials(path, knows)
    unknown = [name for name in trials.enrol_names if not knows(name)]
    if unknown := unknown + [name for name in trials.test_names if not names.knows(name)]:
        raise names.unknown(locate_name(path, unknown[0], knows), list(dict.fromkeys(unknown)))
    meanings: list[Sequence[Utterance] | str] = []
    name = ""
    try:
        tests = [names.utterance(name := test) for test in trials.test_names]
        for name in trials.enrol_names:
            meaning = listed.get(comparable(name)) or names.meaning(name)
            if models and isinstance(meaning, str):
                raise LookupError(f"the enrolment list has no model {name}")
            meanings.append([meaning] if isinstance(meaning, Utterance) else meaning)
    except LookupError as error:
        raise SvkitError(
            f"{locate_name(path, name, knows)}: {error}; "
            "name a recording by its path, or a model from an --enrol list"
        ) from None
    enrolled = _enrol_speakers(path, [m for m in meanings if isinstance(m, str)], tests, names)
    files = [enrolled[m] if isinstance(m, str) else m for m in meanings]
    pairs = not enrolled and listed.keys().isdisjoint(map(comparable, trials.enrol_names))
    return Protocol(trials, files, tests, pairs)


def _enrol_speakers(
    path: Path, speakers: list[str], tests: list[Utterance], names: Names
) -> Mapping[str, list[Utterance]]:
    """Return, for each speaker, those of their recordings that no trial tests."""
    tested = Overlaps(tests if speakers else ())
    spare = {s: [item for item in names.of_speaker(s) if not tested.of(item)] for s in speakers}
    if empty := [speaker for speaker, items in spare.items() if not items]:
        raise SvkitError(
            f"{path} tests every recording of {some_of(empty)}, which leaves none to enrol from; "
            "keep some out of the trials, or give an --enrol list"
        )
    return spare


def label_warnings(protocol: Protocol) -> list[str]:
    """Return what the report should say about where a user's list and corpus disagree."""
    warnings = []
    if mixed := [
        name
        for name, items in zip(protocol.trials.enrol_names, protocol.models, strict=True)
        if len({item.speaker for item in items}) > 1
    ]:
        warnings.append(f"Models are enrolled from more than one speaker: {some_of(mixed)}.")
    trials = protocol.trials
    speakers = [items[0].speaker for items in protocol.models] + [t.speaker for t in protocol.tests]
    people = np.unique(speakers, return_inverse=True)[1].astype(np.int32)
    same = people[trials.enrol] == people[len(protocol.models) :][trials.test]
    if trials.target is not None and len(wrong := np.flatnonzero(same != trials.target)):
        text = (
            f"The labels of {len(wrong):,} trials disagree with the corpus's speakers, and were "
            f"used as given: {trials.describe(wrong)}."
        )
        warnings.append(create_warning("label_mismatch", text, trials=len(wrong)))
    return warnings
