"""Enrolled speakers: adding them, and verifying and identifying voices against them."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from svkit.api.decision import MIN_SPEECH, DecisionRule, Identification, Verdict, as_verdict
from svkit.api.recording import Recording, shortage
from svkit.api.sound import Sound, read_sound
from svkit.api.store_file import Enrolled, EnrolledRecording, Tables, checked_name, transaction
from svkit.api.verifier import Enrolment, Verifier
from svkit.audio.reader import AUDIO_SUFFIXES, audio_digest
from svkit.calibration.reference import MIN_PEOPLE
from svkit.errors import NoSpeechError, SvkitError, UnusableError, UsageError, some_of
from svkit.system.conditions import Extent
from svkit.system.model import Analysis, Speaker, Statistics
from svkit.system.previous_models import PREVIOUS_MODELS, find_model

log = logging.getLogger(__name__)

_SPEAKERS_AT_ONCE = 128
_REFERENCE_PEOPLE = 20
# Scores below which a recording plainly is not the voice of the enrolment, or of the other files.
_NOT_ENROLLED, _NOT_ALIKE = -2.0, -2.5
_CHECKED_TOGETHER = 12
_FORCE = "pass --force (force=True) to enrol it all the same"

_Listed = tuple[Enrolled, list[EnrolledRecording]]


class SpeakerStore:
    """One SQLite file of speakers. Any number of processes and threads may use it at once.

    It serves the model that made it, and that model recalibrated or adapted. Listing and removing
    need no `verifier`.
    """

    def __init__(self, path: str | os.PathLike[str], verifier: Verifier | None = None) -> None:
        self.path, self._given = Path(path), verifier
        self._recent: dict[object, _Loaded] = {}
        self._recent_lock = threading.Lock()

    @property
    def _verifier(self) -> Verifier:
        if not self._given:
            raise UsageError("this needs the model: use SpeakerStore(path, Verifier(model))")
        return self._given

    def speakers(self) -> list[Enrolled]:
        """Return everybody in the store, by name."""
        with self._tables() as tables:
            return tables.speakers()

    def recordings(self, name: str) -> list[EnrolledRecording]:
        """Return the recordings that a speaker was enrolled with."""
        with self._tables() as tables:
            return tables.recordings(tables.speaker(checked_name(name)))

    def remove(self, *names: str) -> None:
        """Erase speakers. If one of them is not there, nobody is erased."""
        with self._tables(write=True) as tables:
            for speaker in [tables.speaker(checked_name(name)) for name in names]:
                tables.remove(speaker.name)

    def remove_recording(self, name: str, recording: str | os.PathLike[str]) -> Enrolled:
        """Erase one recording: an audio file, its name when it was enrolled, or its digest."""
        name, wanted = checked_name(name), {os.fspath(recording)}
        if Path(recording).is_file():
            rate = self._given.model.file.conf.read_rate if self._given else 16000
            with suppress(UnusableError):
                wanted = {audio_digest(read_sound(recording, rate, False).samples), *wanted}
        with self._tables(write=True) as tables:
            own = tables.recordings(tables.speaker(name))
            found = [each for each in own if each.digest in wanted]
            found = found or [each for each in own if each.label in wanted - {""}]
            if len(found) != 1:
                raise SvkitError(
                    f"{name!r} has {len(found) or 'no'} recordings {os.fspath(recording)!r}; give "
                    "a digest from `svkit speakers --recordings`"
                )
            if len(own) == 1:
                raise SvkitError(f"that is the only recording of {name!r}; remove the speaker")
            tables.remove_recording(name, found[0].digest)
            return tables.speaker(name)

    def enrol(
        self,
        name: str,
        *audio: Sound | Recording,
        gender: str | None = None,
        replace: bool = False,
        min_speech: float = MIN_SPEECH,
        force: bool = False,
    ) -> Enrolled:
        """Add recordings to a new or a known speaker; with `replace`, forget their earlier ones.

        If any recording cannot be used, nothing is stored. The same audio counts once. Without
        `force`, audio that is somebody else's, or plainly another voice, is refused.
        """
        name, verifier = checked_name(name), self._verifier
        if Path(name).suffix.lower() in AUDIO_SUFFIXES and not force:
            raise SvkitError(f"the name {name!r} is an audio file's; put a name first, or {_FORCE}")
        if not audio:
            raise UsageError(f"give at least one recording of {name!r}")
        new, sources = {}, []
        together: dict[str, tuple[str, Analysis, Statistics]] = {}
        for recording in map(verifier.analyse, audio):
            if not recording.voice or not recording.speech_seconds:
                raise NoSpeechError(f"{recording.shortage(min_speech or 0.01)}; give another")
            for warning in recording.warnings:
                log.warning("%s", warning)
            if not (force or replace):
                self._refuse_other_voice(name, recording)
            whole = verifier.model.statistics(recording.analysis)
            voice = recording.has_other_sounds and verifier.model.statistics(recording.voice)
            new[recording.digest] = recording.label, recording.contour, whole, voice or None
            sources.append(recording.source)
            if not force and len(together) < _CHECKED_TOGETHER:
                together[recording.digest] = recording.label, recording.voice, voice or whole
        self._refuse_odd_one(list(together.values()))
        with self._tables(write=True, create=True) as tables:
            self._adopt(tables)
            if replace:
                tables.remove(name)
            tables.find(name)  # With a damaged index, a second speaker would get this name.
            tables.add_speaker(name, verifier.gender_of(sources, gender))
            for digest, (label, contour, whole, voice_alone) in new.items():
                if not force and (others := [n for n in tables.owners(digest) if n != name]):
                    owners = some_of(map(repr, others))
                    raise SvkitError(f"{label} is already enrolled for {owners}; {_FORCE}")
                tables.add_recording(name, digest, label, contour, whole, voice_alone)
            speaker = tables.speaker(name)
            claim = _claim(tables, speaker, tables.recordings(speaker))
            if reason := shortage(claim.label, claim.speech_seconds, min_speech):
                raise NoSpeechError(f"{reason}; give more recordings")
            self._keep_models(tables, [speaker])
        return speaker

    def verify(
        self, name: str, audio: Sound | Recording, rule: DecisionRule | None = None
    ) -> Verdict:
        """Judge whether `audio` is the enrolled speaker `name`."""
        return as_verdict(self._judge(checked_name(name), audio, rule or DecisionRule(), top=1))

    def identify(
        self, audio: Sound | Recording, rule: DecisionRule | None = None, *, top: int = 5
    ) -> Identification:
        """Judge which enrolled speaker `audio` is, if any. The prior is that it is one of them."""
        return self._judge(None, audio, rule or DecisionRule(), top)

    def _judge(
        self, name: str | None, audio: Sound | Recording, rule: DecisionRule, top: int
    ) -> Identification:
        try:
            test, silence = self._verifier.analyse(audio), None
        except NoSpeechError as error:
            test, silence = None, str(error)
        with self._tables() as tables:
            speakers = [tables.speaker(name)] if name else tables.speakers()
            if not speakers:
                raise SvkitError(f"the speaker store {self.path} is empty; `svkit enrol` fills it")
            if not test:
                return Identification(None, None, reason=silence)
            count = len(speakers)
            if name and not rule.same_setting:
                others = tables.neighbours(name, _REFERENCE_PEOPLE)
                speakers += others * (len(others) >= MIN_PEOPLE)
            listed = [(speaker, tables.recordings(speaker)) for speaker in speakers]
            starts = range(0, len(listed), _SPEAKERS_AT_ONCE)
            batches = (self._load(tables, listed[n : n + _SPEAKERS_AT_ONCE], test) for n in starts)
            claims = [_claim(tables, *each) for each in listed[:count]]
            return self._verifier.judge(claims, batches, test, rule, top=top)

    def _load(
        self, tables: Tables, listed: Sequence[_Listed], test: Recording
    ) -> tuple[list[Speaker], list[Speaker]]:
        """Return the speakers' models for `test`: of whole recordings, and of their voice alone."""
        # Cached speakers get their models lazily, so the lock covers that too.
        with self._recent_lock:
            recent, self._recent = self._recent, {}  # The next claim needs much the same speakers.
            sides: list[list[Speaker]] = [[], []]
            for speaker, recordings in listed:
                for side, voice in enumerate((False, any(r.has_other_sounds for r in recordings))):
                    if (key := (voice, speaker, *recordings)) not in self._recent:
                        self._recent[key] = recent.get(key) or _Loaded(tables, speaker, voice)
                    sides[side].append(self._recent[key].speaker)
            model, loaded = self._verifier.model, list(self._recent.values())
            is_current = tables.made_by()[0] == model.file.fingerprint
            for analysis in filter(None, [test.analysis, test.voice]):
                for subsystem, chosen in model.readers([each.speaker for each in loaded], analysis):
                    lacking = [
                        each
                        for each in map(loaded.__getitem__, chosen)
                        if not each.has_model(tables, subsystem.name, is_current)
                    ]
                    model.add_models(
                        subsystem,
                        [each.speaker for each in lacking],
                        [each.statistics(tables) for each in lacking],
                        [each.enrolled.gender for each in lacking],
                    )
        return sides[0], sides[1]

    def _refuse_other_voice(self, name: str, recording: Recording) -> None:
        verifier = self._verifier
        if verifier.refusal or not (self.path.is_file() and self.path.stat().st_size):
            return
        with self._tables() as tables:
            if not (speaker := tables.find(name)):
                return
            _, voice = self._load(tables, [(speaker, tables.recordings(speaker))], recording)
        (score,) = verifier.model.score(voice, recording.voice or recording.analysis)
        if score < _NOT_ENROLLED:
            raise SvkitError(
                f"{recording.label} plainly is not the voice that {name!r} was enrolled with "
                f"(score {score:.1f}); check the name, or {_FORCE}"
            )

    def _refuse_odd_one(self, given: Sequence[tuple[str, Analysis, Statistics]]) -> None:
        if len(given) < 2 or self._verifier.refusal:
            return
        model, labels, analyses, statistics = self._verifier.model, *zip(*given, strict=True)
        rests = [statistics[:n] + statistics[n + 1 :] for n in range(len(given))]
        others = model.enrol(rests, [None] * len(given))
        scores = [model.score([others[n]], analyses[n])[0] for n in range(len(given))]
        if min(scores) < _NOT_ALIKE:
            odd = labels[scores.index(min(scores))]
            raise SvkitError(
                f"{odd} plainly is not the voice in {some_of(n for n in labels if n != odd)} "
                f"(score {min(scores):.1f}); give recordings of one person, or {_FORCE}"
            )

    def _keep_models(self, tables: Tables, speakers: Sequence[Enrolled]) -> None:
        statistics = [tables.statistics(each.name) for each in speakers]
        models = self._verifier.model.enrol(statistics, [each.gender for each in speakers])
        for each, model, own in zip(speakers, models, statistics, strict=True):
            tables.set_models(each.name, model, own)

    def _adopt(self, tables: Tables) -> None:
        """Make this the store's own model, so that what is kept of each speaker is current."""
        file = self._verifier.model.file
        if tables.made_by()[0] != file.fingerprint:
            speakers = tables.speakers()
            for start in range(0, len(speakers), _SPEAKERS_AT_ONCE):
                self._keep_models(tables, speakers[start : start + _SPEAKERS_AT_ONCE])
        tables.set_made_by(file.fingerprint, file.statistics_key)

    @contextmanager
    def _tables(self, *, write: bool = False, create: bool = False) -> Iterator[Tables]:
        with transaction(self.path, write=write, create=create) as tables:
            if self._given and not self._suits(tables):
                raise SvkitError(self._describe_model_mismatch(*tables.made_by()))
            yield tables

    def _describe_model_mismatch(self, fingerprint: str, statistics_key: str | None) -> str:
        path = find_model(fingerprint, statistics_key, [self._verifier.path, self.path])
        remedy = path or (
            f"the model {fingerprint} (if a later run replaced it, that run's work directory has "
            f"it as {PREVIOUS_MODELS / fingerprint}.svkit)"
        )
        return (
            f"the speaker store {self.path} was made with another model, and its statistics do not "
            f"fit {self._verifier.path}; use {remedy}, or enrol the speakers into a new store"
        )

    def _suits(self, tables: Tables) -> bool:
        model, (fingerprint, key) = self._verifier.model, tables.made_by()
        if fingerprint in ("", model.file.fingerprint, *model.file.history.get("made_from", [])):
            return True
        if key:
            return key == model.file.statistics_key
        # Version 1 names only the whole file. Trained arrays that remake its models are the same.
        for speaker in tables.speakers():
            stored = _Loaded(tables, speaker)
            names = stored.statistics(tables)[0]["subsystems"]
            if sum(stored.has_model(tables, name, is_current=True) for name in names):
                return model.remakes(stored.speaker, stored.statistics(tables), speaker.gender)
        return False


