"""The file `model.svkit`: settings, trained arrays, cohorts and calibration, in one bundle."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict
from unicodedata import normalize

import numpy as np

from svkit.arrays import Array, Arrays, item_seed
from svkit.config.schema import as_plain, differences, redact_paths
from svkit.errors import SvkitError, some_of
from svkit.io.bundle import Bundle, write_bundle
from svkit.system.conf import Conf, resolve
from svkit.system.fusion import Fusion

FORMAT, VERSION = "svkit-model", 2


class Parts(TypedDict):
    """What is trained for one subsystem. The cohort's parts are empty unless they are read."""

    arrays: Arrays
    cohort_models: Arrays
    """Stacked as `Family.enrol` gives them."""
    cohort_tests: list[Arrays] | None
    """Each `{"frames": ...}`, or statistics; None if the cohort's models serve as its tests."""
    cohort_moments: Array | None
    """The cohort models' own moments, for ZT-norm."""


def speaker_digests(names: Iterable[str]) -> Array:
    """Return a number for each speaker's name, in any letter case. A model holds no names."""
    return np.array([item_seed(0, normalize("NFC", name).casefold()) for name in names], np.uint64)


def write_model(
    path: Path,
    conf: Conf,
    parts: Mapping[str, Parts],
    fusion: Fusion,
    training_audio: Array,
    training_speakers: Array,
    history: Mapping[str, Any],
) -> None:
    """Write a model. By the digests of its training data, later runs can see a leak."""
    write_bundle(
        path,
        {
            "format": FORMAT,
            "version": VERSION,
            "conf": redact_paths(conf).model_settings(),
            "fusion": as_plain(fusion),
            "subsystems": parts,
            "training_audio": training_audio,
            "training_speakers": training_speakers,
            "history": history,
        },
    )


@dataclass(frozen=True)
class ModelFile:
    """An open model file, whose arrays are read when they are asked for."""

    conf: Conf
    fusion: Fusion
    names: list[str]
    """The subsystems that had training data."""
    _bundle: Bundle

    @classmethod
    def open(cls, path: Path) -> ModelFile:
        if not path.is_file():
            raise SvkitError(
                f"there is no model file {path.absolute()}; a recipe writes one as exp/model.svkit"
            )
        bundle = Bundle(path)
        tree = bundle.tree
        if not isinstance(tree, dict) or tree.get("format") != FORMAT:
            raise SvkitError(f"{path} is not an svkit model; a recipe writes exp/model.svkit")
        if tree.get("version") not in (1, VERSION):
            raise SvkitError(
                f"{path} has format version {tree.get('version')}, and this svkit reads up to "
                f"{VERSION}; upgrade svkit"
            )
        try:
            conf, fusion = resolve([tree["conf"]]), Fusion.from_plain(tree["fusion"])
            return cls(conf, fusion, list(tree["subsystems"]), bundle)
        except (SvkitError, LookupError, TypeError, AttributeError) as error:
            raise SvkitError(
                f"{path} is damaged, or was written by a later svkit ({error}); "
                "restore it from a copy, or upgrade svkit"
            ) from error

    @cached_property
    def fingerprint(self) -> str:
        """A short name for the content."""
        return hashlib.sha256(json.dumps(self._bundle.checksums()).encode()).hexdigest()[:32]

    @cached_property
    def statistics_key(self) -> str:
        """A name for the trained arrays, which recalibration and adaptation leave as they are."""
        checksums = {
            f"{name}/{key}": self._bundle.checksum(array)
            for name, parts in self._bundle.tree["subsystems"].items()
            for key, array in parts["arrays"].items()
            if not key.startswith("backend/")  # A back end works on the statistics.
        }
        return hashlib.sha256(json.dumps(sorted(checksums.items())).encode()).hexdigest()[:32]

    def part(self, subsystem: str, name: str) -> Any:
        """Return one of a subsystem's `Parts`."""
        return self._bundle.load(self._bundle.tree["subsystems"][subsystem][name])

    def training_audio(self) -> Array:
        return self._bundle.load(self._bundle.tree["training_audio"])

    @cached_property
    def training_digests(self) -> frozenset[int]:
        return frozenset(self.training_audio().tolist())

    def training_speakers(self) -> Array:
        """Return the `speaker_digests` of the training data. Version 1 has none."""
        return np.array(
            self._bundle.load(self._bundle.tree.get("training_speakers", [])), np.uint64
        )

    @property
    def history(self) -> dict[str, Any]:
        """What the model was trained and calibrated on. Version 1 does not say."""
        return self._bundle.tree.get("history", {})

    def require_same_system(self, conf: Conf, path: Path) -> None:
        """Refuse a conf whose subsystems are not the model's."""
        theirs, ours = (redact_paths(each).plain()["subsystems"] for each in (self.conf, conf))
        if changed := differences(theirs, ours, "subsystems"):
            raise SvkitError(
                f"the model {path} was trained with other settings ({some_of(changed)}); leave "
                "them as they are, or train a new model without --model"
            )
