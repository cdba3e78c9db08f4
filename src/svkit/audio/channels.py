"""Choosing the channel that holds the voice. Channels are never mixed, so none can cancel."""

from collections.abc import Iterable

import numpy as np

from svkit.arrays import Array
from svkit.audio.waveform import NOT_FINITE
from svkit.errors import UnusableError

_FRAME_SECONDS = 0.04
_SILENT = 10 ** (-50 / 10)  # Power relative to the loudest channel.
_FAINT = 10 ** (-25 / 10)
_SAME_WAVEFORM = 0.98  # Correlation of the samples, of either sign.
_SAME_VOICE = 0.8  # Correlation of the loudness, which a delay or a room leaves high.
_IN_RECO2CHANNEL = "in a data directory's reco2channel"


class TwoVoicesError(UnusableError):
    """The channels hold different sounds, and none was named."""

    def advising(self, remedy: str) -> TwoVoicesError:
        """Return this error with the caller's way to name a channel, such as `with --channel`."""
        return TwoVoicesError(str(self).replace(_IN_RECO2CHANNEL, remedy))


def choose_channel(blocks: Iterable[Array], rate: int) -> tuple[int, str | None]:
    """Return the 0-based channel to use from (frames, channels) blocks, and a note if in doubt.

    That is the first channel within 3 dB of the loudest. Raises TwoVoicesError if another
    channel is active at other times, as the second side of a conversation is.
    """
    hop = round(rate * _FRAME_SECONDS)
    scatters, envelopes = [], []
    for block in blocks:
        if not np.isfinite(block).all():
            raise UnusableError(NOT_FINITE)
        count = len(block) // hop
        if count:
            frames = block[: count * hop].T.astype(np.float64, order="C")
            frames = frames.reshape(-1, count, hop)
            frames -= frames.mean(axis=2, keepdims=True)
            flat = frames.reshape(len(frames), -1)
            scatters.append(flat @ flat.T)
            envelopes.append(np.sqrt(np.einsum("cft,cft->cf", frames, frames)))
    if not scatters:
        return 0, None

    scatter = np.sum(scatters, axis=0)
    power = scatter.diagonal()
    chosen = int(np.argmax(power >= power.max() / 2))
    envelope = np.concatenate(envelopes, axis=1)
    envelope -= envelope.mean(axis=1, keepdims=True)
    differing = (power > _SILENT * power[chosen]) & (
        np.abs(_correlations(scatter, chosen)) < _SAME_WAVEFORM
    )
    unrelated = _correlations(envelope @ envelope.T, chosen) < _SAME_VOICE
    if (differing & unrelated & (power > _FAINT * power[chosen])).any():
        raise TwoVoicesError(
            f"its {len(power)} channels hold different sounds, perhaps different speakers; "
            f"save each as a mono file, or name the channel {_IN_RECO2CHANNEL}"
        )
    note = f"the channels differ; only channel {chosen + 1} was used"
    return chosen, note if differing.any() else None


def _correlations(scatter: Array, row: int) -> Array:
    scale = np.sqrt(scatter.diagonal() * scatter[row, row])
    return scatter[row] / np.maximum(scale, np.finfo(np.float64).tiny)
