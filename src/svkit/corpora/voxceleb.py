"""VoxCeleb1, unpacked into one `wav` folder or into `dev` and `test`, with its three lists."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from svkit.audio.reader import AUDIO_SUFFIXES, AudioSource
from svkit.corpora.published import PublishedCorpus, compare_counts
from svkit.data.corpus import Corpus
from svkit.data.datadir import Utterance, labelled_genders
from svkit.data.generate import by_speaker
from svkit.data.names import Names, label_warnings, read_protocol
from svkit.data.walk import audio_stem, find_audio
from svkit.errors import SvkitError
from svkit.io.fields import as_key

log = logging.getLogger(__name__)

# Each list's files, the cleaned one first, with their numbers of trials. O has the 40 test
# speakers; E (extended) and H (hard) have the development speakers too.
LISTS = {
    "O": {"veri_test2.txt": 37_611, "veri_test.txt": 37_720, "voxceleb1_test_v2.txt": 37_720},
    "E": {"list_test_all2.txt": 579_818, "list_test_all.txt": 581_480},
    "H": {"list_test_hard2.txt": 550_894, "list_test_hard.txt": 552_536},
}
_META = "vox1_meta.csv"
_SPEAKER = re.compile(r"id\d{5}", re.IGNORECASE)
_ELSEWHERE = "train elsewhere: give --train-corpus, --model or a pretrained network's --config"


def read_voxceleb(root: Path, lists: Sequence[str] | None, trains_here: bool) -> PublishedCorpus:
    """Return the corpus with `lists`, or by default with all that are there and can be scored.

    With `trains_here`, the run has nothing but this corpus to train on.
    """
    corpus, texts = _read_tree(root)
    if lists is not None and not lists:
        return PublishedCorpus(corpus)
    files = {name: next(filter(texts.__contains__, LISTS[name]), "") for name in LISTS}
    if lists is None:
        lists = ["O", *(name for name in "EH" if files[name])]
        if trains_here and lists[1:]:
            others = " and ".join(lists[1:])
            log.info(
                "Training takes the speakers of %s; to score them too, %s.", others, _ELSEWHERE
            )
            lists = ["O"]
    takes_all = set(lists) != {"O"}
    if takes_all and trains_here:
        raise SvkitError(f"the E and H lists leave no speaker of {root} to train on; {_ELSEWHERE}")
    counts = {"speakers": len(by_speaker(corpus.utterances)), "files": len(corpus.utterances)}
    warnings = compare_counts("VoxCeleb1", counts, [1251, 153_516])
    if _META not in texts:
        warnings.append(f"There is no {_META} in or beside the corpus, so genders are unknown.")
    if takes_all:
        warnings.append(
            "The E and H lists include VoxCeleb1's development speakers. Their error rates are "
            "optimistic for a network or model that was trained on those."
        )
    names, protocols = Names(corpus), {}
    for name in lists:
        if not (file := files[name]):
            raise SvkitError(
                f"there is none of {', '.join(LISTS[name])} in or beside {root}; put one there, or "
                "give a list with --trials"
            )
        protocols[name] = protocol = read_protocol(texts[file], names)
        warnings += compare_counts(file, {"trials": len(protocol.trials)}, [LISTS[name][file]])
        warnings += label_warnings(protocol)
    return PublishedCorpus(
        corpus,
        protocols.pop(lists[0]),
        warnings=warnings,
        is_listed=True,
        further=protocols,
        leaves_no_training=takes_all,
    )


def _read_tree(root: Path) -> tuple[Corpus, dict[str, Path]]:
    """Return the corpus, and the lists and metadata in or beside it by their file names."""
    found = find_audio(root, AUDIO_SUFFIXES | {".txt", ".csv"})
    names = {_META, *(file for files in LISTS.values() for file in files)}
    texts = {name: path for name in names if (path := found.root.parent / name).is_file()}
    texts |= {p[-1].lower(): Path(found.path(p)) for p in found.files if p[-1].lower() in names}
    folders = {parts[-3] for parts in found.files if len(parts) > 2}
    genders = labelled_genders(texts[_META], folders) if _META in texts else {}
    utterances: dict[str, Utterance] = {}
    for parts in found.files:
        if (stem := audio_stem(parts[-1])) == parts[-1]:
            continue
        if len(parts) < 3 or not _SPEAKER.fullmatch(speaker := parts[-3]):
            found.exclude(parts, "it is not in a folder <speaker id>/<video id>")
            continue
        key, source = as_key(f"{speaker}-{parts[-2]}-{stem}"), AudioSource(found.path(parts))
        item = Utterance(key, speaker, source, as_key(parts[-2]), genders.get(speaker))
        if (first := utterances.setdefault(key, item)) is not item:
            found.exclude(parts, f"it is another copy of {first.label}")
    if not utterances:
        raise SvkitError(f"{root} has no recordings such as wav/id10270/<video id>/00001.wav")
    corpus = Corpus(found.root, [utterances[key] for key in sorted(utterances)], found.excluded)
    return corpus, texts
