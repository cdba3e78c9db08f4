"""The name under which a model file records a corpus."""

import os
from collections.abc import Iterable
from pathlib import Path

from svkit.io.fields import as_key

_SPLIT_NAMES = {"background", "dev", "eval", "test", "train"}  # Their parent names the corpus.


def get_corpus_name(audio_paths: Iterable[str], speakers: Iterable[str], default: str) -> str:
    """Return the name of the directory that contains all of the absolute `audio_paths`.

    Models are shared, so `default` replaces the name of the home directory or of a speaker.
    """
    parents = {path.rpartition("/")[0] or "/" for path in audio_paths if path.startswith("/")}
    common = Path(os.path.commonpath(parents) if parents else "/")
    private_directories = Path("/"), Path.home()
    if common in private_directories or {*speakers} & {*map(as_key, common.parts[-2:])}:
        return default
    if common.name in _SPLIT_NAMES and common.parent not in private_directories:
        return f"{common.parent.name}/{common.name}"
    return common.name
