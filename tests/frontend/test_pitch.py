"""The feature type `pitch`, on sounds whose fundamental is known."""

import numpy as np
import pytest

from svkit.errors import SvkitError
from svkit.frontend.extract import extract
from svkit.frontend.options import FeatureOptions

TIME = np.arange(8000) / 16000
FRAMING = {"types": ("pitch",), "window": "hamming", "frame_length_ms": 32}
WIDE = FeatureOptions(**FRAMING)
TELEPHONE = FeatureOptions(**FRAMING, low_freq=280, high_freq=3400)


def voice(hertz, lowest=0):
    orders = np.arange(max(1, lowest // hertz + 1), 4000 // hertz)
    return 0.05 * sum(np.cos(2 * np.pi * n * hertz * TIME + n * n) / n for n in orders)


def pitch(samples, options=WIDE):
    return extract(samples, [options])[0][options]


@pytest.mark.parametrize("hertz", [85, 120, 175, 240, 350])
def test_the_fundamental_is_found_even_where_a_telephone_removed_it(hertz):
    for found in pitch(voice(hertz)), pitch(voice(hertz, lowest=300), TELEPHONE):
        assert np.exp(np.median(found[:, 1])) == pytest.approx(hertz, rel=0.04)


def test_periodicity_tells_a_voice_from_noise_at_any_level():
    noise = np.random.default_rng(0).normal(0, 0.1, len(TIME))
    assert pitch(voice(150))[:, 0].min() > 0.4 > 0.3 > pitch(noise)[:, 0].max()
    assert pitch(voice(150) / 100) == pytest.approx(pitch(voice(150)), abs=1e-3)
    assert np.isfinite(pitch(0 * TIME)).all()


def test_bands_computed_together_get_their_own_values():
    together = extract(voice(120), [WIDE, TELEPHONE])[0]
    assert together[TELEPHONE] == pytest.approx(pitch(voice(120), TELEPHONE))
    assert not np.allclose(together[TELEPHONE], together[WIDE])


def test_a_band_without_harmonics_is_refused():
    with pytest.raises(SvkitError, match="pitch needs 16 bins"):
        pitch(voice(120), FeatureOptions(**FRAMING, low_freq=3300))
