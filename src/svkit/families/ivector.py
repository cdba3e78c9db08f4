"""I-vectors (Dehak et al., 2011): a recording's place in a total variability subspace."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from svkit.arrays import Array, Arrays, item_rng, prefixed
from svkit.config.schema import option, section
from svkit.errors import SvkitError
from svkit.subspace.subspace import Subspace
from svkit.training import subspaces
from svkit.training.dataset import DataSet, Items
from svkit.training.extractor import UbmStatistics, read_extractor
from svkit.training.ubm import FullUbmOptions, count_frames, expected_size, train_any_ubm
from svkit.training.vectors import BackendOptions, VectorFamily


@dataclass(frozen=True)
class ExtractorOptions(subspaces.LoadingOptions):
    """The i-vector extractor."""

    rank: int = option(200, "Dimensions of an i-vector.", low=1, high=1000)
    extractor: str | None = option(
        None,
        "A Kaldi directory with final.ie and final.ubm, to use in place of training either.",
        path=True,
    )


@dataclass(frozen=True)
class IvectorOptions:
    """Settings of the `ivector` family."""

    ubm: FullUbmOptions = section(FullUbmOptions, "train")
    ivector: ExtractorOptions = section(ExtractorOptions, "train")
    backend: BackendOptions = section(BackendOptions, "fit")

    def __post_init__(self) -> None:
        subspaces.check_size(self.ubm, self.ivector.rank, "ivector.rank")


class Ivector(VectorFamily[IvectorOptions]):
    """A UBM and an extractor (see `training.extractor`), before the shared vector back end."""

    options_class = IvectorOptions

    @classmethod
    def needs_training_data(cls, options: IvectorOptions) -> bool:
        return not options.ivector.extractor or options.backend.needs_speakers

    @classmethod
    def train(cls, options: IvectorOptions, data: DataSet, seed: int) -> Arrays:
        return _train(options, data, seed)[0]

    @classmethod
    def train_and_accumulate(
        cls, options: IvectorOptions, data: DataSet, seed: int
    ) -> tuple[Arrays, DataSet | None]:
        arrays, statistics = _train(options, data, seed)
        return arrays, statistics and statistics.map(_ivectors, arrays["loadings"])

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        statistics = self._statistics.of_batch(recordings)
        return list(_extract(self._subspace, statistics))

    @cached_property
    def _statistics(self) -> UbmStatistics:
        if "loadings" not in self.arrays:
            raise SvkitError(
                "the background has no i-vector extractor; give a directory with final.ie, or "
                "train one on this UBM with --set ubm.start=FILE"
            )
        ubm = self.options.ubm
        return UbmStatistics(self.arrays, ubm.num_select, ubm.min_posterior)

    @cached_property
    def _subspace(self) -> Subspace:
        return Subspace(self.arrays["loadings"])


def _train(options: IvectorOptions, data: DataSet, seed: int) -> tuple[Arrays, DataSet | None]:
    """Return the arrays and, if they were trained, the statistics of `data`."""
    if options.ivector.extractor:
        return read_extractor(Path(options.ivector.extractor)), None
    if data.recordings and not options.ubm.start:
        num_gauss = expected_size(options.ubm, count_frames(data))
        rank = min(options.ivector.rank, len(data.recordings))
        shape = num_gauss, data.read(0)["frames"].shape[1], rank
        subspaces.require_memory(shape, "ubm.num_gauss or ivector.rank")
    arrays = prefixed("ubm", train_any_ubm(options.ubm, data, seed))
    lengths = [recording.num_frames for recording in data.recordings]
    compiled = subspaces.is_long_job(subspaces.ubm_of(arrays), lengths)
    selection = [options.ubm.num_select, options.ubm.min_posterior]
    params = {"arrays": arrays, "selection": selection, "compiled": compiled}
    statistics = data.map(_ubm_statistics, params)
    return arrays | {"loadings": train_extractor(options.ivector, statistics, seed)}, statistics


def train_extractor(options: ExtractorOptions, statistics: DataSet, seed: int) -> Array:
    """Return the loadings for a data set of `UbmStatistics`."""
    shape = statistics.read(0)["sums"].shape
    rank = subspaces.supported_rank(
        options.rank, "ivector.rank", len(statistics.recordings), "recordings", shape
    )
    return subspaces.train_loadings(
        partial(statistics.sum, _extractor_pass),
        (*shape, rank),
        item_rng(seed, "ivector"),
        options,
        name="I-vector extractor",
    )


def _extract(subspace: Subspace, statistics: Iterable[Arrays]) -> Iterator[Arrays]:
    for counts, sums in subspaces.batches(statistics):
        yield from ({"vector": vector} for vector in subspace.factors(counts, sums))


def _ubm_statistics(params: dict[str, Any], items: Items) -> Iterator[Arrays]:
    statistics = UbmStatistics(params["arrays"], *params["selection"])
    return statistics.of((item["frames"] for _, item in items), params["compiled"])


def _extractor_pass(params: dict[str, Any], items: Items) -> Arrays:
    return subspaces.visit(params, subspaces.batches(item for _, item in items))


def _ivectors(loadings: Array, items: Items) -> Iterator[Arrays]:
    return _extract(Subspace(loadings), (item for _, item in items))
