"""LibriSpeech, which has no trial list of its own: trials are generated across chapters."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from svkit.audio.reader import AudioSource
from svkit.corpora.download import Archive, fetch
from svkit.corpora.published import PublishedCorpus
from svkit.data.corpus import Corpus, folder_genders
from svkit.data.datadir import Utterance, labelled_genders
from svkit.data.generate import by_speaker, generate_protocol
from svkit.data.options import ProtocolOptions
from svkit.data.walk import find_audio
from svkit.errors import SvkitError, UsageError
from svkit.warning_codes import add_prefix

log = logging.getLogger(__name__)

MIRROR = "https://www.openslr.org/resources"
ARCHIVES = {
    "dev-clean-2": Archive("31/dev-clean-2.tar.gz", "6d7ab67ac6a1d2c993d050e16d61080d", 126046265),
    "train-clean-5": Archive(
        "31/train-clean-5.tar.gz", "5df7d4e78065366204ca6845bb08f490", 332954390
    ),
    "dev-clean": Archive("12/dev-clean.tar.gz", "42e2234ba48799c1f50f24a7926300a1", 337926286),
    "test-clean": Archive("12/test-clean.tar.gz", "32fa31d27d2e1cad72775fee3f4849a9", 346663984),
    "train-clean-100": Archive(
        "12/train-clean-100.tar.gz", "2a93770f6d5c6c964bc36631d331a522", 6387309499
    ),
}
_MINI = "train-clean-5,dev-clean-2"
_STEM = re.compile(r"\d+-\d+-\d+")


def download(root: Path, parts: str, mirror: str = MIRROR) -> None:
    """Unpack `parts`, which are `mini` or a list with commas, into `root` unless they are there."""
    names = (_MINI if parts == "mini" else parts).split(",")
    if unknown := [name for name in names if name not in ARCHIVES]:
        raise UsageError(f"--download takes mini or some of {','.join(ARCHIVES)}, not {unknown[0]}")
    for name in names:
        fetch(mirror, ARCHIVES[name], root)


def read_librispeech(
    root: Path, eval_parts: Sequence[str], options: ProtocolOptions, seed: int
) -> PublishedCorpus:
    """Train on the `train-*` parts and evaluate on `eval_parts`, by default `test-*` or `dev-*`.

    `dev-*` parts that are not evaluated are the development set. A corpus without parts of both
    kinds is split by speaker.
    """
    corpus, parts = _read_tree(root)
    for name, items in sorted(parts.items()):
        speakers = f"{len(by_speaker(items)):,} speakers"
        log.info("%s: %s recordings of %s", name, f"{len(items):,}", speakers)
    if unknown := [name for name in eval_parts if name not in parts]:
        raise SvkitError(f"{root} has no part {unknown[0]}, only {', '.join(sorted(parts))}")

    def named(prefix: str) -> list[str]:
        return [name for name in sorted(parts) if name.lower().startswith(prefix)]

    def within(names: Sequence[str]) -> list[Utterance]:
        return list({item.key: item for name in names for item in parts[name]}.values())

    evaluated = within(eval_parts or named("test-") or named("dev-"))
    people = {item.speaker for item in evaluated}
    train, dev = (
        [u for u in within(named(p)) if u.speaker not in people] for p in ("train-", "dev-")
    )
    if not evaluated or not (train or eval_parts):
        return PublishedCorpus(corpus)
    evaluation, warnings = generate_protocol(evaluated, options, seed)
    development = None
    if dev and train:
        development, said = generate_protocol(dev, options, seed, what="development")
        warnings += [add_prefix("Development trials: ", text) for text in said]
    return PublishedCorpus(corpus, evaluation, train or None, development, warnings=warnings)


def _read_tree(root: Path) -> tuple[Corpus, dict[str, list[Utterance]]]:
    """Return the corpus and its parts. The mini parts repeat recordings of the others."""
    if not root.exists():
        raise SvkitError(f"--corpus {root} does not exist; check the path, or add --download mini")
    found = find_audio(root)
    by_part: dict[Path, dict[str, str]] = defaultdict(dict)
    for parts in found.files:
        if len(parts) > 2 and _STEM.fullmatch(stem := parts[-1].rpartition(".")[0]):
            by_part[found.root.joinpath(*parts[:-3])][stem] = found.path(parts)
        else:
            found.exclude(parts, "it is not <speaker>/<chapter>/<speaker>-<chapter>-<number>")
    if not by_part:
        raise SvkitError(f"{root} has no files such as dev-clean/84/121123/84-121123-0000.flac")
    genders = folder_genders(root)
    speakers = {key.partition("-")[0] for paths in by_part.values() for key in paths}
    for table in sorted({folder.parent / "SPEAKERS.TXT" for folder in by_part}):
        genders |= labelled_genders(table, speakers) if table.is_file() else {}
    utterances = {}
    for key, path in sorted(pair for paths in by_part.values() for pair in paths.items()):
        speaker, chapter, _ = key.split("-")
        utterances[key] = Utterance(key, speaker, AudioSource(path), chapter, genders.get(speaker))
    named = {folder.name: [utterances[key] for key in paths] for folder, paths in by_part.items()}
    return Corpus(found.root, list(utterances.values()), found.excluded), named
