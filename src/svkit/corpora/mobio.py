"""MOBIO's phone recordings, with the Phase I and mobile0 protocols, rebuilt from file names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.audio.reader import AudioSource
from svkit.corpora.published import PublishedCorpus, compare_counts, trial_counts
from svkit.data.corpus import Corpus
from svkit.data.datadir import Utterance
from svkit.data.generate import by_speaker
from svkit.data.protocol import Protocol
from svkit.data.walk import find_audio
from svkit.errors import SvkitError, some_of

PROTOCOLS = ("phase1", "mobile0", "mobile0-male", "mobile0-female")

_STEM = re.compile(r"([mf][0-5]\d\d)_(\d\d)_[prlf]\d\d_[io]([01])_\d")
_SET_OF_SITE = {"2": "world", "5": "world", "1": "dev", "3": "dev", "0": "eval", "4": "eval"}
# The 150 people of Idiap's protocols.
_PEOPLE = {
    "f": "7 9 10 22 32 118 122 123 125-131 133 214 218 229 230 232 302 303 306 307 309 311 320 "
    "401-413 415 433 502 507-510 515 528 529",
    "m": "1 2 4 8 11 12 15-17 19 21 23-26 28-31 33 34 103 104 106-109 111 112 114-117 119 120 "
    "202-205 207 208 211 212 215 217 220 222-228 233 301 304 305 308 310 313-315 317 319 416-432 "
    "501 503-505 511 512 514 516-524 526 527",
}
LISTED = frozenset(
    f"{gender}{number:03}"
    for gender, spans in _PEOPLE.items()
    for span in spans.split()
    for number in range(int(span.split("-")[0]), int(span.split("-")[-1]) + 1)
)


@dataclass(frozen=True)
class Rules:
    """How the protocol is rebuilt. Shots are given by their letters."""

    protocol: str = "phase1"
    enrol_shots: str = "p"
    probe_shots: str = "rf"
    speakers: str = "listed"

    @property
    def genders(self) -> str:
        return {"mobile0-male": "m", "mobile0-female": "f"}.get(self.protocol, "fm")


def read_mobio(root: Path, rules: Rules) -> PublishedCorpus:
    """Return the world set for training, and the development and evaluation trials."""
    corpus = _read_tree(root)
    used, warnings = corpus.utterances, []
    if rules.speakers == "listed" and (unknown := {item.speaker for item in used} - LISTED):
        used = [item for item in used if item.speaker in LISTED]
        warnings.append(
            f"Speakers who are in none of Idiap's protocols are left out, unless --speakers all is "
            f"given: {some_of(sorted(unknown))}."
        )
    is_phase1 = rules.protocol == "phase1"
    if is_phase1:
        # Session numbers have gaps, so only its shots show which phase a session is of.
        early = {(item.speaker, item.session) for item in used if _is_phase1(_shot(item))}
        used = [item for item in used if (item.speaker, item.session) in early]
    sets = {
        name: [item for item in used if _SET_OF_SITE[item.speaker[1]] == name]
        for name in ("world", "dev", "eval")
    }
    found = {"speakers": len(by_speaker(sets["world"])), "files": len(sets["world"])}
    warnings += compare_counts("World set", found, [50, 6300 if is_phase1 else 9600])
    protocols = {}
    for name, title in (("dev", "Development set"), ("eval", "Evaluation set")):
        protocols[name] = protocol = _protocol(sets[name], rules, warnings)
        people = [p for p in LISTED if _SET_OF_SITE[p[1]] == name]
        sizes = np.array([sum(p[0] == gender for p in people) for gender in rules.genders])
        probes = 75 if is_phase1 else 105
        if protocol:
            found = {"speakers": len(protocol.models)} | trial_counts(protocol)
            expected = [sizes.sum(), probes * sizes.sum(), probes * sizes @ (sizes - 1)]
            warnings += compare_counts(title, found, expected)
    if not protocols["eval"]:
        raise SvkitError(
            f"{root} has no two evaluation speakers (sites idiap and but, ids 0xx and 4xx) of one "
            f"gender with two sessions of {rules.protocol}. {' '.join(warnings)}"
        )
    if not protocols["dev"]:
        warnings.append("There are no development trials (sites uman and uoulu), and so no HTER.")
    return PublishedCorpus(
        corpus, protocols["eval"], sets["world"], protocols["dev"], warnings=warnings
    )


def _read_tree(root: Path) -> Corpus:
    found = find_audio(root)
    paths: dict[str, str] = {}
    # Where a copy has both, WAV is much quicker to read than MP4.
    for parts in sorted(found.files, key=lambda parts: not parts[-1].lower().endswith(".wav")):
        if not (match := _STEM.fullmatch(parts[-1].lower().rpartition(".")[0])):
            found.exclude(parts, "its name is not of the form m103_01_p01_i0_0")
        elif match[3] == "0":  # No protocol uses the laptop's.
            paths.setdefault(match[0], found.path(parts))
    if not paths:
        raise SvkitError(
            f"{root} has no MOBIO phone recordings; expected files such as "
            "uman/m103/01_mobile/m103_01_p01_i0_0.mp4, or .wav"
        )
    utterances = [
        Utterance(stem, stem[:4], AudioSource(path), stem[5:7], "f" if stem[0] == "f" else "m")
        for stem, path in sorted(paths.items())
    ]
    return Corpus(found.root, utterances, found.excluded)


def _shot(item: Utterance) -> str:
    return item.key[8:11]


def _is_phase1(shot: str) -> bool:
    return shot[0] == "r" or shot == "l11" or (shot[0] == "f" and shot >= "f12")


def _protocol(items: Sequence[Utterance], rules: Rules, warnings: list[str]) -> Protocol | None:
    """Enrol from each speaker's first session; every other one meets each model of its gender."""
    models, probes = {}, []
    for speaker, own in by_speaker(u for u in items if u.speaker[0] in rules.genders).items():
        first = own[0].session
        probes += [u for u in own if u.session != first and _shot(u)[0] in rules.probe_shots]
        if shots := [u for u in own if u.session == first and _shot(u)[0] in rules.enrol_shots]:
            models[speaker] = shots
        else:
            warnings.append(f"{speaker} has no model: session {first} has no enrolment shots.")
    meet = np.array([[probe.gender == model[0] for probe in probes] for model in models])
    protocol = Protocol.crossed(models, probes, meet) if meet.any() else None
    return protocol if protocol and all(trial_counts(protocol).values()) else None
