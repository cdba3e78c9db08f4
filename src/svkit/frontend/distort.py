"""Distortions of a signal, for robustness experiments and for augmenting training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from svkit.arrays import Array
from svkit.audio.waveform import resample
from svkit.config.schema import option
from svkit.errors import SvkitError
from svkit.long_arrays import collect, pieces

_CAR_CORNER_HZ = 100.0
_TRANSITION_HZ = 200.0
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Distortion:
    """What happens to a signal, in the order speed, reverberation, noise, band limits."""

    speed: float = option(1.0, "Playback speed; it moves pitch and formants too.", low=0.5, high=2)
    rt60: float = option(0.0, "Reverberation time in seconds; 0 for none.", low=0, high=5)
    noise: Literal["none", "white", "car", "babble", "file"] = option(
        "none", "Noise to add; file takes it from noise_file."
    )
    noise_file: str | None = option(None, "An audio file of noise, or a folder of them.", path=True)
    snr_db: float | None = option(
        15.0, "Whole-recording power over the noise's; null adds no noise.", low=-60, high=120
    )
    talkers: int = option(6, "Voices in babble.", low=1, high=100)
    low_freq: float = option(0.0, "Remove what is below this, in Hz.", low=0, high=24000)
    high_freq: float | None = option(None, "Remove what is above this, in Hz.", low=200, high=96000)

    def __post_init__(self) -> None:
        if self.noise == "file" and not self.noise_file:
            raise SvkitError("a distortion's noise is file, but it has no noise_file; name one")
        if self.noise == "none" and self.noise_file:
            raise SvkitError("a distortion has a noise_file, but its noise is none; set it to file")
        if self.high_freq is not None and self.low_freq >= self.high_freq:
            raise SvkitError(
                f"a distortion's low_freq ({self.low_freq:g}) must be below its high_freq "
                f"({self.high_freq:g}); change one"
            )

    @property
    def noisy(self) -> bool:
        """Whether noise is added."""
        return self.noise != "none" and self.snr_db is not None

    @property
    def noise_path(self) -> str | None:
        """The file or folder that the caller loads into `noises`, if there is one."""
        return self.noise_file if self.noisy and self.noise == "file" else None

    @property
    def active(self) -> bool:
        """Whether anything happens at all."""
        return bool(self.speed != 1 or self.rt60 or self.noisy or self.low_freq or self.high_freq)


def refuse_snr_without_noise(layers: Sequence[dict[str, Any]]) -> None:
    """Raise SvkitError if a conf's layer sets an `snr_db` that would do nothing.

    The built `Distortion` cannot tell, since `noise: none` beside an SNR is also the default.
    """
    noisy: dict[str, bool] = {}
    idle: set[str] = set()
    for key, stated in (found for layer in layers for found in _sections(layer, "")):
        if "noise" in stated:
            noisy[key] = bool(stated["noise"]) and str(stated["noise"]).lower() != "none"
            idle.discard(key)
        elif stated.get("snr_db") is not None and not noisy.get(key):
            idle.add(key)
    if idle:
        key = min(idle)
        raise SvkitError(
            f"conf key {key}snr_db does nothing without a noise; also set {key}noise to white, "
            "car, babble or file"
        )


def _sections(values: Any, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield every section of plain settings, after its dotted key."""
    if isinstance(values, dict):
        yield key, values
        for name, value in values.items():
            yield from _sections(value, f"{key}{name}.")
    elif isinstance(values, list):
        for index, value in enumerate(values):
            yield from _sections(value, f"{key[:-1]}[{index}].")


