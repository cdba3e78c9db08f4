"""The digest of the source files and library versions that each kind of result depends on."""

import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

from svkit.run.digests import digest, file_digest

_PACKAGE = Path(__file__).parents[1]

# Each layer lists the source paths and the distributions that only it and later layers run. A path
# that no layer lists belongs to the first, so new code can never leave a stale result in use.
LAYERS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "features": (
        (),
        (
            "av",
            "desphere",
            "kaldiio",
            "llvmlite",
            "numba",
            "numpy",
            "polars",
            "scipy",
            "soundfile",
            "soxr",
        ),
    ),
    "models": (
        ("calibration", "families", "gmm", "network", "subspace", "system", "training"),
        ("onnx", "onnxruntime", "onnxruntime-gpu"),
    ),
    "final": (("api", "metrics"), ()),
    "report": (("report", "steps/report.py"), ("jinja2", "matplotlib")),
    "uncached": (("_tree", "cli", "sweep"), ()),
}
_LAYER_BY_KIND = {
    "prepare": "features",
    "features": "features",
    "vad": "features",
    "index": "features",
    "adapt": "final",
    "calibrate": "final",
    "report": "report",
}


def compute_code_digest(kind: str) -> str:
    """Return the digest of the code that computes a `kind` of result, plug-ins included."""
    return _compute_layer_digest(_LAYER_BY_KIND.get(kind, "models"))


@cache
def _compute_layer_digest(layer: str) -> str:
    from svkit.families import FAMILIES
    from svkit.frontend import FEATURE_TYPES

    layer_names = list(LAYERS)
    end = layer_names.index(layer) + 1
    excluded = {path for name in layer_names[end:] for path in LAYERS[name][0]}
    files = [
        _PACKAGE / path
        for path in _list_source_files()
        if path not in excluded and path.partition("/")[0] not in excluded
    ]
    for entry in (*FEATURE_TYPES.values(), *(() if "families" in excluded else FAMILIES.values())):
        if not entry.startswith("svkit.") and (spec := find_spec(entry.partition(":")[0])):
            files.append(Path(spec.origin or ""))
    libraries = [library for name in layer_names[:end] for library in LAYERS[name][1]]
    return digest([sys.version_info[:2], *map(_get_version, libraries), *map(file_digest, files)])


@cache
def _list_source_files() -> list[str]:
    """Return the package's files, relative to it, without bytecode and editors' hidden files."""
    paths = []
    for directory, subdirectories, names in _PACKAGE.walk():
        subdirectories[:] = set(subdirectories) - {"__pycache__"}
        prefix = directory.relative_to(_PACKAGE)
        paths += [str(prefix / name) for name in names if not name.startswith(".")]
    return sorted(paths)


@cache
def _get_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
