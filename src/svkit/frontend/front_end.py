"""The front end as a whole: from samples to the frames that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.config.schema import section
from svkit.errors import SvkitError, UnusableError
from svkit.frontend.extract import extract, layout, static_dim
from svkit.frontend.options import FeatureOptions, PostprocessOptions
from svkit.frontend.postprocess import postprocess
from svkit.frontend.vad.detect import detect
from svkit.frontend.vad.options import VadOptions
from svkit.long_arrays import pieces

_NO_OTHER_ENERGY = -100.0  # Without another channel: so low that no frame is dropped.
# fmt: off
_SANDERSON_EDGES = (
    200, 300, 400, 500, 600, 700, 800, 900, 1000,
    1149, 1320, 1516, 1741, 2000, 2297, 2639, 3031, 3482, 4000,
)
# fmt: on


def worth_compiling_finish(num_frames: int) -> bool:
    """Return whether warping so many frames repays numba's start, of most of a second."""
    return num_frames >= 1e6


@dataclass(frozen=True)
class FrontEnd:
    """The conf sections `features`, `vad` and `postprocess`, and the work that they describe.

    Samples are mono, in [-1, 1], and already at `features.sample_rate`.
    """

    features: FeatureOptions = section(FeatureOptions)
    vad: VadOptions = section(VadOptions)
    postprocess: PostprocessOptions = section(PostprocessOptions)

    def __post_init__(self) -> None:
        layout(self.features)  # Refuses now what would otherwise fail in every job.
        if not self._seen_types:
            raise SvkitError("conf key postprocess.leave_out leaves no features; shorten it")
        for name in self.postprocess.use:
            if name not in self.features.types:
                raise SvkitError(
                    f"conf key postprocess.use names {name}, which features.types does not "
                    "compute; add it there"
                )
        if (
            "cepstra" in self.vad_input_names
            and self.features.sample_rate < 2 * _SANDERSON_EDGES[-1]
        ):
            raise SvkitError(
                "the parametric VAD needs features.sample_rate of 8000 or more; raise it, or "
                "change vad.method"
            )

    @property
    def _seen_types(self) -> list[str]:
        used = self.postprocess.use or self.features.types
        return [name for name in used if name not in self.postprocess.leave_out]

    @property
    def needs_other_channel(self) -> bool:
        """Whether the VAD wants the other side of a two-channel recording."""
        return self.vad.drop_rival

    @property
    def vad_input_names(self) -> tuple[str, ...]:
        """What the VAD reads. Each depends only on the sample rate and the framing."""
        wanted = {
            "energy": True,
            "cepstra": self.vad.method == "parametric",
            "other_energy": self.needs_other_channel,
        }
        return tuple(name for name in wanted if wanted[name])

    def vad_only(self) -> FrontEnd:
        """Return the cheapest front end that makes the same VAD decisions."""
        return FrontEnd(replace(self.features, types=("energy",)), self.vad)

    def analyse(self, samples: Array, other_channel: Array | None = None) -> tuple[Array, Arrays]:
        """Return the static features, float32 (frames, dim), and each of `vad_input_names`."""
        return analyse_together([self], samples, other_channel)[0]

    def detect(self, vad_inputs: Arrays) -> tuple[Array, str | None]:
        """Return the bool mask of speech frames, and a fixed phrase if anything was unusual."""
        return detect(vad_inputs, self.vad, self.features.frame_shift_ms)

    def finish(self, static: Array, speech: Array, compiled: bool = False) -> Array:
        """Return a model's input, float32 (speech frames, dim).

        `compiled` warps with numba, to the same result; see `worth_compiling_finish`.
        Features of another width than `features` describes come from outside, and count as one
        type that no option singles out.
        """
        static, speech = np.asarray(static, np.float32), np.asarray(speech, bool)
        if static.ndim != 2 or not static.size:
            raise UnusableError(f"its features have shape {static.shape}, not frames by values")
        if speech.shape != static.shape[:1]:
            raise UnusableError(
                f"has {len(static)} frames of features but {speech.size} VAD decisions; "
                "compute both with the same framing"
            )
        if not speech.any():
            raise UnusableError("no speech: the VAD keeps no frame")
        if not all(np.isfinite(piece).all() for piece in pieces(static)):
            raise UnusableError("its features are not all finite")
        columns = {"outside": slice(0, static.shape[1])}
        if static.shape[1] == static_dim(self.features):
            known = layout(self.features)
            columns = {name: known[name] for name in self._seen_types}
        elif self.postprocess.use:
            raise SvkitError(
                f"postprocess.use cannot pick types from features of {static.shape[1]} values, "
                f"since features.types gives {static_dim(self.features)}; set it to []"
            )
        return postprocess(static, speech, columns, self.postprocess, compiled)


def analyse_together(
    front_ends: Sequence[FrontEnd], samples: Array, other_channel: Array | None
) -> list[tuple[Array, Arrays]]:
    """Return `FrontEnd.analyse` for front ends of one framing, doing what they share once."""
    first = front_ends[0]
    settings = [each.features for each in front_ends]
    if parametric := any("cepstra" in each.vad_input_names for each in front_ends):
        settings.append(_sanderson_cepstra(first.features))
    static, energy = extract(samples, settings)
    inputs = {"energy": energy}
    if parametric:
        inputs["cepstra"] = static[settings[-1]]
    if any(each.needs_other_channel for each in front_ends):
        inputs["other_energy"] = (
            np.full_like(energy, _NO_OTHER_ENERGY)
            if other_channel is None
            else extract(other_channel, [first.vad_only().features])[1]
        )
    return [
        (static[each.features], {name: inputs[name] for name in each.vad_input_names})
        for each in front_ends
    ]


def _sanderson_cepstra(framing: FeatureOptions) -> FeatureOptions:
    """Return the settings of Sanderson's eqs. 1-9, whose scale the parametric VAD relies on."""
    return FeatureOptions(
        types=("mfcc",),
        sample_rate=framing.sample_rate,
        frame_length_ms=framing.frame_length_ms,
        frame_shift_ms=framing.frame_shift_ms,
        snip_edges=framing.snip_edges,
        remove_dc=False,
        preemphasis=0,
        window="hamming",
        fft_size=8 * (256 * framing.sample_rate // 8000),
        filter_edges=_SANDERSON_EDGES,
        num_ceps=16,
        dct="mean",
        lifter=0,
    )
