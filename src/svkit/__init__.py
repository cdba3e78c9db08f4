"""Text-independent speaker verification. docs/python.md describes the names below.

They are imported on first use, so that each command-line tool loads only what it needs.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svkit.api.adaptation import adapt_model as adapt_model
    from svkit.api.decision import Basis as Basis
    from svkit.api.decision import Candidate as Candidate
    from svkit.api.decision import DecisionRule as DecisionRule
    from svkit.api.decision import Identification as Identification
    from svkit.api.decision import Verdict as Verdict
    from svkit.api.embedding import Embeddings as Embeddings
    from svkit.api.embedding import embed_all as embed_all
    from svkit.api.front_end import extract_features as extract_features
    from svkit.api.labels import LabelCheck as LabelCheck
    from svkit.api.labels import check_labels as check_labels
    from svkit.api.recording import Recording as Recording
    from svkit.api.searching import Match as Match
    from svkit.api.searching import SearchResult as SearchResult
    from svkit.api.searching import search as search
    from svkit.api.speakers import SpeakerStore as SpeakerStore
    from svkit.api.store_file import Enrolled as Enrolled
    from svkit.api.store_file import EnrolledRecording as EnrolledRecording
    from svkit.api.verifier import Verifier as Verifier
    from svkit.audio.reader import AudioSource as AudioSource
    from svkit.errors import SvkitError as SvkitError
    from svkit.metrics.summary import Metrics as Metrics
    from svkit.metrics.summary import compute_metrics as compute_metrics

_HOMES = {
    "AudioSource": "audio.reader",
    "Basis": "api.decision",
    "Candidate": "api.decision",
    "DecisionRule": "api.decision",
    "Embeddings": "api.embedding",
    "Enrolled": "api.store_file",
    "EnrolledRecording": "api.store_file",
    "Identification": "api.decision",
    "LabelCheck": "api.labels",
    "Match": "api.searching",
    "Metrics": "metrics.summary",
    "Recording": "api.recording",
    "SearchResult": "api.searching",
    "SpeakerStore": "api.speakers",
    "SvkitError": "errors",
    "Verdict": "api.decision",
    "Verifier": "api.verifier",
    "adapt_model": "api.adaptation",
    "check_labels": "api.labels",
    "compute_metrics": "metrics.summary",
    "embed_all": "api.embedding",
    "extract_features": "api.front_end",
    "search": "api.searching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'svkit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"svkit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
