"""Audit a corpus before a run: rates, bandwidth, channels, clipping, speech and duplicates.

Reads every recording as a run would, and changes nothing. The exit status is 0 whatever is
found, unless no recording at all is usable. A folder without speakers may have any layout.

With --model, it also lists the files that are probably under the wrong speaker, and the speakers
who are probably one person.
"""

import argparse
import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from svkit.cli._data import add_corpus, labels_from
from svkit.cli._measuring import measure_all
from svkit.cli._options import positive
from svkit.data.audit import Record, audit_corpus
from svkit.data.corpus import NoSpeakersError, list_recordings, load_corpus
from svkit.errors import SvkitError
from svkit.jobs.runner import Jobs

log = logging.getLogger(__name__)

_SHOWN = 5
_COUNTS = {
    "codings": "formats",
    "rates": "rates (Hz)",
    "channels": "channels",
    "genders": "genders",
}
_SPREADS = {
    "seconds": ("length (s)", ".1f"),
    "speech_seconds": ("net speech (s)", ".1f"),
    "bandwidth": ("bandwidth (Hz)", ".0f"),
    "clipped": ("clipped samples", ".2%"),
    "files_per_speaker": ("files per speaker", "g"),
    "sessions_per_speaker": ("sessions per speaker", "g"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus(parser)
    parser.add_argument("--model", type=Path, help="check the speaker labels with this model.svkit")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    parser.add_argument(
        "--all", action="store_true", help=f"list every case of a finding, not the first {_SHOWN}"
    )
    parser.add_argument("--nj", type=positive, help="parallel jobs (default: the cores available)")
    parser.add_argument(
        "--allow-commands", action="store_true", help="run the entries of wav.scp that are commands"
    )


def run(args: argparse.Namespace) -> None:
    try:
        corpus, has_speakers = load_corpus(args.corpus, labels_from(args)), True
    except NoSpeakersError as error:
        if args.model:
            raise
        log.info("Checking without speakers, which a run would need: %s.", error)
        corpus, has_speakers = list_recordings(args.corpus, args.column or ()), False
    labels = None
    if args.model:
        from svkit.api.labels import check_labels
        from svkit.api.verifier import Verifier

        how = {"nj": args.nj, "allow_commands": args.allow_commands}
        labels = asdict(check_labels(Verifier(args.model), corpus, **how))
    with Jobs(nj=args.nj) as jobs:
        audit = audit_corpus(
            corpus, measure_all, jobs, has_speakers=has_speakers, allow_commands=args.allow_commands
        )
    if labels:
        audit["labels"] = labels
    if args.json:
        print(json.dumps(audit, indent=2))
    else:
        for line in (*_summary(audit), *_findings(audit, None if args.all else _SHOWN)):
            print(line)
    if not audit["num_recordings"]:
        raise SvkitError(f"no recording in {args.corpus} is usable; the audit gives the reasons")


def _summary(audit: Record) -> Iterator[str]:
    speakers = f"{audit['num_speakers']:,}" if audit["num_speakers"] else "unknown"
    yield (
        f"Usable recordings: {audit['num_recordings']:,}. Speakers: {speakers}. "
        f"Audio: {_duration(audit['hours'])}, with {_duration(audit['speech_hours'])} of speech."
    )
    if not audit["num_recordings"]:
        return
    yield ""
    for key, title in _COUNTS.items():
        if audit[key]:
            yield f"{title:<22}" + ", ".join(f"{name} ({n:,})" for name, n in audit[key].items())
    yield ""
    yield f"{'':<22}{'least':>9}{'median':>9}{'most':>9}"
    for key, (title, style) in _SPREADS.items():
        if audit[key]:
            yield f"{title:<22}" + "".join(f"{value:>9{style}}" for value in audit[key].values())


def _findings(audit: Record, limit: int | None) -> Iterator[str]:
    unusable = [f"{entry['path']}: {entry['reason']}" for entry in audit["excluded"]]
    lists = [("unusable, and would be left out", unusable)] if unusable else []
    if labels := audit.get("labels"):
        yield from _doubts(labels, {entry["path"] for entry in audit["excluded"]})
    lists += [(finding["message"], finding["items"]) for finding in audit["findings"]]
    for message, items in lists:
        yield ""
        yield f"{len(items):,} x {message}:"
        # Every file that is left out is named.
        shown = items if items is unusable else items[:limit]
        yield from (f"  {item}" for item in shown)
        if len(shown) < len(items):
            yield f"  and {len(items) - len(shown):,} more (--all lists them)"
    if not lists:
        yield from ("", f"No {'other ' * bool(labels)}problems found.")


def _doubts(labels: Record, unusable: set[str]) -> Iterator[str]:
    wrong, pairs = labels["mislabelled"], labels["one_person"]
    yield ""
    yield f"{len(wrong):,} of {labels['num_checked']:,} files are probably under the wrong speaker."
    for each in wrong:
        like = f"more like {each['resembles']}" if each["resembles"] else "like no other speaker"
        yield f"  {each['path']}: unlike {each['speaker']}, and {like} (llr {each['llr']:.1f})"
    yield f"{len(pairs):,} pairs of speakers are probably one person."
    yield from (f"  {' and '.join(each['speakers'])} (llr {each['llr']:.1f})" for each in pairs)
    for each in labels["excluded"]:
        if each["path"] not in unusable:
            yield f"The model cannot use {each['path']}: {each['reason']}"


def _duration(hours: float) -> str:
    return f"{hours:,.1f} h" if hours >= 1 else f"{hours * 60:.1f} min"
