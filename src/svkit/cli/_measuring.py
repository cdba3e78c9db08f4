"""The job of `svkit check`: reading recordings as a run would, and measuring them."""

from dataclasses import asdict
from functools import cache

from svkit.audio.reader import AudioSource, read_audio
from svkit.data.audit import Record
from svkit.errors import UnusableError
from svkit.frontend.front_end import FrontEnd
from svkit.frontend.options import FeatureOptions
from svkit.frontend.recording import Wanted, compute_features
from svkit.jobs import progress

_WIDE_RATE, _NARROW_RATE = 16000, 8000


def measure_all(sources: list[Record]) -> list[Record]:
    """Return the measurements of each source, or the `reason` why it is unusable."""
    results = []
    for fields in sources:
        try:
            results.append(_measure(AudioSource(**fields)))
        except UnusableError as error:
            results.append({"reason": str(error)})
        progress.advance()
    return results


@cache
def _detector(rate: int) -> FrontEnd:
    return FrontEnd(FeatureOptions(types=("energy",), sample_rate=rate))


def _measure(source: AudioSource) -> Record:
    # Commands were allowed or refused before any job started.
    audio = read_audio(source, max_rate=_WIDE_RATE, allow_commands=True)
    detector = _detector(_WIDE_RATE if audio.rate == _WIDE_RATE else _NARROW_RATE)
    computed = compute_features(audio, [Wanted(detector)], read_rate=_WIDE_RATE)
    static = computed.static[0]
    if static.fault:
        raise static.fault
    assert audio.original is not None
    assert static.vad_inputs is not None
    speech, note = detector.detect(static.vad_inputs)
    return asdict(audio.original) | {
        "seconds": len(audio.samples) / audio.rate,
        "speech_seconds": int(speech.sum()) * detector.features.frame_shift_ms / 1000,
        "bandwidth": static.bandwidth,
        "digest": computed.digest,
        "notes": [*audio.notes, note] if note else list(audio.notes),
    }
