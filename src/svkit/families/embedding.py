"""Speaker vectors that another tool made, such as x-vectors, read from a Kaldi archive."""

from collections.abc import Sequence
from dataclasses import dataclass

from svkit.arrays import Array, Arrays
from svkit.config.schema import section
from svkit.errors import SvkitError
from svkit.training.dataset import DataSet
from svkit.training.vectors import BackendOptions, VectorFamily, checked_vector


@dataclass(frozen=True)
class EmbeddingOptions:
    """Settings of the `embedding` family."""

    backend: BackendOptions = section(BackendOptions, "fit")


class Embedding(VectorFamily[EmbeddingOptions]):
    """Each recording's features are one row, which goes straight to the vector back end."""

    options_class = EmbeddingOptions

    @classmethod
    def needs_training_data(cls, options: EmbeddingOptions) -> bool:
        return options.backend.needs_speakers

    @classmethod
    def train(cls, options: EmbeddingOptions, data: DataSet, seed: int) -> Arrays:
        return {}

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        for frames in recordings:
            if len(frames) != 1:
                raise SvkitError(
                    f"the embedding family takes one vector per recording, but found {len(frames)} "
                    "frames; give a data directory with the vectors in xvector.scp and no wav.scp, "
                    "or use --config onnx or --config ivector for audio"
                )
        remedy = "check the archive, and that postprocess.normalise is none"
        return [{"vector": checked_vector(frames[0], remedy)} for frames in recordings]
