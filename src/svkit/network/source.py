"""Finds a network's file, on disk or on the Hugging Face hub."""

import logging
import os
import re
from pathlib import Path
from typing import NamedTuple

from svkit.errors import SvkitError
from svkit.network.dependencies import require_packages
from svkit.network.options import NetworkOptions, one_line

log = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.onnx)", re.ASCII)


class Source(NamedTuple):
    """A network's file, and the hub's commit if it came from there."""

    path: Path
    commit: str | None = None


def on_hub(options: NetworkOptions) -> bool:
    """Return whether `onnx.model` names a repository rather than something on disk."""
    return bool(_HUB_NAME.fullmatch(options.model)) and not Path(options.model).exists()


def locate(options: NetworkOptions) -> Source:
    """Return the network's file, downloading it unless the hub's cache has it."""
    if on_hub(options):
        path = fetch_file(options.model, options.file, options.revision)
        # The cache keeps a file as snapshots/COMMIT/FILE.
        return Source(path, path.parts[-1 - len(Path(options.file).parts)])
    path = Path(options.model)
    if path.is_dir():
        path /= options.file
    if not path.is_file():
        raise SvkitError(
            f"conf key onnx.model: there is no file {path}; give an ONNX file, or a Hugging Face "
            "repository as owner/name"
        )
    return Source(path)


def fetch_file(repository: str, name: str, revision: str | None) -> Path:
    """Return the path of a repository's file in the hub's cache, downloading it if needed."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    require_packages("onnxruntime", "huggingface_hub")  # Download nothing that cannot be run.
    import huggingface_hub as hub

    try:
        # The cache comes first, so every step of a run sees one revision, and needs no connection.
        found = hub.try_to_load_from_cache(repository, name, revision=revision)
        if not isinstance(found, str):
            log.info(f"Fetching {name} from the Hugging Face repository {repository}")
            found = hub.hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # The hub passes on the errors of whichever HTTP client it uses.
        raise SvkitError(
            f"could not fetch {name} from the Hugging Face repository {repository} "
            f"({one_line(error.__cause__ or error)}); check onnx.model, onnx.file and the "
            "connection, or download the file elsewhere and use --set onnx.model=FILE"
        ) from error
    return Path(found)
