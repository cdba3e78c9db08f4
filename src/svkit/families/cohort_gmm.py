"""Sanderson's (2002) system: a small GMM for each client, scored against a cohort of others."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svkit.arrays import Array, Arrays, item_seed
from svkit.config.schema import option, section
from svkit.errors import SvkitError
from svkit.gmm.clients import train_clients
from svkit.gmm.cohort import ABSENT, background_set, cohort_scores, distances
from svkit.gmm.estimation import FRAMES_PER_GAUSS, supported_size
from svkit.gmm.likelihood import mean_log_likelihoods
from svkit.gmm.model import coefficients
from svkit.training.dataset import DataSet
from svkit.training.family import Family, Scorer, require_shape

logger = logging.getLogger(__name__)

_MAX_POOL_VALUES = 2**27


@dataclass(frozen=True)
class ClientOptions:
    """The mixture of each client, and of each speaker in the pool that cohorts come from."""

    num_gauss: int = option(8, "Gaussians in a speaker's mixture.", low=1, high=1024)
    iterations: int = option(10, "EM iterations after k-means.", low=0, high=1000)
    variance_floor: float = option(
        0.01, "The least variance, as a share of the speaker's own.", low=1e-5, high=1
    )
    pool_speakers: int = option(
        200, "The most speakers in the pool; more are sampled.", low=2, high=2000
    )
    pool_frames: int = option(
        6000,
        "The most frames that a pool speaker keeps, evenly spaced. The model file holds them.",
        low=FRAMES_PER_GAUSS,
        high=100_000,
    )


@dataclass(frozen=True)
class CohortOptions:
    """Each client's background model set (equations 36 to 38)."""

    size: int = option(10, "Models in the set: half close, half far.", low=1, high=2000)
    candidates: int = option(
        20, "The closest, and the farthest, models that a half is chosen from.", low=1, high=2000
    )

    def __post_init__(self) -> None:
        if 2 * self.candidates < self.size:
            raise SvkitError(
                f"conf key cohort.candidates is {self.candidates}, but must be at least half of "
                f"cohort.size, which is {self.size}"
            )


@dataclass(frozen=True)
class CohortGmmOptions:
    """The sections that `family: cohort_gmm` reads."""

    gmm: ClientOptions = section(ClientOptions, "train")
    cohort: CohortOptions = section(CohortOptions, "enrol")


