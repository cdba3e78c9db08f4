"""Embeddings from a pretrained network."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.config.schema import section
from svkit.network.dependencies import require_packages
from svkit.network.external_data import list_weight_files, read_whole_graph
from svkit.network.metadata import front_end_for
from svkit.network.options import NetworkOptions
from svkit.network.runtime import Network
from svkit.network.source import locate
from svkit.training.dataset import DataSet
from svkit.training.vectors import BackendOptions, VectorFamily, checked_vector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OnnxOptions:
    """Settings of the `onnx` family."""

    onnx: NetworkOptions = section(NetworkOptions, "train")
    backend: BackendOptions = section(BackendOptions, "fit")


class Onnx(VectorFamily[OnnxOptions]):
    """The network's bytes are among the arrays, so a trained model needs no other file."""

    options_class = OnnxOptions

    @classmethod
    def front_end_settings(cls, options: OnnxOptions, stated: dict[str, Any]) -> dict[str, Any]:
        return front_end_for(options.onnx, stated)

    @classmethod
    def needs_training_data(cls, options: OnnxOptions) -> bool:
        return options.backend.needs_speakers or options.onnx.precision == "int8"

    @classmethod
    def list_input_files(cls, options: OnnxOptions) -> list[Path]:
        paths = super().list_input_files(options)
        return paths and [*paths, *list_weight_files(locate(options.onnx), options.onnx)]

    @classmethod
    def check_dependencies(cls) -> None:
        require_packages("onnxruntime", "onnx")

    @classmethod
    def train(cls, options: OnnxOptions, data: DataSet, seed: int) -> Arrays:
        cls.check_dependencies()
        source = locate(options.onnx)
        graph = read_whole_graph(source, options.onnx)
        Network(graph, options.onnx, "cpu")  # What cannot run is refused before any job starts.
        origin = ""
        for path in (source.path, *list_weight_files(source, options.onnx)):
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
            if source.commit:  # The name of a local file is private, like every path in the conf.
                origin += f"file {path.name}\n"
            origin += f"sha256 {checksum}\n"
        if source.commit:
            repository = options.onnx.model
            origin += f"repository {repository}\nrevision {source.commit}\n"
            log.info(
                f"The network is {source.path.name} of {repository}, at revision {source.commit}"
            )
        return {
            "network": np.frombuffer(_optimised(graph, options.onnx, data), np.uint8),
            "network.txt": np.frombuffer(origin.encode(errors="replace"), np.uint8),
        }

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        remedy = "check that the front end is the one the network was trained on"
        vectors = (self._network.embed(frames) for frames in recordings)
        return [{"vector": checked_vector(vector, remedy)} for vector in vectors]

    @cached_property
    def _network(self) -> Network:
        return Network(self.arrays["network"].tobytes(), self.options.onnx)


def _optimised(graph: bytes, options: NetworkOptions, data: DataSet) -> bytes:
    from svkit.network.optimise import MEASURED_RECORDINGS, in_8_bits, simplified

    graph = simplified(graph, options)
    if options.precision == "float32":
        return graph
    count = len(data.recordings)
    chosen = np.linspace(0, count - 1, min(count, MEASURED_RECORDINGS)).astype(int).tolist()
    return in_8_bits(graph, options, [data.read(index)["frames"] for index in chosen])
