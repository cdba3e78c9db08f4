"""What a corpus holds, and what in it would spoil a run. Nothing is written or changed."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

from svkit.audio.reader import AudioSource
from svkit.data.corpus import Corpus
from svkit.errors import SvkitError
from svkit.io.commands import require_allowed
from svkit.jobs.runner import Jobs

type Record = dict[str, Any]

NARROW_HZ = 6400  # Wide-band coders keep 7 kHz.
CLIPPED_SHARE = 0.001
LITTLE_SPEECH_SECONDS = 2.0

_TASK_SIZE = 32


def audit_corpus(
    corpus: Corpus,
    measure: Callable[[list[Record]], list[Record]],
    jobs: Jobs,
    *,
    has_speakers: bool = True,
    allow_commands: bool = False,
) -> Record:
    """Return the audit of a corpus as JSON values; docs/audio.md lists the keys.

    `measure` is the job: it turns the fields of each AudioSource into measurements or a `reason`.
    """
    audible = [(item, item.source) for item in corpus.utterances if item.source]
    if not audible:
        raise SvkitError(
            f"{corpus.root} has features but no audio to audit; "
            "check it with `svkit validate-data-dir` and `svkit feat-to-shape`"
        )
    for _, source in audible:
        if source.command:
            require_allowed(source.path, allow_commands)
    audible.sort(key=lambda pair: pair[1].path)

    tasks = _tasks(source for _, source in audible)
    with tempfile.TemporaryDirectory(prefix="svkit-check-") as logs:
        parts = jobs.run(measure, tasks, Path(logs), "check", total=len(audible))
        results = [result for part in parts for result in part]
    recordings, excluded = [], list(corpus.excluded)
    for (item, _), result in zip(audible, results, strict=True):
        if "reason" in result:
            excluded.append({"path": item.label, **result})
        else:
            speaker = item.speaker if has_speakers else None
            labels = {"speaker": speaker, "session": item.session, "gender": item.gender}
            recordings.append({"path": item.label, "key": item.key, **labels, **result})
    return _summarise(recordings, excluded)


def _tasks(sources: Iterable[AudioSource]) -> list[list[Record]]:
    """Return small batches that keep a recording's segments together, so it is decoded once."""
    tasks: list[list[Record]] = []
    for source in sources:
        if not tasks or (len(tasks[-1]) >= _TASK_SIZE and tasks[-1][-1]["path"] != source.path):
            tasks.append([])
        tasks[-1].append(asdict(source))
    return tasks


def _summarise(recordings: list[Record], excluded: list[dict[str, str]]) -> Record:
    speakers = _grouped(recordings, "speaker")
    copies = [group for group in _grouped(recordings, "digest").values() if len(group) > 1]
    sessions = {name: len({r["session"] for r in group}) for name, group in speakers.items()}

    def counts(field: str, rows: Iterable[Record] = recordings) -> dict[str, int]:
        return dict(Counter(str(row[field] or "unknown") for row in rows).most_common())

    return {
        "num_recordings": len(recordings),
        "num_speakers": len(speakers),
        "hours": sum(row["seconds"] for row in recordings) / 3600,
        "speech_hours": sum(row["speech_seconds"] for row in recordings) / 3600,
        "codings": counts("coding"),
        "rates": counts("rate"),
        "channels": counts("channels"),
        "genders": counts("gender", (group[0] for group in speakers.values())),
        "seconds": _spread(row["seconds"] for row in recordings),
        "speech_seconds": _spread(row["speech_seconds"] for row in recordings),
        "bandwidth": _spread(row["bandwidth"] for row in recordings),
        "clipped": _spread(row["clipped"] for row in recordings),
        "files_per_speaker": _spread(map(len, speakers.values())),
        "sessions_per_speaker": _spread(sessions.values()),
        "findings": _findings(recordings, speakers, sessions, copies),
        "duplicates": [[row["path"] for row in group] for group in copies],
        "excluded": sorted(excluded, key=lambda entry: entry["path"]),
        "recordings": recordings,
    }


def _findings(
    recordings: list[Record],
    speakers: dict[str, list[Record]],
    sessions: dict[str, int],
    copies: list[list[Record]],
) -> list[Record]:
    """Return what deserves a look, gravest first: `kind`, `message` and the `items` concerned."""
    found: list[Record] = []

    def add(kind: str, message: str, items: Iterable[str]) -> None:
        if items := list(items):
            found.append({"kind": kind, "message": message, "items": items})

    def copied(across_speakers: bool) -> Iterable[str]:
        for group in copies:
            if (len({row["speaker"] for row in group}) > 1) == across_speakers:
                yield " = ".join(row["path"] for row in group)

    add(
        "duplicate_across_speakers",
        "the same audio under different speakers; a label is wrong, so remove the copies",
        copied(True),
    )
    add(
        "duplicate",
        "the same audio more than once; it would match itself, so remove the copies",
        copied(False),
    )
    for note in sorted({note for row in recordings for note in row["notes"]}):
        add("note", note, (row["path"] for row in recordings if note in row["notes"]))
    add(
        "narrow_band",
        f"narrow-band audio, with nothing above {NARROW_HZ} Hz; expect more errors",
        (
            f"{row['path']} ({row['bandwidth']:.0f} Hz, sampled at {row['rate']} Hz)"
            for row in recordings
            if row["bandwidth"] < NARROW_HZ
        ),
    )
    add(
        "clipped",
        f"clipped in over {CLIPPED_SHARE:.1%} of samples; record at a lower level if you can",
        (f"{r['path']} ({r['clipped']:.1%})" for r in recordings if r["clipped"] > CLIPPED_SHARE),
    )
    add(
        "little_speech",
        f"under {LITTLE_SPEECH_SECONDS:g} s of speech, which gives unreliable scores",
        (
            f"{row['path']} ({row['speech_seconds']:.1f} s)"
            for row in recordings
            if row["speech_seconds"] < LITTLE_SPEECH_SECONDS
        ),
    )
    add(
        "one_file",
        "speakers with one recording, who can give no target trial",
        (name for name, group in speakers.items() if len(group) == 1),
    )
    add(
        "one_session",
        "speakers with one known session, whose target trials will be too easy",
        (name for name, group in speakers.items() if len(group) > 1 and sessions[name] == 1),
    )
    return found


def _grouped(recordings: list[Record], field: str) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for row in recordings:
        if row[field] is not None:
            groups[row[field]].append(row)
    return groups


def _spread(values: Iterable[float]) -> Record | None:
    ordered = sorted(values)
    return {"min": ordered[0], "median": median(ordered), "max": ordered[-1]} if ordered else None
