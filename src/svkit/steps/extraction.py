"""The jobs of stage 1: static features of recordings and their distorted copies."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from svkit.audio.reader import AudioSource
from svkit.config.schema import as_plain, build
from svkit.data.datadir import Utterance
from svkit.errors import UnusableError
from svkit.frontend.distort import Distortion
from svkit.frontend.front_end import FrontEnd
from svkit.frontend.recording import RecordingFeatures, Static, Wanted, compute_features
from svkit.frontend.vad.detect import count_speech
from svkit.io.archive import ArchiveWriter
from svkit.io.commands import require_allowed
from svkit.jobs.progress import advance
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.digests import digest, stamp
from svkit.steps.feature_tables import Row, read_index, write_index
from svkit.steps.noise import load_noises, noise_sources
from svkit.system.conf import Subsystem


@dataclass(frozen=True)
class Variant:
    """Some utterances of a data set, perhaps distorted, and the subsystems that want them."""

    label: str
    keys: frozenset[str]
    distortion: Distortion
    subsystems: Sequence[Subsystem]


def extract(
    context: Context,
    utterances: Sequence[Utterance],
    variants: Sequence[Variant],
    scratch: bool = False,
) -> list[dict[str, Path]]:
    """Return, for each variant, each subsystem's cache entry. A recording is decoded once."""
    conf = context.conf
    sources = {each.key: each.source for each in utterances if each.source}
    states = {key: source_state(source) for key, source in sources.items()}
    requests, outputs = [], []
    for variant in variants:
        noises = noise_sources(variant.distortion, utterances, conf.run.seed)
        inputs = digest(
            [[key, state] for key, state in states.items() if key in variant.keys]
            + [[speaker, source_state(source)] for speaker, source in noises]
        )
        distortion = as_plain(variant.distortion)
        applied = distortion | {"seed": conf.run.seed, "rate": conf.top_rate}
        for subsystem in variant.subsystems:
            front_end = subsystem.front_end
            settings = {
                "features": as_plain(front_end.features),
                "compress_features": subsystem.settings.compress_features,
                "vad": {"reads": front_end.vad_input_names},
                "band": {"needs": subsystem.min_bandwidth, "measured_at": conf.read_rate},
                "distortion": applied if variant.distortion.active else None,
            }
            label = f"the features of {variant.label} for subsystem {subsystem.name}"
            requests.append(Request("features", label, settings, inputs, scratch))
            outputs.append(
                {
                    "variant": variant.label,
                    "front_end": as_plain(front_end),
                    "needs": subsystem.min_bandwidth,
                    "compress": subsystem.settings.compress_features,
                    "distortion": distortion,
                    "noises": [[speaker, vars(source)] for speaker, source in noises],
                    "keys": variant.keys,
                }
            )

    def compute(missing: dict[int, Path]) -> None:
        wanted = [outputs[index] | {"directory": str(path)} for index, path in missing.items()]
        for directory, rows in zip(
            missing.values(), _run(context, utterances, wanted), strict=True
        ):
            write_index(directory, rows)

    read_again: dict[str, str] = {}

    def is_current(entry: Path) -> bool:
        """No file shows that a command prints other audio, or that a missing decoder has come."""
        rows = read_index(entry)
        doubtful = {key for key, row in rows.items() if sources[key].command or not row.digest}
        if unread := doubtful - read_again.keys():
            (found,) = _run(context, utterances, [{"keys": unread}])
            read_again.update((row.key, row.digest or str(row.fault)) for row in found)
        return all(read_again[key] == (rows[key].digest or rows[key].fault) for key in doubtful)

    entries = iter(context.cache.make_all(requests, compute, is_current))
    return [{each.name: next(entries) for each in variant.subsystems} for variant in variants]


def source_state(source: AudioSource) -> list[Any]:
    """Return what changes with a source's audio. Its path is left out, so that it can move."""
    content = source.path if source.command else stamp(source.path)
    return [content, source.channel, source.start, source.end]


