"""List the speakers in a store."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from svkit.api.speakers import SpeakerStore
from svkit.report.tables import Cell, text_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", type=Path, metavar="STORE", help="the speaker store")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    parser.add_argument("--recordings", action="store_true", help="list each one's recordings")


def run(args: argparse.Namespace) -> None:
    store = SpeakerStore(args.store)
    items = [asdict(each) for each in store.speakers()]
    titles = {"num_recordings": "recordings", "bandwidth": "bandwidth (Hz)"}
    if args.recordings:
        names = [each["name"] for each in items]
        items = [{"name": name} | asdict(each) for name in names for each in store.recordings(name)]
        titles = {"digest": "digest", "label": "file"}
    if args.json:
        print(json.dumps(items, indent=2))
        return
    rows: list[list[Cell]] = []
    for each in items:
        first, last = (round(v) if isinstance(v := each[key], float) else v for key in titles)
        rows.append([each["name"], first, f"{each['speech_seconds']:.1f}", last])
    first, last = titles.values()
    print(text_table(["name", first, "speech (s)", last], rows), end="")
