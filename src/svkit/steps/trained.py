"""A subsystem's trained background, and the jobs that use it: statistics, models and scores."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from svkit.arrays import Array, Arrays, stack, unstack
from svkit.config.schema import Phase, as_plain, build
from svkit.families import family_class
from svkit.io.archive import ArchiveWriter
from svkit.jobs.progress import advance
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.digests import digest, file_digest
from svkit.steps.feature_tables import Row, read_index, write_index
from svkit.steps.job_set import JobSet, Place, read_items, write_items
from svkit.system.background_files import read_arrays, write_arrays
from svkit.system.conf import Subsystem
from svkit.training.dataset import Items, Recording
from svkit.training.family import Family

# The bytes of recordings, and of models, that a job holds at a time.
RECORDINGS_HELD = 48 << 20
MODELS_HELD = 300 << 20
_BATCH = 256


@dataclass(frozen=True)
class Part:
    """A directory of trained arrays, or a bare `.dubm`, and the digest of its content."""

    path: Path
    identity: str

    @classmethod
    def of(cls, path: Path) -> Part:
        """Return the part at `path`. A copy of a cache entry has the entry's identity."""
        files = [path] if path.is_file() else sorted(path.glob("[!.]*"))
        arrays = (file for file in files if file.suffix not in (".json", ".scp"))
        return cls(path, digest(list(map(file_digest, arrays))))