class CohortGmm(Family[CohortGmmOptions]):
    """A pool of background speakers, with what eq. 36 needs to place a new client among them.

    The arrays are the pool's `mixtures` (coefficients for terms about `centre`), its `frames` with
    each speaker's `ends`, and `likelihoods[d, e]`, eq. 29 for d's frames under e's mixture.
    `digests` and their `owners` recognise the pool's recordings, and `speakers` its hashed names.
    EM has no sufficient statistics, so a recording's statistics are its frames. A model is a
    `mixture` and the indices of its `background` set.
    """

    options_class = CohortGmmOptions
    scores_frames = True
    uses_labels = True
    model_name = "mixture"

    @classmethod
    def train(cls, options: CohortGmmOptions, data: DataSet, seed: int) -> Arrays:
        members = _choose_pool(data, options.gmm, seed)
        frames, digests = [], []
        for indices in members.values():
            known, joined = _join(data.read(index)["frames"] for index in indices)
            kept = min(len(joined), options.gmm.pool_frames)
            frames.append(joined[np.arange(kept) * len(joined) // kept])
            digests.append(known)
        centre = np.stack([each.mean(axis=0) for each in frames]).mean(axis=0)
        mixtures = _train_mixtures(frames, centre, options.gmm)
        return {
            "centre": centre,
            "mixtures": mixtures,
            "frames": np.concatenate(frames),
            "ends": np.cumsum([len(each) for each in frames]),
            "likelihoods": _likelihood_table(frames, mixtures, centre),
            "digests": np.concatenate(digests),
            "owners": np.repeat(np.arange(len(frames)), [len(each) for each in digests]),
            "speakers": _hashed(members),
        }

    def accumulate(self, recordings: Sequence[Array]) -> list[Arrays]:
        return [{"frames": frames} for frames in recordings]

    def fit(self, statistics: DataSet, seed: int) -> Arrays:
        """Return which of the pool may enter a background set: the speakers of `statistics`."""
        speakers = _hashed({recording.speaker for recording in statistics.recordings})
        return {"allowed": np.isin(self.arrays["speakers"], speakers)}

    def enrol(self, speakers: Sequence[Sequence[Arrays]], genders: Sequence[str | None]) -> Arrays:
        pool, options = self.arrays, self.options.cohort
        clients = [_join(each["frames"] for each in recordings) for recordings in speakers]
        members = [self._pool_member(*client) for client in clients]
        new = [index for index, member in enumerate(members) if member == ABSENT]
        mixtures, to_pool = pool["mixtures"][members], self._between[members]
        if new:
            mixtures[new], to_pool[new] = self._place([clients[index][1] for index in new])
        backgrounds = np.empty((len(clients), options.size), np.int16)
        for index, (digests, _) in enumerate(clients):
            allowed = np.array(pool.get("allowed", np.ones(len(pool["ends"]))), bool)
            allowed[pool["owners"][np.isin(pool["digests"], digests)]] = False
            if not allowed.any():
                raise SvkitError(
                    "no background speaker is left to form a client's cohort; train on more"
                )
            backgrounds[index] = background_set(
                to_pool[index], self._between, allowed, options.size, options.candidates
            )
        if (backgrounds == ABSENT).any():
            logger.warning(
                f"cohorts have fewer than {options.size} models: there are too few background "
                "speakers; add some or lower cohort.size"
            )
        return {"mixture": mixtures, "background": backgrounds}

    def scorer(self, models: Arrays) -> Scorer:
        pool = self.arrays["mixtures"]
        # A client that is also in the pool is evaluated once for both parts.
        in_pool = {mixture.tobytes(): index for index, mixture in enumerate(pool)}
        mixtures = np.concatenate([pool, models["mixture"]])
        own = np.array(
            [
                in_pool.get(each.tobytes(), len(pool) + i)
                for i, each in enumerate(models["mixture"])
            ],
            int,
        )

        def score(tests: Sequence[Array], wanted: Sequence[Array]) -> list[Array]:
            scores, values = [], np.zeros(len(mixtures))
            for frames, clients in zip(tests, wanted, strict=True):
                backgrounds = models["background"][clients]
                used = np.union1d(own[clients], backgrounds[backgrounds != ABSENT])
                values[used] = mean_log_likelihoods(mixtures[used], self.arrays["centre"], frames)
                scores.append(cohort_scores(values[own[clients]], values, backgrounds))
            return scores

        return score

    def from_tables(self, tables: Arrays) -> Arrays:
        mixture = require_shape(tables["models"], self.arrays["mixtures"].shape[1:])
        return {"mixture": mixture, "background": tables["background"].astype(np.int16)}

    @cached_property
    def _between(self) -> Array:
        """The distances within the pool."""
        table = self.arrays["likelihoods"]
        return distances(table.diagonal(), table.diagonal(), table, table)

    @cached_property
    def _pool_frames(self) -> list[Array]:
        return np.split(self.arrays["frames"], self.arrays["ends"][:-1])

    def _pool_member(self, digests: Array, frames: Array) -> int:
        """Return the pool speaker whose mixture was trained on just these frames, or ABSENT."""
        for owner in self.arrays["owners"][self.arrays["digests"] == digests[0]]:
            if np.array_equal(self._pool_frames[owner], frames):
                return int(owner)
        return ABSENT

    def _place(self, clients: Sequence[Array]) -> tuple[Array, Array]:
        """Return new clients' mixtures, and their distances to the pool, (clients, pool)."""
        pool, centre = self.arrays, self.arrays["centre"]
        mixtures = _train_mixtures(clients, centre, self.options.gmm)
        own = [
            mean_log_likelihoods(mixture[None], centre, frames)[0]
            for mixture, frames in zip(mixtures, clients, strict=True)
        ]
        under_pool = _likelihood_table(clients, pool["mixtures"], centre)
        under_clients = _likelihood_table(self._pool_frames, mixtures, centre)
        return mixtures, distances(
            np.array(own), pool["likelihoods"].diagonal(), under_pool, under_clients
        )


def _choose_pool(data: DataSet, options: ClientOptions, seed: int) -> dict[str, list[int]]:
    """Return the pool's speakers, each with the indices of its recordings."""
    recordings = defaultdict(list)
    for index, recording in enumerate(data.recordings):
        recordings[recording.speaker].append(index)
    if len(recordings) < 2:
        raise SvkitError(
            f"cohorts need at least two background speakers, but there are {len(recordings)}; "
            "add some with --train-corpus"
        )
    ranked = sorted(recordings, key=lambda speaker: item_seed(seed, "pool", speaker))
    members = {name: recordings[name] for name in sorted(ranked[: options.pool_speakers])}
    num_frames = sum(
        min(options.pool_frames, sum(data.recordings[index].num_frames for index in indices))
        for indices in members.values()
    )
    if num_frames * data.read(0)["frames"].shape[1] > _MAX_POOL_VALUES:
        raise SvkitError(
            f"a pool of {num_frames:,} frames would take more than {_MAX_POOL_VALUES >> 18} MB; "
            "lower gmm.pool_speakers or gmm.pool_frames"
        )
    logger.info("cohort pool: %d of %d speakers", len(members), len(recordings))
    return members


def _hashed(speakers: Iterable[str]) -> Array:
    return np.array([item_seed(0, speaker) for speaker in speakers], np.uint64)


def _join(recordings: Iterable[Array]) -> tuple[Array, Array]:
    """Return a digest of each of a speaker's recordings, and their frames joined.

    The order decides which frames a pool speaker keeps, so it follows neither the order given nor
    the digests, which rounding changes.
    """
    parts = [np.ascontiguousarray(frames, np.float32) for frames in recordings]
    parts.sort(key=lambda frames: (len(frames), float(frames[0, 0])))
    digests = np.frombuffer(b"".join(hashlib.sha256(p.data).digest()[:8] for p in parts), "<u8")
    return digests, np.concatenate(parts)


def _train_mixtures(speakers: Sequence[Array], centre: Array, options: ClientOptions) -> Array:
    """Return each speaker's mixture as coefficients for terms about `centre`."""
    if supported_size(options.num_gauss, min(map(len, speakers))) < options.num_gauss:
        logger.warning(
            f"speakers with under {FRAMES_PER_GAUSS * options.num_gauss} frames of speech have "
            f"fewer than {options.num_gauss} Gaussians: one for every {FRAMES_PER_GAUSS} frames"
        )
    trained = train_clients(speakers, options.num_gauss, options.iterations, options.variance_floor)
    return coefficients(trained["weights"], trained["means"] - centre, trained["variances"])


def _likelihood_table(speakers: Sequence[Array], mixtures: Array, centre: Array) -> Array:
    """Return eq. 29 for each speaker's frames under each mixture, (speakers, mixtures)."""
    return np.array([mean_log_likelihoods(mixtures, centre, each) for each in speakers])
