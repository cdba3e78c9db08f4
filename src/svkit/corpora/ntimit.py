"""NTIMIT and TIMIT, with the protocol of Sanderson (2002), section 7."""

import re
from pathlib import Path

import numpy as np

from svkit.audio.reader import AudioSource
from svkit.corpora.published import PublishedCorpus, compare_counts, trial_counts
from svkit.data.corpus import Corpus, Labels, folder_genders, load_corpus
from svkit.data.datadir import Gender, Utterance, is_data_dir
from svkit.data.generate import by_speaker
from svkit.data.protocol import Protocol
from svkit.data.walk import find_audio
from svkit.errors import SvkitError, some_of
from svkit.io.fields import as_key

IMPOSTORS = 10
"""Of each gender."""

_PLACE = re.compile(r"(?:.*/)?(train|test)/dr\d+/([^/]+)/([^/.]+)[^/]*", re.DOTALL)
_INITIALS: dict[str, Gender] = {"f": "f", "m": "m"}
_ENROLLED, _TESTED = 6, 4


def read_ntimit(
    root: Path, impostors: int = IMPOSTORS, clients_train: bool = True, labels: Labels | None = None
) -> PublishedCorpus:
    """Return the paper's protocol on the `test` part, or on all of any other corpus.

    With `clients_train`, or without a `train` part, the clients' enrolment is the background.
    """
    corpus, train = _read_tree(root)
    warnings = []
    if not corpus.utterances:
        corpus = load_corpus(root, labels)
        warnings.append(f"{root} has no test/dr<N>/<speaker>/ folders, so it is only a stand-in.")
    background = {item.speaker for item in train}
    speakers = by_speaker(item for item in corpus.utterances if item.speaker not in background)
    # The paper does not define "first six"; string order is that of Idiap's TIMIT lists.
    sentences = {name: speakers[name][: _ENROLLED + _TESTED] for name in sorted(speakers)}
    if short := [name for name, items in sentences.items() if len(items) <= _ENROLLED]:
        warnings.append(f"Speakers with under seven sentences are left out: {some_of(short)}.")
    women, men = (
        [name for name, own in sentences.items() if own[0].gender == g and len(own) > _ENROLLED]
        for g in "fm"
    )
    if unknown := [name for name, own in sentences.items() if not own[0].gender]:
        raise SvkitError(
            f"{root} gives no gender for {some_of(unknown)}, and the protocol picks its impostors "
            "by gender; expected NTIMIT's test/dr<N>/<speaker>/<sentence>, or a spk2gender"
        )
    outsiders = {*women[:impostors], *men[-impostors:]}
    clients = sorted({*women, *men} - outsiders)
    if len(clients) < 2:
        raise SvkitError(
            f"{root} has {len(women)} women and {len(men)} men with seven or more sentences, and "
            f"{impostors} of each become impostors, which leaves under two clients; lower "
            "--impostors"
        )
    models = {name: sentences[name][:_ENROLLED] for name in clients}
    tests = [item for name in sorted([*women, *men]) for item in sentences[name][_ENROLLED:]]
    speaking = np.array([item.speaker for item in tests])
    meet = (np.array(clients)[:, None] == speaking) | np.isin(speaking, list(outsiders))
    evaluation = Protocol.crossed(models, tests, meet)
    counts = {"clients": len(clients), "impostors": len(outsiders)} | trial_counts(evaluation)
    warnings += compare_counts("Sanderson's protocol", counts, [148, 20, 592, 11_840])
    if train and not clients_train:
        return PublishedCorpus(corpus, evaluation, train, warnings=warnings)
    warnings.append(
        "As in Sanderson's protocol, the background is the clients' own enrolment speech, unless "
        "--train-corpus is given. No impostor and no test sentence is in it."
    )
    enrolment = [item for items in models.values() for item in items]
    return PublishedCorpus(corpus, evaluation, enrolment, warnings=warnings, shares_speakers=True)


def _read_tree(root: Path) -> tuple[Corpus, list[Utterance]]:
    """Return the corpus, which is empty if it has no `test` part, and its `train` part."""
    if is_data_dir(root) or root.is_file():
        return Corpus(root, []), []
    found = find_audio(root)
    genders = {name.lower(): gender for name, gender in folder_genders(root).items()}
    parts: dict[str, dict[str, Utterance]] = {"train": {}, "test": {}}
    for path in map(found.path, found.files):
        if not (place := _PLACE.fullmatch(path.lower())):
            found.excluded.append({"path": path, "reason": "it is not in a speaker's folder"})
            continue
        speaker, key = as_key(place[2]), as_key(f"{place[2]}-{place[3]}")
        gender = genders.get(speaker) or _INITIALS.get(speaker[0])
        item = Utterance(key, speaker, AudioSource(path), gender=gender)
        # Some copies hold each sentence in two formats, side by side.
        if Path((first := parts[place[1]].setdefault(key, item)).label).parent != Path(path).parent:
            raise SvkitError(
                f"{first.label} and {path} are the same sentence; give one copy as --corpus"
            )
    if not parts["test"]:
        return Corpus(found.root, []), []
    items = [item for _, item in sorted((parts["train"] | parts["test"]).items())]
    train = [item for item in items if item.key not in parts["test"]]
    return Corpus(found.root, items, found.excluded), train
