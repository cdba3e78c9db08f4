"""A model file, applied to recordings."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svkit.api import evidence
from svkit.api.decision import (
    Basis,
    DecisionRule,
    Identification,
    Verdict,
    as_verdict,
    identify,
    rank,
)
from svkit.api.recording import Recording, analyse, shortage
from svkit.api.sound import Sound
from svkit.arrays import Array
from svkit.audio.reader import AudioSource
from svkit.errors import NoSpeechError, SvkitError, UnusableError, UsageError
from svkit.io.fields import as_key, comparable
from svkit.system.model import Analysis, Model, Speaker

_DEMO = (
    "the model was trained on the demo's synthetic voices, and knows nothing of real "
    "ones; train one on real speech, with `run.sh --corpus DIR`"
)


class Enrolment(NamedTuple):
    """The enrolled side of a claim."""

    name: str
    label: str
    """What messages call it."""
    speech_seconds: float
    bandwidth: float
    digests: tuple[str, ...]
    contours: Callable[[], Iterable[Array]]
    """Reads each recording's `contour`."""


class Verifier:
    """A trained system, from the `exp/model.svkit` of a run. It gives the recipe's own scores."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.model = Model(self.path)

    @property
    def calibrated(self) -> bool:
        """Whether the scores are log-likelihood ratios, in the setting of the calibration."""
        return self.model.file.fusion.calibrated

    @cached_property
    def synthetic(self) -> bool:
        """Whether it was trained on the demo's voices, and so knows nothing of real ones."""
        return evidence.is_synthetic(self.model.file)

    @property
    def refusal(self) -> str | None:
        """Why the model claims no likelihood ratios, if it claims none."""
        return evidence.why_no_ratios(self.model.file)

    def bounded(self, llr: Array) -> Array:
        """Return log-likelihood ratios, within what the calibration trials can bear out."""
        return evidence.bounded(self.model.file, llr)

    def analyse(self, sound: Sound | Recording) -> Recording:
        """Analyse a recording once for many calls; raises NoSpeechError if it is silent."""
        return sound if isinstance(sound, Recording) else analyse(self.model, sound)

    def compare(
        self,
        enrolment: Sound | Recording,
        test: Sound | Recording,
        rule: DecisionRule | None = None,
        *,
        gender: str | None = None,
    ) -> Verdict:
        """Judge whether two recordings are of one person; `gender` is that of the first."""
        rule, recordings, silence = rule or DecisionRule(), [], None
        for sound in (enrolment, test):  # A missing file is an error even beside a silent one.
            try:
                recordings.append(self.analyse(sound))
            except NoSpeechError as error:
                silence = silence or str(error)
        if silence:
            return Verdict(None, None, reason=silence)
        first, second = recordings
        if (gender := self.gender_of([first.source], gender)) not in first.enrolments:
            parts = [first.analysis, *[first.voice] * first.has_other_sounds]
            statistics = [[self.model.statistics(each)] for each in parts if each]
            first.enrolments[gender] = self.model.enrol(statistics, [gender] * len(statistics))
        whole, voice = first.enrolments[gender][:1], first.enrolments[gender][-1:]
        band = voice[0]["extent"].bandwidth
        audio = (first.digest,), lambda: [first.contour]
        claim = Enrolment("", first.label, first.speech_seconds, band, *audio)
        refusal = None if first.voice else first.shortage(rule.min_speech)
        found = self.judge([claim], [(whole, voice)], second, rule, refusal)
        return as_verdict(replace(found, warnings=(*first.warnings, *found.warnings)))

    def embed(self, sound: Sound | Recording, subsystem: str | None = None) -> Array:
        """Return a recording's speaker vector, float32 (dim,).

        Without a `subsystem`, those that take audio of any bandwidth are put end to end.
        """
        recording = self.analyse(sound)
        try:
            return self.model.vector(recording.analysis, subsystem)
        except UnusableError as error:
            raise UnusableError(f"{recording.label}: {error}") from None

    def judge(
        self,
        claims: Sequence[Enrolment],
        batches: Iterable[tuple[Sequence[Speaker], Sequence[Speaker]]],
        test: Recording,
        rule: DecisionRule,
        refusal: str | None = None,
        top: int = 5,
    ) -> Identification:
        """Return the decision on `test`.

        Each batch has some speakers' models twice: from whole recordings, and from their voice
        alone. The speakers of `claims` come first, and any others serve as their reference.
        """
        refusal = test.shortage(rule.min_speech) or refusal
        if self.synthetic and not (rule.same_setting or test.is_demo):
            refusal = refusal or _DEMO
        voice, count = test.voice or test.analysis, len(claims)
        trusting = rule.same_setting or self.refusal is not None or refusal is not None
        whole, parts = zip(*(self._scores(*b, test, voice, trusting) for b in batches), strict=True)
        scores, measured = np.concatenate(whole)[:count], evidence.Scores(*np.hstack(parts))
        if not (np.isfinite(scores).all() and np.isfinite(measured).all()):
            raise SvkitError(f"{test.label} gets a score that is not finite from {self.path}")

        weighed, reference, size, warnings = None, None, 0, list(test.warnings)
        if not trusting:
            weighed, reference, size = evidence.weigh(self.model, voice, measured, count)
        elif rule.same_setting and self.calibrated:
            weighed, reference = evidence.Evidence(*[measured.voice[:count]] * 2), "calibration"
            warnings += filter(None, [self.refusal])
        elif rule.threshold is None:
            refusal = refusal or self.refusal
        best = claims[rank(scores, weighed)[0]]
        refusal = refusal or shortage(best.label, best.speech_seconds, rule.min_speech)
        owner = next((each for each in claims if test.digest in each.digests), None)
        if not (owner or refusal) and any(map(test.is_copy, best.contours())):
            owner = best
        if owner:
            warnings.append(f"{test.label} is the same audio as is in {owner.label}")
            refusal = refusal or f"{warnings[-1]}, which proves nothing; give another recording"
        band = min(best.bandwidth, voice.extent.bandwidth)
        if evidence.lacks_band(self.model.file, band):
            warnings.append(
                f"the audio reaches only {band:.0f} Hz, far less than the model reads, so the "
                "score is unreliable unless training was on such audio"
            )
        found = identify([each.name for each in claims], scores, weighed, rule, refusal, top)
        sides = best.speech_seconds, test.speech_seconds, band, best.digests, test.digest
        basis = Basis(*sides, self.model.file.fingerprint, None if refusal else reference, size)
        return replace(found, warnings=tuple(warnings), basis=basis)

    def _scores(
        self,
        whole: Sequence[Speaker],
        voices: Sequence[Speaker],
        test: Recording,
        voice: Analysis,
        trusting: bool,
    ) -> tuple[Array, evidence.Scores]:
        """Return the model's own scores, and those that a claim rests on."""
        if trusting:
            scores = self.model.score(voices, voice)
            measured = evidence.Scores(scores, 0 * scores, 0 * scores)
        else:
            measured = evidence.score_voice(self.model, voices, voice)
        if voice is test.analysis and all(a is b for a, b in zip(whole, voices, strict=True)):
            return measured.voice, measured
        return self.model.score(whole, test.analysis), measured

    def gender_of(self, sources: Sequence[AudioSource | None], given: str | None) -> str | None:
        """Return the `given` gender, or else the label that a recipe would find for the files."""
        if given is not None:
            if given.lower() not in ("f", "m", "female", "male"):
                raise UsageError(f"the gender is f or m, not {given!r}")
            return given[0].lower()
        if not self.model.reads_gender:
            return None
        labels = {_label(source.path) for source in sources if source} - {None}
        return labels.pop() if len(labels) == 1 else None


def _label(path: str) -> str | None:
    """Return the gender of a file that lies in `<corpus>/<speaker>/[<session>/]`."""
    from svkit.data.corpus import folder_genders

    for folder in Path(os.path.abspath(path)).parents[:2]:  # noqa: PTH100 - Links stay links.
        if (folder.parent / "spk2gender").is_file():
            return folder_genders(folder.parent).get(comparable(as_key(folder.name)))
    return None
