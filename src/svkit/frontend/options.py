"""The conf sections `features` and `postprocess`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

from svkit.config.schema import option, section
from svkit.errors import SvkitError
from svkit.frontend import FEATURE_TYPES

_TYPE_NAMES = ", ".join(FEATURE_TYPES)


def _check_types(key: str, names: tuple[str, ...]) -> None:
    for name in names:
        if name not in FEATURE_TYPES:
            raise SvkitError(f"conf key {key} names {name!r}; choose from {_TYPE_NAMES}")
        if names.count(name) > 1:
            raise SvkitError(f"conf key {key} names {name} twice; remove one")


@dataclass(frozen=True)
class MacvOptions:
    """Maximum autocorrelation values."""

    parts: int = option(5, "Equal parts of the lag range; each gives one value.", low=1, high=64)
    min_lag_ms: float = option(2.5, "Shortest lag.", low=0.1, high=100)
    max_lag_ms: float = option(16.0, "Longest lag; shorter than a frame.", low=0.1, high=100)


@dataclass(frozen=True)
class PlpOptions:
    """Perceptual linear prediction."""

    order: int | None = option(None, "Poles of the model; by default num_ceps.", low=1, high=255)
    power: float = option(
        0.33333, "Exponent from intensity to loudness; Kaldi's --compress-factor.", low=0.01, high=1
    )


@dataclass(frozen=True)
class ZcpaOptions:
    """Zero crossings with peak amplitudes."""

    bands: int = option(16, "Band-pass filters, evenly spaced in mels.", low=2, high=64)
    bins: int = option(60, "Bins of the frequency histogram.", low=2, high=512)
    periods: float = option(
        30.0, "A band's window, in periods of its centre frequency.", low=2, high=100
    )


@dataclass(frozen=True)
class FeatureOptions:
    """Static features. The defaults are those of Kaldi's `compute-mfcc-feats --dither=0`."""

    types: tuple[str, ...] = option(
        ("energy", "mfcc"), f"Features to put side by side, from {_TYPE_NAMES}."
    )
    sample_rate: int = option(16000, "Audio is resampled to this, in Hz.", low=4000, high=48000)
    frame_length_ms: float = option(25.0, "Length of a frame.", low=2, high=100)
    frame_shift_ms: float = option(10.0, "Distance between frames.", low=1, high=100)
    snip_edges: bool = option(
        True, "Use only frames that fit in the signal; if false, its ends are mirrored."
    )
    remove_dc: bool = option(
        True, "Subtract each frame's mean first; the VAD's energy always does."
    )
    preemphasis: float = option(0.97, "Pre-emphasis coefficient; 0 for none.", low=0, high=1)
    window: Literal["povey", "hamming", "hann", "blackman", "rectangular"] = option(
        "povey", "Window function."
    )
    fft_size: int | None = option(
        None, "Points of the transform; by default the next power of two.", low=8, high=16384
    )
    spectrum: Literal["power", "magnitude"] = option("power", "What the filters add up.")
    num_filters: int = option(23, "Triangular filters.", low=2, high=256)
    low_freq: float = option(20.0, "Lower edge of the first filter, in Hz.", low=0, high=24000)
    high_freq: float = option(
        0.0,
        "Upper edge of the last filter, in Hz; zero or less counts from the Nyquist frequency.",
        low=-24000,
        high=24000,
    )
    filter_edges: tuple[float, ...] = option(
        (),
        "Lower edge, centres and upper edge in Hz, in place of num_filters, low_freq, high_freq.",
        low=0,
        high=24000,
    )
    num_ceps: int = option(12, "Cepstra after c0; Kaldi's --num-ceps less one.", low=1, high=255)
    keep_c0: bool = option(False, "Put c0 before the other cepstra.")
    dct: Literal["orthonormal", "mean"] = option(
        "orthonormal", "Scale of the DCT; mean divides by the number of filters."
    )
    lifter: float = option(22.0, "Kaldi's cepstral lifter; 0 for none.", low=0, high=1000)
    macv: MacvOptions = section(MacvOptions)
    plp: PlpOptions = section(PlpOptions)
    zcpa: ZcpaOptions = section(ZcpaOptions)

    def __post_init__(self) -> None:
        _check_types("features.types", self.types)
        if not self.types:
            raise SvkitError(f"conf key features.types is empty; choose from {_TYPE_NAMES}")
        if self.transform_size < self.frame_length or self.transform_size % 8:
            raise SvkitError(
                f"conf key features.fft_size is {self.fft_size}, but must be a multiple of 8 that "
                f"holds a frame's {self.frame_length} samples; change it, or set it to null"
            )
        if self.filter_edges:
            self._check_edges()
        if not self.bottom_frequency < self.top_frequency <= self.sample_rate / 2:
            keys = "filter_edges" if self.filter_edges else "low_freq and features.high_freq"
            raise SvkitError(
                f"the filters run from {self.bottom_frequency:g} to {self.top_frequency:g} Hz, but "
                f"must rise and end by {self.sample_rate / 2:g} Hz, half of features.sample_rate; "
                f"change features.{keys}"
            )

    def _check_edges(self) -> None:
        edges = self.filter_edges
        if not 4 <= len(edges) <= 258 or any(low >= high for low, high in pairwise(edges)):
            raise SvkitError("conf key features.filter_edges must list 4 to 258 rising frequencies")
        for key in ("num_filters", "low_freq", "high_freq"):
            if getattr(self, key) != getattr(FeatureOptions, key):
                raise SvkitError(
                    f"conf key features.{key} has no effect beside features.filter_edges; "
                    "remove it, or set features.filter_edges to []"
                )

    def samples_in(self, milliseconds: float) -> int:
        """Return a duration in samples, rounded down as Kaldi does."""
        return int(self.sample_rate * milliseconds / 1000 + 1e-6)

    @cached_property
    def frame_length(self) -> int:
        """Samples in a frame."""
        return self.samples_in(self.frame_length_ms)

    @cached_property
    def frame_shift(self) -> int:
        """Samples from one frame to the next."""
        return self.samples_in(self.frame_shift_ms)

    @property
    def transform_size(self) -> int:
        """Points of the spectrum that the filters are defined on."""
        return self.fft_size or 1 << (self.frame_length - 1).bit_length()

    @property
    def bottom_frequency(self) -> float:
        """Lower edge of the first filter, in Hz."""
        return self.filter_edges[0] if self.filter_edges else self.low_freq

    @property
    def top_frequency(self) -> float:
        """Upper edge of the last filter, in Hz."""
        if self.filter_edges:
            return self.filter_edges[-1]
        return self.high_freq if self.high_freq > 0 else self.sample_rate / 2 + self.high_freq