@dataclass(frozen=True)
class Trained:
    """What was learnt without speaker labels (`base`) and, if anything, with them (`fitted`)."""

    context: Context
    subsystem: Subsystem
    base: Part
    fitted: Part | None = None

    def description(self, phase: Phase = "score") -> str:
        """Return what `load_family` needs for the work up to `phase`."""
        parts = [self.base, *([self.fitted] if self.fitted and phase != "train" else [])]
        files = [[str(part.path.absolute()), part.identity] for part in parts]
        return json.dumps([self.subsystem.settings.family, as_plain(self.subsystem.options), files])

    def family(self) -> Family[Any]:
        return load_family(self.description())

    def request(
        self, kind: str, what: str, phase: Phase, inputs: Any, scratch: bool = False
    ) -> Request:
        """Return the request for a result that reads the family up to `phase`."""
        fitted = self.fitted.identity if self.fitted and phase != "train" else None
        label, settings = f"{what} for {self.subsystem.name}", self.subsystem.family_settings(phase)
        return Request(kind, label, settings, [self.base.identity, fitted, inputs], scratch)

    def statistics(self, frames: JobSet, computed: JobSet | None = None) -> JobSet:
        """Return each recording's statistics; training may have `computed` them already.

        A run computes them once for each recording. Speaker vectors are small, and are cached.
        """
        how = self.request("statistics", "", "train", frames.front_end).key
        if self.subsystem.family.has_vectors:
            whole = frames if frames.whole is None else frames.whole
            entry = self.vectors(whole, computed)
            rows = read_index(entry)
            places = [
                {"vector": f"{entry}/{rows[r.key].places['vectors']}"} for r in frames.recordings
            ]
            return frames.derived(places, how)
        directory, known = self.context.cache.scratch(how)
        new = {name: index for index, name in enumerate(frames.ids) if name not in known}
        if computed:
            known.update(zip(frames.ids, write_items(directory, computed.items()), strict=True))
        elif new:
            job = self.description("train")
            places = frames.subset(new.values()).map_into(directory, _statistics, job)
            known.update(zip(new, places, strict=True))
        return frames.derived([known[name] for name in frames.ids], how)

    def vectors(self, frames: JobSet, computed: JobSet | None = None) -> Path:
        """Return the cache entry with the table `vectors`, for a family that has them."""
        keys = [recording.key for recording in frames.recordings]

        def write(directory: Path) -> None:
            with self.context.cache.temporary() as room:
                found = computed or replace(frames, room=room).map(
                    _statistics, self.description("train")
                )
                items = ({"vectors": item["vector"]} for item in found.items())
                write_index(directory, write_tables(directory, 1, keys, items))

        inputs = [frames.identity, keys]
        request = self.request("vectors", f"the vectors of {frames.label}", "train", inputs)
        return self.context.cache.make(request, write)

    def tests(self, frames: JobSet) -> JobSet:
        """Return what the family's scorer reads of each recording."""
        return frames if self.subsystem.family.scores_frames else self.statistics(frames)

    def fit(self, frames: JobSet, scratch: bool = False) -> Trained:
        """Return this background with its label-reading parts learnt from `frames`."""
        bare, seed = replace(self, fitted=None), self.context.conf.run.seed

        def learn(directory: Path) -> None:
            family = bare.family()
            with self.context.cache.temporary() as room:
                arrays = family.fit(replace(bare.statistics(frames), room=room), seed)
            write_arrays(directory, type(family), arrays)

        inputs = [frames.identity, frames.labels(), seed]
        request = bare.request("fit", f"the fit to {frames.label}", "fit", inputs, scratch)
        entry = self.context.cache.make(request, learn)
        return replace(self, fitted=Part.of(entry))

    def enrol(self, models: Sequence[Recording], frames: JobSet, sizes: Sequence[int]) -> JobSet:
        """Return scratch models. Each takes the next so many of `frames` as `sizes` says."""
        request = self._enrolment_request(models, frames, sizes)
        directory, known = self.context.cache.scratch(request.key)
        if not known:
            known["places"] = self._enrol(_scratch_models_job, directory, models, frames, sizes)
        ids = [f"{request.key} {index}" for index in range(len(models))]
        return JobSet(self.context, models, known["places"], ids, frames.label)

    def enrol_as_tables(
        self, models: Sequence[Recording], frames: JobSet, sizes: Sequence[int]
    ) -> Path:
        """As `enrol`, but return the cache entry that holds the models as Kaldi tables."""

        def write(directory: Path) -> None:
            rows = self._enrol(_model_tables_job, directory, models, frames, sizes)
            write_index(directory, (Row(*row) for row in rows))

        return self.context.cache.make(self._enrolment_request(models, frames, sizes), write)

    def _enrolment_request(
        self, models: Sequence[Recording], frames: JobSet, sizes: Sequence[int]
    ) -> Request:
        inputs = [frames.identity, sizes, [[model.key, model.gender] for model in models]]
        return self.request("models", f"the models of {frames.label}", "enrol", digest(inputs))

    def _enrol(
        self,
        job: Callable[[Any], Any],
        directory: Path,
        models: Sequence[Recording],
        frames: JobSet,
        sizes: Sequence[int],
    ) -> list[Any]:
        statistics, edges = self.statistics(frames), np.cumsum([0, *sizes]).tolist()
        tasks = [
            {
                "job": number,
                "directory": str(directory),
                "family": self.description(),
                "statistics": statistics.task(slice(edges[share.start], edges[share.stop])),
                "sizes": sizes[share],
                "keys": [model.key for model in models[share]],
                "genders": [model.gender for model in models[share]],
            }
            for number, share in enumerate(self.context.shares(sizes), start=1)
        ]
        return [x for part in self.context.run(job, tasks, "enrol", len(models)) for x in part]

    def score(
        self, models: JobSet, frames: JobSet, model: Array, test: Array, scratch: bool = False
    ) -> Array:
        """Return the score of each `models[model[i]]` against the test `frames[test[i]]`."""
        pairs, inverse = np.unique(test.astype(np.int64) * len(models) + model, return_inverse=True)

        def run(directory: Path) -> None:
            tests = self.tests(frames)
            used, starts, counts = np.unique(
                pairs // len(models), return_index=True, return_counts=True
            )
            lengths = np.array([frames.recordings[index].num_frames for index in used])
            tasks = []
            # Finding a test's best Gaussians costs about as much as scoring 200 models.
            for share in self.context.shares(lengths * (counts + 200.0)):
                first = starts[share.start]
                wanted = pairs[first : first + counts[share].sum()] % len(models)
                tasks.append(
                    {
                        "family": self.description(),
                        "models": models.places,
                        "tests": tests.task(used[share].tolist()),
                        "counts": counts[share],
                        "wanted": wanted.astype(np.int32),
                    }
                )
            scores = np.concatenate(list(self.context.run(_score_job, tasks, "score", len(pairs))))
            np.save(directory / "scores.npy", scores)

        inputs = [models.identity, frames.identity, pairs]
        request = self.request("scores", f"the scores of {frames.label}", "score", inputs, scratch)
        return np.load(self.context.cache.make(request, run) / "scores.npy")[inverse]


