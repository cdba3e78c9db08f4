"""Stage 3: each subsystem's background model, trained here or taken from a model file."""

import json
import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from svkit.arrays import Arrays
from svkit.errors import SvkitError
from svkit.frontend.extract import static_dim
from svkit.run.cache import MANIFEST, Request
from svkit.run.context import Context
from svkit.run.digests import file_digest, tree_digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import link_or_copy, run_step
from svkit.steps.background import GIVEN_MODEL, TRAINING, Training, trained_settings
from svkit.steps.feature_tables import write_scp
from svkit.steps.job_set import JobSet
from svkit.steps.speech import Speech
from svkit.steps.trained import Part, Trained
from svkit.system.background_files import OTHER_ARRAYS, write_arrays
from svkit.system.conf import Subsystem, resolve
from svkit.system.model_file import ModelFile
from svkit.training.dataset import Items
from svkit.warning_codes import create_warning

log = logging.getLogger(__name__)

_MIN_WIDE_SPEAKERS = 10


def train_background(context: Context, path: Path | None, out: Path) -> None:
    """Train every subsystem on a data directory, or on nothing if the family allows it."""
    conf = context.conf
    data = Speech.open(context, path, with_copies=True) if path else None

    def build(directory: Path) -> dict[str, list[str]]:
        archives: dict[str, list[str]] = {}
        subsystems = [each for each in conf.subsystems if not data or _has_band(each, data)]
        count = len(data.usable) if data else 0
        log.info("Training %s on %d recordings", ", ".join(each.name for each in subsystems), count)
        results = context.for_each(
            partial(_train, context, data), subsystems, "train", lambda s: s.frame_size
        )
        for each, parts in zip(subsystems, results, strict=True):
            trained = Trained(context, each, *parts)
            for suffix, part in (("", trained.base), (".fit", trained.fitted)):
                if part:
                    _copy_entry(part.path, directory / f"{each.name}{suffix}")
            if data and each.family.has_vectors:
                entry = trained.vectors(data.training_frames(each.name))
                archives |= write_scp(directory, f"{each.name}/vectors.scp", entry)
        training = Training([each.name for each in subsystems])
        _write_training(directory, _described(training, data) if data else training)
        return archives

    files = [_hash_input_files(subsystem) for subsystem in conf.subsystems]
    settings = trained_settings(conf) | {"seed": conf.run.seed}
    request = Request(
        "train_background", "the background", settings, [data and data.identity, files]
    )
    remarks, sources = (
        (data.remarks, {"data": (data.path, data.identity)}) if data else (Remarks(), {})
    )
    run_step(context, request, out, build, remarks, sources)


def adopt_model(context: Context, path: Path, out: Path, own_conf: bool) -> None:
    """Use a model file's subsystems in place of training; with `own_conf`, its settings too."""
    model = ModelFile.open(path)
    if own_conf:
        conf = resolve([context.conf.plain() | model.conf.model_settings()])
        context = replace(context, conf=conf)
    model.require_same_system(context.conf, path)

    def build(directory: Path) -> None:
        subsystems = [each for each in context.conf.subsystems if each.name in model.names]
        for each in subsystems:
            (directory / each.name).mkdir()
            write_arrays(directory / each.name, each.family, model.part(each.name, "arrays"))
        shutil.copyfile(path, directory / GIVEN_MODEL)
        widths = {each.name: static_dim(each.front_end.features) for each in subsystems}
        _write_training(
            directory, Training([*widths], model.training_audio().tolist(), widths=widths)
        )

    request = Request("train_background", "the given model", {}, file_digest(path))
    run_step(context, request, out, build, Remarks())


def _hash_input_files(subsystem: Subsystem) -> list[list[str | None]]:
    return [*map(tree_digest, subsystem.family.list_input_files(subsystem.options))]


def _write_training(directory: Path, training: Training) -> None:
    (directory / TRAINING).write_text(json.dumps(vars(training)))


def _described(training: Training, data: Speech) -> Training:
    return replace(
        training,
        audio=[each.audio_number for each in data.usable.values()],
        speakers=sorted({data.known[key].speaker for key in data.usable}),
        hours=sum(each.speech_seconds for each in data.usable.values()) / 3600,
        corpus=data.corpus_name,
        widths=dict(data.widths),
        is_foreign=data.is_foreign,
    )


def _copy_entry(entry: Path, directory: Path) -> None:
    """Copy the files that a user might edit, so that the cache keeps its own; link the rest."""
    directory.mkdir()
    for file in entry.iterdir():
        if file.name != MANIFEST:
            (link_or_copy if file.name == OTHER_ARRAYS else shutil.copyfile)(
                file, directory / file.name
            )


def _has_band(subsystem: Subsystem, data: Speech) -> bool:
    everyone = {data.known[key].speaker for key in data.usable}
    wide = {each.speaker for each in data.frames[subsystem.name].recordings}
    if len(wide) >= min(_MIN_WIDE_SPEAKERS, len(everyone) / 2):
        return True
    text = (
        f"Subsystem {subsystem.name} is not used: {len(wide)} of {len(everyone)} background "
        f"speakers are known to have {subsystem.min_bandwidth:.0f} Hz of bandwidth."
    )
    log.warning(create_warning("subsystem_unused", text, speakers=len(wide), total=len(everyone)))
    return False


def _train(context: Context, data: Speech | None, subsystem: Subsystem) -> tuple[Part, Part | None]:
    """Return the cache entries of what is learnt without speaker labels, and with them."""
    family, seed, cache = subsystem.family, context.conf.run.seed, context.cache
    if not data and family.needs_training_data(subsystem.options):
        raise SvkitError(f"family {subsystem.settings.family} needs training data; give some")
    frames = (
        data.training_frames(subsystem.name) if data else JobSet(context, [], [], [], "no data")
    )
    request = Request(
        "background",
        f"the background model of subsystem {subsystem.name}",
        subsystem.family_settings("train") | {"seed": seed},
        [frames.identity, frames.labels(), _hash_input_files(subsystem)],
    )
    with cache.temporary() as room:
        computed = None

        def learn(directory: Path) -> None:
            nonlocal computed
            log.debug("Training subsystem %s on %d recordings", subsystem.name, len(frames))
            read = replace(frames, room=room)
            postprocess = subsystem.front_end.postprocess
            if postprocess.normalise == "warp":  # That costs more than keeping its result does.
                read = read.map(_finish, None)
            arrays, computed = family.train_and_accumulate(subsystem.options, read, seed)
            write_arrays(directory, family, arrays)

        entry = cache.make(request, learn)
        trained = Trained(context, subsystem, Part.of(entry))
        if isinstance(computed, JobSet):
            trained.statistics(frames, computed)
    return trained.base, trained.fit(frames).fitted if family.uses_labels else None


def _finish(_: None, items: Items) -> Iterator[Arrays]:
    return (item for _, item in items)
