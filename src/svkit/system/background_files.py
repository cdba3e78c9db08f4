"""A family's trained arrays as the files of a background directory.

Whatever Kaldi has a format for is kept in that format, and is read back from it, so a user can
exchange such a file. The other arrays are in `arrays.npz`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from svkit.arrays import Arrays, prefixed, under
from svkit.families.ivector import Ivector
from svkit.io.bundle import read_bundle, write_bundle
from svkit.io.kaldi_models import read_array, read_plda, write_model, write_plda
from svkit.training import extractor
from svkit.training.family import Family
from svkit.training.ubm import read_ubm, write_any_ubm

OTHER_ARRAYS = "arrays.npz"

_PLDA, _PLDA_PARTS = "backend/plda", ("mean", "transform", "psi")
_MATRICES = {"backend/mean": ("mean.vec", 1), "backend/transform": ("transform.mat", 2)}
_TEXTS = {"network.txt"}  # Arrays of bytes that people should be able to read.


def _ubm_files(family: type[Family[object]]) -> dict[str, str]:
    return {family.ubm_name: "final.dubm", "female": "female.dubm", "male": "male.dubm"}


def _has_extractor(family: type[Family[Any]]) -> bool:
    return issubclass(family, Ivector)


def write_arrays(directory: Path, family: type[Family[object]], arrays: Arrays) -> None:
    """Write what `train` or `fit` returned into `directory`."""
    rest = dict(arrays)

    def take(prefix: str) -> Arrays:
        return {name: rest.pop(f"{prefix}/{name}") for name in under(prefix, arrays)}

    if "loadings" in arrays and _has_extractor(family):
        extractor.write_extractor(directory / "final.ie", arrays)
        rest = {name: rest[name] for name in rest.keys() - extractor.OWN_ARRAYS}
    for prefix, file in _ubm_files(family).items():
        if ubm := take(prefix):
            write_any_ubm(directory / ("final.ubm" if "covariances" in ubm else file), ubm)
    if plda := take(_PLDA):
        write_plda(directory / "plda", *(plda[name] for name in _PLDA_PARTS))
    for name in _MATRICES.keys() & arrays.keys():
        write_model(directory / _MATRICES[name][0], "matrix", rest.pop(name))
    for name in _TEXTS & arrays.keys():
        (directory / name).write_bytes(rest.pop(name).tobytes())
    if rest:
        write_bundle(directory / OTHER_ARRAYS, rest)


def read_arrays(places: Iterable[Path], family: type[Family[object]]) -> Arrays:
    """Return the arrays in some directories, together. A place that is a file is a `.dubm`."""
    arrays: Arrays = {}
    for place in places:
        if place.is_file():
            arrays |= prefixed(family.ubm_name, read_ubm(place).to_arrays())
            continue
        if (place / OTHER_ARRAYS).exists():
            arrays |= read_bundle(place / OTHER_ARRAYS)
        for prefix, file in _ubm_files(family).items():
            if (place / file).exists():
                arrays |= prefixed(prefix, read_ubm(place / file).to_arrays())
        if (place / "final.ie").exists() and _has_extractor(family):
            arrays |= extractor.read_extractor(place)
        if (place / "plda").exists():
            parts = zip(_PLDA_PARTS, read_plda(place / "plda"), strict=True)
            arrays |= prefixed(_PLDA, dict(parts))
        for name, (file, ndim) in _MATRICES.items():
            if (place / file).exists():
                arrays[name] = read_array(place / file, ndim)
        for name in _TEXTS:
            if (place / name).exists():
                arrays[name] = np.fromfile(place / name, np.uint8)
    return arrays
