"""A model file applied to single recordings: analyse, enrol and score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from svkit.arrays import Array, Arrays, stack, unstack
from svkit.audio.reader import Audio, AudioSource
from svkit.errors import SvkitError, UnusableError
from svkit.frontend.recording import Wanted, compute_features
from svkit.frontend.twins import WARPS, make_twins, measure_clarity
from svkit.frontend.vad.detect import count_speech
from svkit.system.chain import Normaliser, RawScores, final_scores, score_all
from svkit.system.conditions import Conditions, Extent
from svkit.system.conf import Subsystem
from svkit.system.model_file import ModelFile


class Statistics(TypedDict):
    """What enrolment keeps of one recording."""

    extent: Extent
    subsystems: dict[str, Arrays]


class Speaker(TypedDict):
    """An enrolled speaker: for each subsystem, a model and its cohort moments."""

    extent: Extent
    models: dict[str, Arrays]
    moments: Arrays


class Unfinished(NamedTuple):
    """What a subsystem's frames were made from: static features, log energy and VAD decisions."""

    static: Array
    energy: Array
    speech: Array
    frame_shift_ms: float


@dataclass(frozen=True)
class Analysis:
    """One recording's finished frames, for each subsystem whose band it has."""

    frames: Arrays
    extent: Extent
    digest: str = ""
    notes: tuple[str, ...] = ()
    unfinished: dict[str, Unfinished] = field(default_factory=dict)
    _as_tests: dict[tuple[str, bool], tuple[list[Any], Array]] = field(default_factory=dict)

    @cached_property
    def clarity(self) -> tuple[float, float]:
        """What `measure_clarity` finds."""
        first = next(iter(self.unfinished.values()))
        return measure_clarity(first.energy, first.frame_shift_ms)