def _run(
    context: Context, utterances: Sequence[Utterance], outputs: list[dict[str, Any]]
) -> list[list[Row]]:
    """Return each output's rows. An output that has only `keys` just reads the audio."""
    keys = set().union(*(output["keys"] for output in outputs))
    chosen = [(each, each.source) for each in utterances if each.source and each.key in keys]
    chosen.sort(key=lambda pair: pair[1].path)  # A recording's segments go to one job.
    for _, source in chosen:
        if source.command:
            require_allowed(source.path, context.allow_commands)
    sizes = {path: (stamp(path) or [1])[0] for path in {source.path for _, source in chosen}}
    tasks = [
        {
            "job": number,
            "seed": context.conf.run.seed,
            "read_rate": context.conf.read_rate,
            "top_rate": context.conf.top_rate,
            "allow_commands": context.allow_commands,
            "utterances": [[e.key, e.speaker, vars(source)] for e, source in chosen[share]],
            "outputs": [
                output | {"keys": [e.key for e, _ in chosen[share] if e.key in output["keys"]]}
                for output in outputs
            ],
        }
        for number, share in enumerate(context.shares([sizes[s.path] for _, s in chosen]), 1)
    ]
    job = _features_job if "directory" in outputs[0] else _reading_job
    results = list(context.run(job, tasks, "features", len(chosen)))
    return [[Row(*row) for result in results for row in result[i]] for i in range(len(outputs))]


class _Output:
    """One job's part of one cache entry."""

    def __init__(self, wanted: dict[str, Any], task: dict[str, Any], stack: ExitStack) -> None:
        self.variant, self.keys = wanted["variant"], set(wanted["keys"])
        self.front_end = build(FrontEnd, wanted["front_end"])
        self.distortion, self.needs = build(Distortion, wanted["distortion"]), wanted["needs"]
        self.rows: list[Row] = []
        self._archives, self._compress = {}, wanted["compress"]
        for table in ("feats", *self.front_end.vad_input_names):
            file = Path(wanted["directory"], f"{table}.{task['job']}.ark")
            self._archives[table] = file.name, stack.enter_context(ArchiveWriter(file))

    def add(self, key: str, found: RecordingFeatures, static: Static) -> None:
        fault = str(static.fault) if static.fault else None
        row = Row(key, fault=fault, digest=found.digest, rate=found.rate, notes=found.notes)
        if static.features is not None and static.vad_inputs:
            arrays = {"feats": static.features, **static.vad_inputs}
            shift = self.front_end.features.frame_shift_ms / 1000
            places = {}
            for table, (name, archive) in self._archives.items():
                # A VAD's thresholds would turn rounding into other decisions.
                offset = archive.write(key, arrays[table], self._compress and table == "feats")
                places[table] = f"{name}:{offset}"
            row = row._replace(
                places=places,
                num_frames=len(static.features),
                width=static.features.shape[1],
                speech_seconds=count_speech(arrays["energy"]) * shift,
            )
        self.rows.append(row._replace(bandwidth=static.bandwidth))


def _features_job(task: dict[str, Any]) -> list[list[Row]]:
    with ExitStack() as stack:
        outputs = [_Output(wanted, task, stack) for wanted in task["outputs"]]
        listed = {wanted["variant"]: wanted["noises"] for wanted in task["outputs"]}
        noises = {
            variant: load_noises(sources, task["top_rate"], task["allow_commands"])
            for variant, sources in listed.items()
        }
        for key, speaker, source in task["utterances"]:
            others: dict[str, list[np.ndarray]] = {
                variant: [samples for who, samples in loaded if who != speaker]
                for variant, loaded in noises.items()
            }
            own = [output for output in outputs if key in output.keys]
            wanted = [Wanted(o.front_end, o.needs, o.distortion, others[o.variant]) for o in own]
            try:
                found = _computed(task, key, source, wanted)
            except UnusableError as error:
                for output in own:
                    output.rows.append(Row(key, fault=str(error)))
            else:
                for output, static in zip(own, found.static, strict=True):
                    output.add(key, found, static)
            advance()
    return [output.rows for output in outputs]


def _reading_job(task: dict[str, Any]) -> list[list[Row]]:
    rows = []
    for key, _, source in task["utterances"]:
        try:
            rows.append(Row(key, digest=_computed(task, key, source, []).digest))
        except UnusableError as error:
            rows.append(Row(key, fault=str(error)))
        advance()
    return [rows]


def _computed(
    task: dict[str, Any], key: str, source: dict[str, Any], wanted: Sequence[Wanted]
) -> RecordingFeatures:
    return compute_features(
        AudioSource(**source),
        wanted,
        read_rate=task["read_rate"],
        distortion_rate=task["top_rate"],
        seed=(task["seed"], key),
        allow_commands=task["allow_commands"],
    )
