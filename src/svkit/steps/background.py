"""A background directory, as stages 4 to 6 read it.

It is the out-dir of stage 3, a directory of Kaldi's with `final.dubm`, or a bare `.dubm`.
"""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from svkit.arrays import Array
from svkit.config.schema import as_plain, differences
from svkit.errors import SvkitError, some_of
from svkit.run.cache import read_json
from svkit.run.context import Context
from svkit.run.digests import digest, file_digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import Record, record_of
from svkit.steps.speech import Speech
from svkit.steps.trained import Part, Trained
from svkit.system.conditions import Conditions
from svkit.system.conf import Conf, Subsystem
from svkit.system.fusion import Fusion
from svkit.system.model_file import ModelFile, speaker_digests

log = logging.getLogger(__name__)

TRAINING = "training.json"
GIVEN_MODEL = "model.svkit"


@dataclass(frozen=True)
class Training:
    """What a background was trained on: the content of `training.json`."""

    subsystems: list[str] = field(default_factory=list)
    """Those whose band the data had."""
    audio: list[int] = field(default_factory=list)
    """A digest of each recording."""
    speakers: list[str] = field(default_factory=list)
    hours: float = 0.0
    corpus: str = ""
    widths: dict[str, int] = field(default_factory=dict)
    """The dimension of each subsystem's static features."""
    is_foreign: bool = False
    """Whether the features came from another tool."""


@dataclass(frozen=True)
class Background:
    """Each subsystem that has a trained background, and what is known of its origin."""

    path: Path
    record: Record | None
    trained: dict[str, Trained]
    training: Training
    model: ModelFile | None
    """The model file that it was taken from."""

    @classmethod
    def open(cls, context: Context, path: Path) -> Background:
        """Read the background's files, having checked that the conf fits them."""
        record, trained = record_of(path, "train_background"), {}
        if record:
            _require_same_settings(path, record.resolved(), context.conf)
            _refuse_stray_files(path, record)
        training = Training(**read_json(path / TRAINING) or {})
        for each in context.conf.subsystems:
            if each.name in training.subsystems or (path / each.name).is_dir():
                fitted = path / f"{each.name}.fit"
                parts = Part.of(path / each.name), Part.of(fitted) if fitted.is_dir() else None
                trained[each.name] = Trained(context, each, *parts)
        if not trained:
            trained = _from_elsewhere(context, path)
        given = (
            ModelFile.open(path / GIVEN_MODEL) if record and GIVEN_MODEL in record.files else None
        )
        return cls(path, record, trained, training, given)

    @property
    def subsystems(self) -> list[Subsystem]:
        return [each.subsystem for each in self.trained.values()]

    @property
    def identity(self) -> str:
        parts = {
            n: [t.base.identity, t.fitted and t.fitted.identity] for n, t in self.trained.items()
        }
        return digest(
            [parts, vars(self.training), self.model and file_digest(self.path / GIVEN_MODEL)]
        )

    @property
    def remarks(self) -> Remarks:
        return self.record.remarks if self.record else Remarks()

    def subsystems_for(self, conditions: Conditions) -> dict[str, Array]:
        """Return the subsystems that stage 5 scores, each with its mask of trials."""
        fusion = self.model.fusion if self.model else Fusion.mean(self.subsystems)
        masks = {name: fusion.reads(name, conditions) for name in self.trained}
        return {name: mask for name, mask in masks.items() if mask.any()}

    def speaker_digests(self) -> Array:
        """Return a number for the name of each training speaker."""
        return (
            self.model.training_speakers()
            if self.model
            else speaker_digests(self.training.speakers)
        )

    def training_data(self, context: Context) -> Speech | None:
        """Return the data that it was trained on, if that is still there."""
        path = self.record.source(self.path, "data") if self.record else None
        if not (self.record and path):
            return None
        if not path.is_dir():
            log.warning("%s, which %s was trained on, is no longer there", path, self.path)
            return None
        data = Speech.open(context, path, with_copies=True)
        self.record.require_unchanged(self.path, "data", data.identity)
        return data

    def read(self, context: Context, path: Path) -> Speech:
        """Return a data directory, unless its features cannot be like those trained on."""
        data = Speech.open(context, path)
        for name, width in data.widths.items():
            expected = self.training.widths.get(name, width)
            if width and width != expected:
                raise SvkitError(
                    f"the features of {path} come from another front end than those that "
                    f"{self.path} was trained on: they have {width} values a frame, not "
                    f"{expected}; compute both alike"
                )
        return data

    def warn_of_mixed_features(self, data: Speech) -> None:
        if self.training.widths and data.is_foreign != self.training.is_foreign:
            log.warning(
                "Of the training data and %s, only one has svkit's features, so it cannot be "
                "checked that both come from the same front end",
                data.path,
            )


def trained_settings(conf: Conf) -> dict[str, Any]:
    """Return the settings that a background depends on."""
    return {s.name: as_plain(s.front_end) | s.family_settings("fit") for s in conf.subsystems}


def _require_same_settings(path: Path, theirs: Conf, ours: Conf) -> None:
    if changed := differences(trained_settings(theirs), trained_settings(ours)):
        raise SvkitError(
            f"{path} was trained with other settings ({some_of(changed)}); "
            "run steps/train_background.sh with this conf"
        )


def _refuse_stray_files(path: Path, record: Record) -> None:
    """Stop for a file of the user's that could not take effect where it is."""
    edited = record.edited(path)
    for pattern in ("*.dubm", "*/*.dubm", "final.*", "*/final.*"):
        for file in path.glob(pattern):
            name, folder = str(file.relative_to(path)), file.parent.name
            own = (n for n in record.files if n.startswith((f"{folder}/", f"{folder}.fit/")))
            later = [n for n in own if n not in edited and not n.endswith(("dubm", ".ubm", ".scp"))]
            if name not in record.files or (later and name in edited):
                raise SvkitError(
                    f"{file} does not belong with the rest of {path}, which was trained without "
                    "it; move it away, and train with --set ubm.start=FILE --set ubm.iterations=0 "
                    "or --set ivector.extractor=DIR, or give it to steps/enrol.sh as the background"
                )


def _from_elsewhere(context: Context, path: Path) -> dict[str, Trained]:
    """Return the one subsystem that a bare `.dubm`, or a directory of Kaldi's, can serve."""
    subsystem, *others = context.conf.subsystems
    if others:
        raise SvkitError(
            f"{path} is one background, but the conf has {1 + len(others)} subsystems; give a "
            "conf with one, such as --config techila, and the front end that it was trained with"
        )
    trained = Trained(context, subsystem, Part.of(path))
    if not trained.family().arrays and subsystem.family.needs_training_data(subsystem.options):
        raise SvkitError(f"{path} holds no final.dubm; give the out-dir of train_background.sh")
    return {subsystem.name: trained}