class _Loaded:
    """A stored speaker, or their `voice` alone, whose models are read or made when needed."""

    def __init__(self, tables: Tables, enrolled: Enrolled, voice: bool = False) -> None:
        self.enrolled, self._voice = enrolled, voice
        self._statistics: list[Statistics] = []
        extent = Extent(enrolled.bandwidth, enrolled.speech_seconds, enrolled.num_recordings)
        if voice:
            extent = Extent.of_enrolment(each["extent"] for each in self.statistics(tables))
        self.speaker = Speaker(extent=extent, models={}, moments={})

    def statistics(self, tables: Tables) -> list[Statistics]:
        if not self._statistics:
            self._statistics = tables.statistics(self.enrolled.name, voice=self._voice)
        return self._statistics

    def has_model(self, tables: Tables, subsystem: str, is_current: bool) -> bool:
        """Return whether the model is at hand, after reading what the store has kept of it."""
        if is_current and not self._voice and subsystem not in self.speaker["moments"]:
            tables.load_model(self.enrolled.name, subsystem, self.speaker)
        return subsystem in self.speaker["models"]


def _claim(tables: Tables, speaker: Enrolled, recordings: list[EnrolledRecording]) -> Enrolment:
    seconds = sum(each.speech_seconds for each in recordings)
    digests = tuple(each.digest for each in recordings)
    label = f"the enrolment of {speaker.name!r}"
    return Enrolment(
        speaker.name,
        label,
        seconds,
        speaker.bandwidth,
        digests,
        partial(tables.contours, speaker.name),
    )
