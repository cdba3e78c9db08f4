"""Model families. A new one is a module with a `Family` subclass, and a line in `FAMILIES`."""

import importlib
from typing import Any

from svkit.errors import SvkitError
from svkit.training.family import Family

FAMILIES = {
    "gmm_ubm": "svkit.families.gmm_ubm:GmmUbm",
    "cohort_gmm": "svkit.families.cohort_gmm:CohortGmm",
    "supervector": "svkit.families.supervector:Supervector",
    "isv": "svkit.families.factor_analysis:Isv",
    "jfa": "svkit.families.factor_analysis:Jfa",
    "ivector": "svkit.families.ivector:Ivector",
    "onnx": "svkit.families.onnx:Onnx",
    "embedding": "svkit.families.embedding:Embedding",
}


def family_class(name: str) -> type[Family[Any]]:
    """Import and return the family that a conf's `family` key names."""
    if name not in FAMILIES:
        raise SvkitError(f"conf key family is {name!r}, but must be one of {', '.join(FAMILIES)}")
    module, _, attribute = FAMILIES[name].partition(":")
    return getattr(importlib.import_module(module), attribute)
