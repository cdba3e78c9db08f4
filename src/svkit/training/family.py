"""What a model family implements. The steps and `svkit verify` call the same methods.

`frames` are one recording's finished features: float32, (frames, dim), at least one frame. Input
arrays may be read-only. Methods take batches for speed only: an item's result never depends on
the rest of its batch, beyond rounding.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from svkit.arrays import Array, Arrays
from svkit.config.schema import named_paths
from svkit.errors import SvkitError
from svkit.training.dataset import DataSet

type Scorer = Callable[[Sequence[Any], Sequence[Array]], list[Array]]
"""`scorer(tests, wanted)[t][k]` is the score of `tests[t]` against model `wanted[t][k]`.

Each `wanted[t]` is increasing, and may hold no model, a few, or all. A test is a recording's
frames or, if the family does not set `scores_frames`, its statistics.
"""


class Family[Options](ABC):
    """A trained background model, which is no more than its settings and named arrays."""

    options_class: ClassVar[type]
    """A dataclass of `section`s. Each is a top-level conf key and names the phase that reads it."""

    scores_frames: ClassVar[bool] = False
    """Whether scoring needs a test's frames rather than its statistics."""

    scores_models: ClassVar[bool] = False
    """Whether the model of one recording may stand for it as a test, which halves a cohort."""

    uses_labels: ClassVar[bool] = False
    """Whether the family has a `fit` to call."""

    has_vectors: ClassVar[bool] = False
    """Whether a recording's statistics are one `vector`, which the steps write to `vectors.scp`."""

    model_name: ClassVar[str] = "vectors"
    """Which array of a model is written to `models.scp`."""

    ubm_name: ClassVar[str] = "ubm"
    """The prefix of the arrays that are written to `final.dubm`."""

    def __init__(self, options: Options, arrays: Arrays) -> None:
        self.options = options
        self.arrays = arrays

    @property
    def reads_gender(self) -> bool:
        """Whether `enrol` looks at the genders."""
        return False

    @classmethod  # noqa: B027 - Most families need no optional package.
    def check_dependencies(cls) -> None:
        """Raise SvkitError if an optional package that the family needs is not installed."""

    @classmethod
    def list_input_files(cls, options: Options) -> list[Path]:
        """Return the local files that `train` reads. A change to one makes its result stale."""
        return list(named_paths(options))

    @classmethod
    def front_end_settings(cls, options: Options, stated: dict[str, Any]) -> dict[str, Any]:
        """Return the `features`, `vad` and `postprocess` settings that the family itself needs.

        `stated` are those that the user gave, which win. A model file's conf never asks.
        """
        return {}

    @classmethod
    @abstractmethod
    def train(cls, options: Options, data: DataSet, seed: int) -> Arrays:
        """Return the arrays learnt without speaker labels. Each item of `data` has `frames`."""

    @classmethod
    def train_and_accumulate(
        cls, options: Options, data: DataSet, seed: int
    ) -> tuple[Arrays, DataSet | None]:
        """Return what `train` does, and what `accumulate` gives for `data` if that is at hand."""
        return cls.train(options, data, seed), None

    @classmethod
    def needs_training_data(cls, options: Options) -> bool:
        """Return False if `train` and `fit` accept an empty data set."""
        return True

    @abstractmethod
    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        """Return each recording's statistics, from the arrays and settings of `train` alone."""

    def fit(self, statistics: DataSet, seed: int) -> Arrays:
        """Return the further arrays learnt from speaker labels; cross-fitting calls it per fold."""
        return {}

    @abstractmethod
    def enrol(self, speakers: Sequence[Sequence[Arrays]], genders: Sequence[str | None]) -> Arrays:
        """Return models from each speaker's statistics, one `Arrays` a recording.

        Every array's first axis is the speaker, and its other axes are the same in every call.
        """

    @abstractmethod
    def scorer(self, models: Arrays) -> Scorer:
        """Return the function that scores tests against `models`, stacked as `enrol` gives them."""

    def test_from(self, item: Arrays) -> Any:
        """Return a stored test, `{"frames": ...}` or statistics, as a scorer takes it."""
        return item["frames"] if self.scores_frames else item

    def to_tables(self, model: Arrays) -> Arrays:
        """Return one speaker's model as a vector or a matrix for each Kaldi table `<name>.scp`."""
        return {"models" if name == self.model_name else name: model[name] for name in model}

    def from_tables(self, tables: Arrays) -> Arrays:
        """Return the model that `to_tables` described. Another tool may have written them."""
        return {self.model_name if name == "models" else name: tables[name] for name in tables}

    def with_arrays(self, more: Arrays) -> Self:
        """Return this family with the result of `fit` added."""
        return type(self)(self.options, self.arrays | more)


def require_shape(model: Array, shape: tuple[int, ...]) -> Array:
    """Return a model that was read from a table, unless it cannot belong to the background."""
    if model.shape != shape:
        raise SvkitError(
            f"a model is shaped {model.shape}, but the background needs {shape}; "
            "enrol and score with the same background"
        )
    return model
