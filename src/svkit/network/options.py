"""The conf section `onnx`."""

from dataclasses import dataclass
from typing import Literal

from svkit.config.schema import option
from svkit.errors import SvkitError


@dataclass(frozen=True)
class NetworkOptions:
    """The network, which turns a recording's features into an embedding."""

    model: str = option(
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "An ONNX file or its folder; if there is none, `owner/name` is a Hugging Face repository.",
        path=True,
    )
    file: str = option("voxceleb_resnet34_LM.onnx", "The file in that folder or repository.")
    revision: str | None = option(None, "The repository's branch, tag or commit; null is main.")
    framework: Literal["wespeaker", "3d-speaker", "nemo"] | None = option(
        None, "The toolkit whose front end the network needs, if its metadata does not say."
    )
    precision: Literal["float32", "int8"] = option(
        "float32", "With int8, convolutions are rounded to 8 bits, to suit the training recordings."
    )
    output: str | None = option(None, "The output that holds the embedding; null is the last.")
    min_frames: int = option(
        50, "A shorter recording is repeated up to this length.", low=1, high=10_000
    )
    max_frames: int = option(
        3000,
        "A longer recording is cut into equal pieces, whose embeddings are averaged.",
        low=1,
        high=100_000,
    )

    def __post_init__(self) -> None:
        if self.min_frames > self.max_frames:
            raise SvkitError(
                f"onnx.min_frames ({self.min_frames}) is above onnx.max_frames "
                f"({self.max_frames}); lower the first or raise the second"
            )


def one_line(error: BaseException) -> str:
    """Return a library's error message, short enough to quote."""
    return " ".join(str(error).split())[:300]
