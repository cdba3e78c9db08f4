"""Checks for the optional packages that networks need."""

import sys
from importlib.util import find_spec

from svkit.errors import SvkitError


def require_packages(*names: str) -> None:
    """Raise SvkitError, with the remedy, unless the packages `names` are installed."""
    missing = [name for name in names if find_spec(name) is None]
    if "onnxruntime" in missing and sys.version_info >= (3, 15):
        raise SvkitError(
            "a pretrained network needs onnxruntime, which has no build for Python "
            f"{sys.version_info[0]}.{sys.version_info[1]}; install Python 3.14, then delete the "
            "checkout's .venv and run again, or install svkit with its `onnx` extra under 3.14"
        )
    if missing:
        raise SvkitError(
            f"a pretrained network needs {' and '.join(missing)}; install svkit's `onnx` extra, "
            "with `pip install '.[onnx]'` in its checkout"
        )
