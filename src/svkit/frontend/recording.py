"""From one recording's audio to its static features, for any number of front ends at once.

Stage 1, the feature tools and the Python API all call `compute_features`.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from svkit.arrays import Array, Arrays, item_rng
from svkit.audio.reader import Audio, AudioSource, audio_digest, read_audio, resample
from svkit.errors import UnusableError
from svkit.frontend.bandwidth import measure_bandwidth
from svkit.frontend.distort import Distortion, distort
from svkit.frontend.frames import framing
from svkit.frontend.front_end import FrontEnd, analyse_together

_CLEAN = Distortion()


@dataclass(frozen=True)
class Wanted:
    """Features to compute: by which front end, and of the recording or of a distorted copy."""

    front_end: FrontEnd
    min_bandwidth: float = 0.0
    """With less bandwidth than this, in Hz, nothing is computed."""
    distortion: Distortion | None = None
    noises: Sequence[Array] = ()
    """What the distortion's noise is cut from, at `compute_features`'s `distortion_rate`."""


@dataclass(frozen=True)
class Static:
    """The static features for one `Wanted`. With neither them nor a `fault`, the band is absent."""

    bandwidth: float
    """In Hz, after any distortion."""
    features: Array | None = None
    """float32 (frames, dim)."""
    vad_inputs: Arrays | None = None
    """What `FrontEnd.detect` reads, one row a frame. It always has the raw log `energy`."""
    fault: UnusableError | None = None

    def checked(self) -> tuple[Array, Arrays]:
        """Return the features and the VAD's inputs of audio that has the band, or raise `fault`."""
        if self.fault:
            raise self.fault
        assert self.features is not None and self.vad_inputs is not None
        return self.features, self.vad_inputs


@dataclass(frozen=True)
class RecordingFeatures:
    """What is known of a recording once it has been read."""

    digest: str
    """Of its samples, to recognise the same audio in another file."""
    rate: int
    notes: tuple[str, ...]
    static: list[Static]
    """One for each `Wanted`."""
    other_digest: str = ""
    """Of the other channel's samples, if a VAD has read them."""


def compute_features(
    source: AudioSource | Audio,
    wanted: Sequence[Wanted],
    *,
    read_rate: int,
    distortion_rate: int = 0,
    seed: tuple[int, str] = (0, ""),
    allow_commands: bool = False,
    measure: bool = True,
) -> RecordingFeatures:
    """Decode a recording once, at `read_rate` at most, and compute all that is `wanted`.

    Equal features are computed once, and are then the same array. `seed` is the conf's seed and
    the utterance id, from which distortions are drawn. Without `measure`, digests are empty and the
    bandwidth is taken to be half the rate. Raises UnusableError if the audio cannot be read.
    """
    audio = source
    if isinstance(audio, AudioSource):
        both = any(each.front_end.needs_other_channel for each in wanted)
        audio = read_audio(
            audio, max_rate=read_rate, other_channel=both, allow_commands=allow_commands
        )
    bandwidth = measure_bandwidth(audio.samples, audio.rate) if measure else audio.rate / 2

    by_distortion = defaultdict(list)
    for index, each in enumerate(wanted):
        by_distortion[each.distortion or _CLEAN].append(index)
    results: dict[int, Static] = {}
    for distortion, indices in by_distortion.items():
        # Noise above the speech adds no bandwidth.
        left = min(bandwidth * distortion.speed, distortion.high_freq or math.inf)
        found = {index: Static(left) for index in indices}
        if chosen := [index for index in indices if left >= wanted[index].min_bandwidth]:
            copy = audio
            if distortion.active:
                copy = _distorted(
                    audio, distortion, distortion_rate, seed, wanted[chosen[0]].noises
                )
            found |= _analysed(copy, left, {i: wanted[i].front_end for i in chosen})
        results |= found

    digest, other_digest = (
        audio_digest(samples) if measure and samples is not None else ""
        for samples in (audio.samples, audio.other_channel)
    )
    static = [results[index] for index in range(len(wanted))]
    return RecordingFeatures(digest, audio.rate, audio.notes, static, other_digest)


def _at_rate(audio: Audio, rate: int) -> Audio:
    other = None if audio.other_channel is None else resample(audio.other_channel, audio.rate, rate)
    return Audio(resample(audio.samples, audio.rate, rate), rate, other)


def _distorted(
    audio: Audio, distortion: Distortion, rate: int, seed: tuple[int, str], noises: Sequence[Array]
) -> Audio:
    # The SNR is no part of the seed, so a sweep over it scales the very same noise.
    rng = item_rng(*seed, f"{distortion.speed} {distortion.rt60}")
    audio = _at_rate(audio, rate)
    other = audio.other_channel if distortion.speed == 1 else None
    return Audio(distort(audio.samples, rate, distortion, rng, noises), rate, other)


def _analysed(audio: Audio, bandwidth: float, front_ends: dict[int, FrontEnd]) -> dict[int, Static]:
    """Return the features of numbered front ends, in one pass over the audio for each framing."""
    by_framing = defaultdict(list)
    for index, front_end in front_ends.items():
        by_framing[framing(front_end.features)].append(index)
    at_rate = cache(lambda rate: _at_rate(audio, rate))
    results: dict[int, Static] = {}
    for indices in by_framing.values():
        group = [front_ends[index] for index in indices]
        resampled = at_rate(group[0].features.sample_rate)
        try:
            found = analyse_together(group, resampled.samples, resampled.other_channel)
            results |= {i: Static(bandwidth, *each) for i, each in zip(indices, found, strict=True)}
        except UnusableError as error:
            results |= dict.fromkeys(indices, Static(bandwidth, fault=error))
    return results