@dataclass(frozen=True)
class PostprocessOptions:
    """What turns static features into a model's input: RASTA, deltas, selection, normalisation."""

    use: tuple[str, ...] = option((), "Which of features.types the model sees; [] for all.")
    leave_out: tuple[str, ...] = option((), "Feature types that it does not see, if there are any.")
    rasta: bool = option(False, "RASTA-filter the static features.")
    rasta_pole: float = option(0.98, "Pole of the RASTA filter.", low=0, high=0.999)
    deltas: int = option(1, "1 appends deltas, 2 also double deltas.", low=0, high=3)
    delta_window: int = option(2, "Frames on each side of a delta.", low=1, high=20)
    delta_edges: Literal["pad", "repeat"] = option(
        "pad", "At the ends, pad with the outermost frame (Kaldi), or repeat the outermost delta."
    )
    no_deltas: tuple[str, ...] = option((), "Feature types that get no deltas.")
    normalise: Literal["none", "mean", "variance", "warp"] = option(
        "mean", "Subtract the mean, also divide by the deviation, or warp to a standard normal."
    )
    norm_window: int = option(
        0, "Frames in the sliding window; 0 for the whole recording.", low=0, high=10000
    )
    normalise_over: Literal["speech", "all"] = option(
        "speech", "The frames that normalisation takes its statistics from."
    )
    normalise_deltas: bool = option(True, "Normalise the deltas as well as the static features.")
    no_normalise: tuple[str, ...] = option(
        (), "Feature types that neither RASTA nor normalisation touches."
    )

    def __post_init__(self) -> None:
        for key in ("use", "leave_out", "no_deltas", "no_normalise"):
            _check_types(f"postprocess.{key}", getattr(self, key))
        if 0 < self.norm_window < 10:
            raise SvkitError(
                f"conf key postprocess.norm_window is {self.norm_window}, but it counts frames, "
                "not seconds; use at least 10, or 0 for the whole recording"
            )
