"""Stage 4: from a background and a data directory to `models.scp`."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from svkit.errors import SvkitError
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.digests import digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import run_step
from svkit.steps.background import Background
from svkit.steps.feature_tables import read_index, write_scp
from svkit.steps.models import ENROLMENT, Enrolment, scp_name
from svkit.steps.speech import Speech
from svkit.steps.trained import Trained
from svkit.system.conditions import Conditions, Extent

log = logging.getLogger(__name__)


def enrol(
    context: Context, background_path: Path, path: Path, out: Path, tests: Sequence[Path] = ()
) -> None:
    """Make a model for each speaker of the data directory `path`, in each band that they have.

    If the data directories of all `tests` are given, the bands that no trial can use are left out.
    """
    background = Background.open(context, background_path)
    data = background.read(context, path)
    enrolment, members = Enrolment.of_speakers(context, data)
    wanted = _wanted(background, enrolment, [Speech.open(context, each) for each in tests])

    def build(directory: Path) -> dict[str, list[str]]:
        background.warn_of_mixed_features(data)
        archives: dict[str, list[str]] = {}
        for name, trained in background.trained.items():
            chosen = [enrolment.models[index] for index in wanted[name]]
            if not chosen:
                continue
            frames = data.frames_of(name, (key for model in chosen for key in members[model.name]))
            if not background.record:
                _try_out(trained, data, background_path)
            sizes = [model.extent.num_files for model in chosen]
            entry = trained.enrol_as_tables(
                [model.as_recording() for model in chosen], frames, sizes
            )
            tables = dict.fromkeys(next(iter(read_index(entry).values())).places, entry)
            if trained.subsystem.family.has_vectors:
                tables["vectors"] = trained.vectors(data.frames[name])
            for table, own in tables.items():
                archives |= write_scp(directory, scp_name(context.conf, name, table), own)
        (directory / ENROLMENT).write_text(json.dumps(enrolment.plain()))
        log.info("%s: %d models", path, len(enrolment.models))
        return archives

    settings = {each.name: each.family_settings("enrol") for each in background.subsystems}
    inputs = [background.identity, data.identity, digest([enrolment.plain(), wanted])]
    remarks = Remarks.joined([background.remarks, data.remarks])
    sources = {"background": (background_path, background.identity), "data": (path, data.identity)}
    run_step(
        context,
        Request("enrol", f"the models of {path}", settings, inputs),
        out,
        build,
        remarks,
        sources,
    )


def _wanted(
    background: Background, enrolment: Enrolment, tests: Sequence[Speech]
) -> dict[str, list[int]]:
    """Return, for each subsystem, the indices of the models that it needs."""
    models = [model.extent for model in enrolment.models]
    floors = sorted({each.min_bandwidth for each in background.subsystems})
    if tests:
        bandwidths = [each.bandwidth for data in tests for each in data.usable.values()]
        floors = [floors[i - 1] for i in np.unique(np.searchsorted(floors, bandwidths, "right"))]
    model, test = np.indices((len(models), len(floors))).reshape(2, -1)
    conditions = Conditions.of_trials(models, [Extent(f, 0.0) for f in floors], model, test)
    masks = background.subsystems_for(conditions)
    return {
        n: np.unique(model[masks[n]]).tolist() if n in masks else [] for n in background.trained
    }


def _try_out(trained: Trained, data: Speech, path: Path) -> None:
    """Stop if a background from elsewhere lacks what the conf's family needs."""
    family = trained.family()
    try:
        frames = data.frames[trained.subsystem.name].read(0)["frames"]
        family.scorer(family.enrol([family.accumulate([frames])], [None]))
    except KeyError as error:
        raise SvkitError(
            f"{path} is not a whole background for the family {trained.subsystem.settings.family}: "
            f"it has no {error}. Train the rest with steps/train_background.sh --set "
            "ubm.start=FILE --set ubm.iterations=0, or use a conf of the family gmm_ubm"
        ) from None