class Model:
    """A model file, whose subsystems are each read on first use."""

    def __init__(self, path: Path) -> None:
        self.file = ModelFile.open(path)
        self.subsystems = [s for s in self.file.conf.subsystems if s.name in self.file.names]
        self._loaded: dict[str, Normaliser] = {}

    def trained(self, subsystem: Subsystem) -> Normaliser:
        """Return a subsystem's family and cohort."""
        if subsystem.name not in self._loaded:
            read = partial(self.file.part, subsystem.name)
            family = subsystem.family(subsystem.options, read("arrays"))
            self._loaded[subsystem.name] = Normaliser(subsystem.norm, family, read)
        return self._loaded[subsystem.name]

    @property
    def reads_gender(self) -> bool:
        """Whether an enrolment's gender label can change its model."""
        return any(self.trained(each).family.reads_gender for each in self.subsystems)

    def analyse(
        self, audio: AudioSource | Audio, *, compiled: bool = False, allow_commands: bool = False
    ) -> Analysis:
        """Return a recording's frames, or raise UnusableError."""
        conf = self.file.conf
        wanted = [Wanted(each.front_end, each.min_bandwidth) for each in self.subsystems]
        found = compute_features(
            audio,
            wanted,
            read_rate=conf.read_rate,
            allow_commands=allow_commands,
        )
        frames, unfinished, seconds = {}, {}, 0.0
        for each, static in zip(self.subsystems, found.static, strict=True):
            if static.fault:
                raise static.fault
            if static.features is not None and static.vad_inputs:
                speech, _ = each.front_end.detect(static.vad_inputs)
                frames[each.name] = each.front_end.finish(static.features, speech, compiled)
                energy, shift = static.vad_inputs["energy"], each.front_end.features.frame_shift_ms
                unfinished[each.name] = Unfinished(static.features, energy, speech, shift)
                if each is conf.fallback:
                    seconds = count_speech(energy) * (shift / 1000)
        extent = Extent(found.static[0].bandwidth, seconds)
        return Analysis(frames, extent, found.digest, found.notes, unfinished)

    def statistics(self, analysis: Analysis) -> Statistics:
        return {
            "extent": analysis.extent,
            "subsystems": {
                each.name: self.trained(each).family.accumulate([analysis.frames[each.name]])[0]
                for each in self.subsystems
                if each.name in analysis.frames
            },
        }

    def vector(self, analysis: Analysis, subsystem: str | None = None) -> Array:
        """Return a recording's vector from `subsystem`, or from all that take every recording."""
        self.file.conf.front_end(subsystem)  # Refuses an unknown name.
        parts = []
        for each in self.subsystems:
            if each.name == subsystem or not (subsystem or each.min_bandwidth):
                if each.name not in analysis.frames:
                    raise UnusableError(f"it lacks the band of the subsystem {each.name}")
                family = self.trained(each).family
                found = family.accumulate([analysis.frames[each.name]])[0]
                if "vector" in found:
                    parts.append(found["vector"])
                elif "vectors" in (model := family.enrol([[found]], [None])):
                    parts.append(model["vectors"][0])
        if not parts:
            raise SvkitError(
                f"the model's family, {self.file.conf.fallback.settings.family}, makes no speaker "
                "vectors; train one with --config default, ivector or onnx"
            )
        return np.concatenate(parts, dtype=np.float32)

    def enrol(
        self, speakers: Sequence[Sequence[Statistics]], genders: Sequence[str | None]
    ) -> list[Speaker]:
        """Return a model for each speaker's recordings, in the band that all of those have."""
        extents = [Extent.of_enrolment(item["extent"] for item in own) for own in speakers]
        result = [Speaker(extent=extent, models={}, moments={}) for extent in extents]
        for each in self.subsystems:
            chosen = [n for n, extent in enumerate(extents) if each.takes(extent.bandwidth)]
            self.add_models(
                each, *([side[n] for n in chosen] for side in (result, speakers, genders))
            )
        return result

    def add_models(
        self,
        subsystem: Subsystem,
        speakers: Sequence[Any],
        recordings: Sequence[Any],
        genders: Sequence[Any],
    ) -> None:
        """Give each `Speaker` one subsystem's model, and its moments unless they are there."""
        if not speakers:
            return
        name, trained = subsystem.name, self.trained(subsystem)
        statistics = [[recording["subsystems"][name] for recording in own] for own in recordings]
        models = trained.family.enrol(statistics, genders)
        for speaker, model in zip(speakers, unstack(models), strict=True):
            speaker["models"][name] = model
        if any(name not in speaker["moments"] for speaker in speakers):
            for speaker, moments in zip(speakers, trained.model_moments(models), strict=True):
                speaker["moments"][name] = moments

    def conditions(self, speakers: Sequence[Speaker], test: Analysis) -> Conditions:
        """Return the conditions of `test` against each speaker."""
        extents, model = [speaker["extent"] for speaker in speakers], np.arange(len(speakers))
        return Conditions.of_trials(extents, [test.extent], model, np.zeros_like(model))

    def readers(
        self, speakers: Sequence[Speaker], test: Analysis
    ) -> list[tuple[Subsystem, list[int]]]:
        """Return each subsystem with the speakers for whom `score` needs its model."""
        reads = partial(self.file.fusion.reads, conditions=self.conditions(speakers, test))
        return [(each, np.flatnonzero(reads(each.name)).tolist()) for each in self.subsystems]

    def remakes(
        self, speaker: Speaker, recordings: Sequence[Statistics], gender: str | None
    ) -> bool:
        """Return whether these statistics give the speaker's models, to within rounding."""
        by_name = {each.name: self.trained(each).family for each in self.subsystems}
        # A mixture that is trained at enrolment need not come out the same in another release.
        mixtures = {each.name for each in self.subsystems if each.settings.family == "cohort_gmm"}
        try:
            for name in speaker["models"].keys() - mixtures or speaker["models"]:
                if by_name[name].arrays.keys() <= {"network"}:
                    return False  # Its models depend on nothing trained, and so prove nothing.
                own = [recording["subsystems"][name] for recording in recordings]
                (model,) = unstack(by_name[name].enrol([own], [gender]))
                for key, array in speaker["models"][name].items():
                    if not np.allclose(model[key], array, 1e-3, 1e-3 * np.abs(array).max()):
                        return False
        except LookupError, ValueError, SvkitError:  # The statistics have another form.
            return False
        return True

    def score(self, speakers: Sequence[Speaker], test: Analysis) -> Array:
        """Return the final score of `test` against each speaker."""
        return self._against(speakers, test, with_twins=False)[0]

    def score_with_twins(self, speakers: Sequence[Speaker], test: Analysis) -> tuple[Array, Array]:
        """Return `score`, and each speaker's mean score against the test's twins."""
        scores = self._against(speakers, test, with_twins=True)
        return scores[0], scores[1:].mean(axis=0)

    def _against(self, speakers: Sequence[Speaker], test: Analysis, with_twins: bool) -> Array:
        def tests(subsystem: Subsystem, _rows: list[int]) -> tuple[list[Any], Array]:
            if (key := (subsystem.name, with_twins)) not in test._as_tests:
                trained, front_end = self.trained(subsystem), subsystem.front_end
                items: list[Any] = [test.frames[subsystem.name]]
                if with_twins:
                    static, energy, speech, _ = test.unfinished[subsystem.name]
                    twins = make_twins(static, energy, front_end.features, test.extent.bandwidth)
                    items += [front_end.finish(twin, speech) for twin in twins]
                if not trained.family.scores_frames:
                    items = trained.family.accumulate(items)
                test._as_tests[key] = items, trained.test_moments(items)
            return test._as_tests[key]

        return self.score_grid(speakers, [test.extent] * (1 + with_twins * len(WARPS)), tests)

    def score_grid(
        self,
        speakers: Sequence[Speaker],
        extents: Sequence[Extent],
        tests: Callable[[Subsystem, list[int]], tuple[Sequence[Any], Array]],
    ) -> Array:
        """Return the final score of every test against every speaker, shaped (tests, speakers).

        `extents` describe the tests. `tests(subsystem, rows)` gives some of them as the subsystem's
        scorer takes them, with their cohort moments.
        """
        shape = len(extents), len(speakers)
        test, speaker = np.indices(shape).reshape(2, -1)
        conditions = Conditions.of_trials([s["extent"] for s in speakers], extents, speaker, test)

        def raw(subsystem: Subsystem, mask: Array) -> RawScores:
            name, family, grid = subsystem.name, self.trained(subsystem).family, mask.reshape(shape)
            rows, columns = np.flatnonzero(grid.any(axis=1)), np.flatnonzero(grid.any(axis=0))
            items, test_moments = tests(subsystem, rows.tolist())
            chosen = [speakers[index] for index in columns.tolist()]
            scorer = family.scorer(stack([each["models"][name] for each in chosen]))
            row, column = np.nonzero(grid[np.ix_(rows, columns)])
            return RawScores(
                score_all(scorer, items, len(chosen))[row, column],
                np.array([each["moments"][name] for each in chosen])[column],
                test_moments[row],
            )

        return final_scores(self.subsystems, self.file.fusion, conditions, raw).reshape(shape)