@lru_cache(maxsize=2)
def load_family(description: str) -> Family[Any]:
    """Return the family that `Trained.description` describes."""
    name, options, files = json.loads(description)
    kind = family_class(name)
    arrays = {key: array for file in files for key, array in _read_part(name, *file).items()}
    return kind(build(kind.options_class, options), arrays)


@lru_cache(maxsize=2)  # Cross-fitting pairs one base with the fit of each fold.
def _read_part(family: str, path: str, _identity: str) -> Arrays:
    return read_arrays([Path(path)], family_class(family))


def read_models(family: Family[Any], places: Iterable[Place]) -> Iterator[Arrays]:
    """Yield models from the scratch, or from Kaldi tables."""
    for item in read_items(places):
        yield family.from_tables(item) if "models" in item else item


def write_tables(
    directory: Path, job: int, keys: Iterable[str], items: Iterable[Arrays]
) -> list[Row]:
    """Write each of the items' arrays to an archive of its name, and return the index's rows."""
    rows, archives = [], dict[str, ArchiveWriter]()
    with ExitStack() as files:
        for number, (key, item) in enumerate(zip(keys, items, strict=True)):
            for name in () if number else item:
                archives[name] = files.enter_context(ArchiveWriter(directory / f"{name}.{job}.ark"))
            word = key.replace(" ", "-")  # An augmented copy's key has a space.
            offsets = {name: archives[name].write(word, item[name]) for name in item}
            rows.append(Row(key, {name: f"{name}.{job}.ark:{at}" for name, at in offsets.items()}))
    return rows


def in_batches[T](
    items: Iterable[T], size_of: Callable[[T], int], budget: int, most: float = _BATCH
) -> Iterator[list[T]]:
    """Yield runs of at `most` so many items, whose sizes add up to about `budget` at most."""
    batch, held = [], 0
    for item in items:
        batch.append(item)
        held += size_of(item)
        if held >= budget or len(batch) >= most:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def num_bytes(*items: Arrays) -> int:
    return sum(array.nbytes for item in items for array in item.values())


def _statistics(description: str, items: Items) -> Iterator[Arrays]:
    family = load_family(description)
    for batch in in_batches((item for _, item in items), num_bytes, RECORDINGS_HELD):
        yield from family.accumulate([item["frames"] for item in batch])


def _enrolled(task: dict[str, Any]) -> Iterator[Arrays]:
    family, statistics = load_family(task["family"]), read_items(*task["statistics"])
    own = (list(islice(statistics, size)) for size in task["sizes"])
    speakers = zip(own, task["genders"], strict=True)
    for batch in in_batches(speakers, lambda pair: num_bytes(*pair[0]), RECORDINGS_HELD):
        yield from unstack(family.enrol(*zip(*batch, strict=True)))
        advance(len(batch))


def _scratch_models_job(task: dict[str, Any]) -> list[Place]:
    return write_items(task["directory"], _enrolled(task))


def _model_tables_job(task: dict[str, Any]) -> list[Row]:
    tables = map(load_family(task["family"]).to_tables, _enrolled(task))
    return write_tables(Path(task["directory"]), task["job"], task["keys"], tables)


def _score_job(task: dict[str, Any]) -> Array:
    """`wanted` holds each test's models in turn, in increasing order."""
    family, wanted, (tests, front_end) = load_family(task["family"]), task["wanted"], task["tests"]
    owner = np.repeat(np.arange(len(tests)), task["counts"])
    needed, scores = np.unique(wanted), np.empty(len(wanted))
    models = read_models(family, (task["models"][index] for index in needed))
    for held in in_batches(models, num_bytes, MODELS_HELD, np.inf):
        block, needed = needed[: len(held)], needed[len(held) :]
        scorer = family.scorer(stack(held))
        held.clear()
        places = np.flatnonzero((wanted >= block[0]) & (wanted <= block[-1]))
        used, starts = np.unique(owner[places], return_index=True)
        items = read_items((tests[index] for index in used), front_end)
        work = zip(items, np.split(places, starts[1:]), strict=True)
        rows = np.searchsorted(block, wanted)
        for batch in in_batches(work, lambda pair: num_bytes(pair[0]), RECORDINGS_HELD, np.inf):
            batch_tests = [family.test_from(item) for item, _ in batch]
            done = np.concatenate([where for _, where in batch])
            scores[done] = np.concatenate(scorer(batch_tests, [rows[at] for _, at in batch]))
            advance(len(done))
        del scorer  # Before the next block's models are read.
    return scores
