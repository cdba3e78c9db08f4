"""Remove the cached results that nothing in a work directory uses.

Earlier settings leave their results in exp/cache, so that going back to them costs little.
Models that later runs replaced stay in exp/previous_models, because speaker stores may need them.
"""

import argparse
import json
import shutil
from pathlib import Path

from svkit.errors import SvkitError
from svkit.run import work_dir
from svkit.run.cache import CACHE, ENTRY_NAME, MANIFEST, REQUESTS, read_json
from svkit.run.out_dir import OUT_DIRS, STEP_FILE
from svkit.run.saved_options import read_saved
from svkit.system.previous_models import PREVIOUS_MODELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    parser.add_argument(
        "--models",
        action="store_true",
        help="also remove the previous models; speaker stores made with them stop working",
    )
    parser.add_argument("work", type=Path, nargs="?", default=Path(), metavar="WORK_DIR")


def run(args: argparse.Namespace) -> None:
    cache, total = args.work / CACHE, 0
    if not cache.is_dir():
        raise SvkitError(f"there is no {cache.absolute()}; give a work directory")
    with work_dir.taken(args.work):
        used = _used(args.work)
        for entry in sorted(cache.iterdir()):
            if entry.name not in used and (manifest := read_json(entry / MANIFEST)):
                total += sum(size for size, *_ in manifest["files"].values())
                print(f"{entry.name}: {manifest['label']}")
                if not args.dry_run:
                    shutil.rmtree(entry)
        for request in (cache / REQUESTS).glob("*"):
            if not (cache / (read_json(request) or {"entry": "-"})["entry"]).exists():
                request.unlink()
        for model in _list_previous_models(args.work):
            if not args.models:
                print(f"Kept {model}; --models removes it")
                continue
            total += model.stat().st_size
            print(f"{model}: a previous model")
            if not args.dry_run:
                model.unlink()
    print(f"{'Would free' if args.dry_run else 'Freed'} {total / 1e6:,.1f} MB")


def _list_previous_models(work: Path) -> list[Path]:
    """Return the previous models, except the one that `run.yaml` saves as `--model`."""
    work = work.resolve()
    models = sorted((work / PREVIOUS_MODELS).glob("*.svkit"))
    saved_model = read_saved(work, ["model"]).get("model") if models else None
    return [path for path in models if path != saved_model]


def _used(work: Path) -> set[str]:
    """Return the entries that a step's record or an scp file names, here or in an out-dir."""
    listed = work / CACHE / OUT_DIRS
    lines = listed.read_text().splitlines() if listed.exists() else []
    outside = {listed.parent / json.loads(line) for line in lines}
    return {
        name
        for folder in (work / work_dir.DATA, work / work_dir.EXP, *outside)
        for pattern in (STEP_FILE, "*.scp")
        for file in folder.rglob(pattern)
        for name in ENTRY_NAME.findall(file.read_text("utf-8", "replace"))
    }
