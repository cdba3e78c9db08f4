"""The recordings that babble and users' own noise are made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from svkit.arrays import Array, item_seed
from svkit.audio.reader import AUDIO_SUFFIXES, AudioSource, read_audio, resample
from svkit.data.datadir import Utterance
from svkit.errors import SvkitError, UnusableError
from svkit.frontend.distort import Distortion

_MAX_FILES = 100
_SECONDS_HELD = 3600


def noise_sources(
    distortion: Distortion, utterances: Sequence[Utterance], seed: int
) -> Sequence[tuple[str | None, AudioSource]]:
    """Return a seeded choice of (speaker, recording). Babble is the data set's own speech."""
    if distortion.noisy and distortion.noise == "babble":
        shuffled = sorted(utterances, key=lambda each: item_seed(seed, "babble", each.key))
        voices = {each.speaker: each.source for each in shuffled if each.source}
        return [*voices.items()][: 4 * distortion.talkers]
    if not distortion.noise_path:
        return []
    root = Path(distortion.noise_path)
    files = [root] if root.is_file() else [
        file
        for file in root.rglob("[!.]*")
        if file.suffix.lower() in AUDIO_SUFFIXES and file.is_file()
    ]  # fmt: skip
    if not files:
        raise SvkitError(
            f"there is no audio file at the noise_file {distortion.noise_path}; "
            "a relative path starts from the conf's folder, or with --set from the current one"
        )
    files.sort(key=lambda file: item_seed(seed, "noise", str(file.relative_to(root))))
    return [(None, AudioSource(str(file))) for file in files[:_MAX_FILES]]


def load_noises(
    sources: Sequence[Sequence[Any]], rate: int, allow_commands: bool
) -> list[tuple[str | None, Array]]:
    """Return (speaker, samples at `rate`) for what `noise_sources` gave, in its plain form."""
    loaded = []
    for speaker, source in sources:
        try:
            audio = read_audio(AudioSource(**source), max_rate=rate, allow_commands=allow_commands)
        except UnusableError as error:
            if speaker is None:
                raise SvkitError(f"noise file {source['path']}: {error}; remove it") from None
            continue  # The data set's own features name this recording.
        kept = audio.samples[: _SECONDS_HELD * audio.rate // len(sources)].copy()
        loaded.append((speaker, resample(kept, audio.rate, rate)))
    return loaded
