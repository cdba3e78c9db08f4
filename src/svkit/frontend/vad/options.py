"""The conf section `vad`."""

from dataclasses import dataclass
from typing import Literal

from svkit.config.schema import option


@dataclass(frozen=True)
class VadOptions:
    """Which frames count as speech."""

    method: Literal["energy", "gmm", "parametric", "kaldi", "none"] = option(
        "energy", "The detector; where it cannot work, energy stands in and the report counts it."
    )
    min_frames: int = option(
        10, "A recording with fewer frames of speech is left out.", low=1, high=100_000
    )
    padding_ms: float = option(
        0.0, "Also keep what is this near to speech, except digital silence.", low=0, high=60_000
    )
    range_db: float = option(
        35.0, "energy: keep frames within this of the loudest speech.", low=1, high=80
    )
    margin_db: float = option(
        6.0, "energy: keep frames at least this far above the background.", low=0, high=60
    )
    alpha: float = option(
        1.0, "gmm: share of the middle Gaussian to keep if it lies near the top.", low=0, high=1
    )
    noise_frames: int = option(
        10, "parametric: leading frames that model the noise.", low=2, high=1000
    )
    kaldi_threshold: float = option(5.0, "kaldi: --vad-energy-threshold.", low=-100, high=100)
    kaldi_mean_scale: float = option(0.5, "kaldi: --vad-energy-mean-scale.", low=0, high=10)
    kaldi_context: int = option(0, "kaldi: --vad-frames-context.", low=0, high=1000)
    kaldi_proportion: float = option(0.6, "kaldi: --vad-proportion-threshold.", low=0.01, high=1)
    drop_rival: bool = option(
        False, "In two-channel files, drop the frames that the other channel dominates."
    )
    rival_margin_db: float = option(
        0.0, "The other channel dominates when it is louder by more than this.", low=-60, high=60
    )
