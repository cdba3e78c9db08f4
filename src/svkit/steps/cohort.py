"""The cohort that normalises one subsystem's scores."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from svkit.arrays import Array, in_turn, item_seed, stack
from svkit.calibration import norm
from svkit.config.schema import as_plain, build
from svkit.io.bundle import Bundle, write_bundle
from svkit.jobs.progress import advance
from svkit.run.digests import file_digest
from svkit.steps.job_set import JobSet, read_items
from svkit.steps.speech import Speech
from svkit.steps.trained import (
    MODELS_HELD,
    RECORDINGS_HELD,
    Trained,
    in_batches,
    load_family,
    num_bytes,
    read_models,
)
from svkit.system.chain import Normaliser
from svkit.system.model_file import ModelFile, Parts
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

_FILE = "cohort.npz"


@dataclass(frozen=True)
class Cohort:
    """Background recordings as models and as tests, in a cache entry or in a model file."""

    trained: Trained
    file: Path | None = None
    identity: str = ""
    speakers: Sequence[str] = ()
    """The speaker of each recording, if that is known."""

    @classmethod
    def drawn(cls, trained: Trained, data: Speech | None, scratch: bool = False) -> Cohort:
        """Return a seeded cohort, spread over as many of `data`'s speakers as possible."""
        subsystem, options = trained.subsystem, trained.subsystem.norm
        if options.method == "none":
            return cls(trained)
        seed, by_speaker = trained.context.conf.run.seed, defaultdict(list)
        recordings = data.frames[subsystem.name].recordings if data else []
        for each in sorted(recordings, key=lambda each: item_seed(seed, "cohort", each.key)):
            by_speaker[each.speaker].append(each.key)
        keys = sorted(in_turn(by_speaker.values())[: options.cohort_size])
        if not data or len(keys) < norm.MIN_COHORT:
            text = (
                f"The scores of subsystem {subsystem.name} are not normalised: a cohort takes "
                f"{norm.MIN_COHORT} background recordings, and there are {len(keys)}."
            )
            log.warning(create_warning("not_normalised", text, recordings=len(keys)))
            return cls(trained)
        frames = data.frames_of(subsystem.name, keys)
        inputs = [frames.identity, frames.labels(), as_plain(options)]
        request = trained.request("cohort", "the cohort", "score", inputs, scratch)
        entry = trained.context.cache.make(request, partial(_write, trained, frames))
        return cls(trained, entry / _FILE, entry.name, [r.speaker for r in frames.recordings])

    @classmethod
    def of_model(cls, trained: Trained, model: Path) -> Cohort:
        return cls(trained, model, f"{file_digest(model)} {trained.subsystem.name}")

    def parts(self) -> Parts:
        """Return the subsystem as a model file holds it."""
        read = partial(_read_part, str(self.file or ""), self.trained.subsystem.name)
        return {
            "arrays": self.trained.family().arrays,
            "cohort_models": read("cohort_models"),
            "cohort_tests": read("cohort_tests"),
            "cohort_moments": read("cohort_moments"),
        }

    def model_moments(self, models: JobSet, in_background: bool = False) -> Array:
        """Return each model's moments.

        For speakers `in_background`, their own recordings in the cohort are left out.
        """
        if not (self.file and self.trained.subsystem.norm.per_model):
            return norm.unit_moments(len(models))
        return self._moments("models", models, in_background)

    def test_moments(self, frames: JobSet, in_background: bool = False) -> Array:
        """Return each test's moments, like `model_moments`."""
        if not (self.file and self.trained.subsystem.norm.per_test):
            return norm.unit_moments(len(frames))
        return self._moments("tests", frames, in_background)

    def _moments(self, side: str, items: JobSet, in_background: bool) -> Array:
        trained, context = self.trained, self.trained.context
        options = as_plain(trained.subsystem.norm)

        def run(directory: Path) -> None:
            read = trained.tests(items) if side == "tests" else items
            speakers = np.array([recording.speaker for recording in items.recordings])
            own = speakers[:, None] == np.array(self.speakers, str) if in_background else None
            tasks = [
                {
                    "family": trained.description(),
                    "cohort": [str(Path(self.file or "").absolute()), trained.subsystem.name],
                    "norm": options,
                    side: read.task(share),
                    "own": None if own is None else own[share],
                }
                for share in context.shares([each.num_frames for each in items.recordings])
            ]
            parts = context.run(_moments_job, tasks, "normalise", len(items))
            np.save(directory / "moments.npy", np.concatenate(list(parts)))

        inputs = [self.identity, options, side, items.identity, in_background and items.labels()]
        what = f"the cohort moments of {items.label}"
        request = trained.request("moments", what, "score", inputs, scratch=in_background)
        return np.load(context.cache.make(request, run) / "moments.npy")


def _write(trained: Trained, frames: JobSet, directory: Path) -> None:
    """Write the cohort's parts. A side that the method does not read stays empty."""
    options, family = trained.subsystem.norm, trained.subsystem.family
    parts: dict[str, Any] = {"cohort_models": {}, "cohort_tests": [], "cohort_moments": None}
    if options.per_test:
        models = trained.enrol(frames.recordings, frames, [1] * len(frames))
        parts["cohort_models"] = stack(list(models.items()))
    if options.per_model and options.per_test and family.scores_models:
        parts["cohort_tests"] = None
    elif options.per_model and family.scores_frames:
        # A model file keeps these, and whole recordings would make it large.
        kept = slice(options.max_frames)
        parts["cohort_tests"] = [{"frames": i["frames"][kept].copy()} for i in frames.items()]
    elif options.per_model:
        parts["cohort_tests"] = list(trained.statistics(frames).items())
    write_bundle(directory / _FILE, parts)
    if options.method == "zt":
        speakers = [recording.speaker for recording in frames.recordings]
        so_far = Cohort(trained, directory / _FILE, models.identity, speakers)
        moments = so_far.model_moments(models, in_background=True)
        write_bundle(directory / _FILE, parts | {"cohort_moments": moments})


def _read_part(file: str, subsystem: str, name: str) -> Any:
    if not file:
        return {"cohort_models": {}, "cohort_tests": [], "cohort_moments": None}[name]
    if Path(file).name != _FILE:
        return ModelFile.open(Path(file)).part(subsystem, name)
    bundle = Bundle(Path(file))
    return bundle.load(bundle.tree[name])


def _moments_job(task: dict[str, Any]) -> Array:
    family = load_family(task["family"])
    options = build(norm.NormOptions, task["norm"])
    normaliser = Normaliser(options, family, partial(_read_part, *task["cohort"]))
    if "tests" in task:
        batches = in_batches(read_items(*task["tests"]), num_bytes, RECORDINGS_HELD)
    else:
        batches = in_batches(read_models(family, task["models"][0]), num_bytes, MODELS_HELD, 2000)
    parts, done = [], 0
    for batch in batches:
        own = None if task["own"] is None else task["own"][done : done + len(batch)]
        if "tests" in task:
            parts.append(normaliser.test_moments(list(map(family.test_from, batch)), own))
        else:
            parts.append(normaliser.model_moments(stack(batch), own))
        done += len(batch)
        advance(len(batch))
    return np.concatenate(parts)