def distort(
    samples: Array,
    rate: int,
    distortion: Distortion,
    rng: np.random.Generator,
    noises: Sequence[Array] = (),
) -> Array:
    """Return float32 `samples` distorted, and not clipped. Only `speed` changes their number.

    `noises` are waveforms at `rate`: other people's speech for babble, or the user's noise.
    """
    samples = resample(samples, rate * distortion.speed, rate)
    if not len(samples):
        return samples
    if distortion.rt60:
        reverberant = _convolve(samples, _room_response(distortion.rt60, rate, rng))
        samples = _mixed(None, reverberant, _power(samples))
    if distortion.noisy and distortion.snr_db is not None:
        noise = _noise(len(samples), rate, distortion, rng, noises)
        samples = _mixed(samples, noise, _power(samples) * 10 ** (-distortion.snr_db / 10))
    high = min(distortion.high_freq or rate, rate / 2)
    if distortion.low_freq >= high:
        raise SvkitError(
            f"a distortion's low_freq ({distortion.low_freq:g}) leaves nothing of audio at "
            f"{rate} Hz; lower it"
        )
    if distortion.low_freq or high < rate / 2:
        taps = band_pass(distortion.low_freq, high, rate, round(2.75 * rate / _TRANSITION_HZ))
        samples = _convolve(samples, taps, delay=len(taps) // 2)
    return samples


def band_pass(low: float, high: float, rate: int, reach: int) -> Array:
    """Return the `2 * reach + 1` taps of a linear-phase filter that is 6 dB down at its edges."""
    time = 2 * np.arange(-reach, reach + 1) / rate
    ideal = 2 / rate * (high * np.sinc(high * time) - low * np.sinc(low * time))
    return (ideal * np.blackman(len(time))).astype(np.float32)


def _power(samples: Array) -> float:
    """Return the mean square about the mean: a DC offset is neither speech nor noise."""
    mean = sum(float(piece.sum(dtype=np.float64)) for piece in pieces(samples)) / len(samples)
    centred = (piece - mean for piece in pieces(samples, _CHUNK))
    return sum(float(piece @ piece) for piece in centred) / len(samples)


def _mixed(base: Array | None, added: Array, power: float) -> Array:
    """Return `added` scaled to `power` unless it is silent, plus `base` if there is one."""
    gain = (power / (_power(added) or 1)) ** 0.5
    scaled = (gain * piece for piece in pieces(added, _CHUNK))
    return collect(
        scaled if base is None else map(np.add, pieces(base, _CHUNK), scaled, strict=True)
    )


def _convolve(samples: Array, taps: Array, delay: int = 0) -> Array:
    """Return as many filtered samples as came in, from `delay` on, by overlap-add."""
    size, overlap = 1 << (4 * len(taps)).bit_length(), len(taps) - 1
    step = size - overlap
    response = size * np.fft.rfft(taps, size)

    def blocks() -> Iterator[Array]:
        tail: Array = np.zeros(overlap, np.float32)
        for piece in pieces(samples, step * max(1, _CHUNK // size)):
            rows = np.pad(piece, (0, -len(piece) % step)).reshape(-1, step)
            # Without `norm`, NumPy would work in float64.
            rows = np.fft.irfft(np.fft.rfft(rows, size, norm="forward") * response, size)
            rows[0, :overlap] += tail
            rows[1:, :overlap] += rows[:-1, step:]
            tail = rows[-1, step:]
            yield rows[:, :step].ravel()
        yield tail

    return collect(blocks())[delay : delay + len(samples)]


def _white(length: int, rng: np.random.Generator) -> Array:
    sizes = (min(_CHUNK, length - start) for start in range(0, length, _CHUNK))
    return collect(rng.standard_normal(size, np.float32) for size in sizes)


def _room_response(rt60: float, rate: int, rng: np.random.Generator) -> Array:
    """Return a direct path, then noise of the same energy that decays by 60 dB in `rt60`."""
    length = max(2, round(rt60 * rate))
    tail = rng.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    return np.append(1, tail / np.linalg.norm(tail)).astype(np.float32)


def _noise(
    length: int,
    rate: int,
    distortion: Distortion,
    rng: np.random.Generator,
    noises: Sequence[Array],
) -> Array:
    if distortion.noise == "white":
        return _white(length, rng)
    if distortion.noise == "car":
        # A rumble that falls by 6 dB an octave above the corner, and is steady from the start.
        taps = np.exp(-2 * np.pi * _CAR_CORNER_HZ / rate * np.arange(rate // 20), dtype=np.float32)
        return _convolve(_white(length + len(taps), rng), taps)[len(taps) :]
    wanted = distortion.talkers if distortion.noise == "babble" else 1
    total, found = None, 0
    # Voices repeat, at other offsets, only when there are too few; silent stretches are redrawn.
    for index in np.tile(rng.permutation(len(noises)), 20 * wanted):
        if len(source := noises[index]):
            stretch = _stretch(source, length, rng)
            if _power(stretch):
                total = _mixed(total, stretch, 1)
                if (found := found + 1) == wanted:
                    return total
    origin = distortion.noise_path or "the speech for babble"
    raise SvkitError(f"{origin}: no sound to add as noise; give recordings that are not silent")


def _stretch(source: Array, length: int, rng: np.random.Generator) -> Array:
    """Return `length` samples from a random place, looping a source that is too short."""
    source = np.asarray(source, np.float32)
    if len(source) >= length:
        start = rng.integers(len(source) - length + 1)
        return source[start : start + length]
    end = source[len(source) - rng.integers(len(source)) :]
    loops = [end] + [source] * -(-length // len(source))
    return collect(piece for loop in loops for piece in pieces(loop))[:length]
