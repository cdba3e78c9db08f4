"""Features of one recording, by any conf's front end."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from svkit.api.sound import Sound, naming, read_sound
from svkit.arrays import Array
from svkit.config.layers import as_layer
from svkit.frontend.recording import Wanted, compute_features
from svkit.system.conf import resolve
from svkit.system.lookup import named_layers


def extract_features(
    audio: Sound,
    config: str | os.PathLike[str] = "default",
    settings: Mapping[str, Any] | None = None,
    *,
    subsystem: str | None = None,
    static: bool = False,
) -> Array:
    """Return the frames that a conf's model sees, float32 (speech frames, dim).

    `settings` are overrides such as `{"features.num_ceps": 19}`. With `static`, every frame is
    returned, without deltas or normalisation. Of several subsystems, the first is the default.
    """
    overrides = as_layer(dict(settings or {}), Path.cwd(), "settings")
    conf = resolve([*named_layers(os.fspath(config)), overrides])
    front_end = conf.front_end(subsystem)
    with naming(audio):
        read = read_sound(audio, conf.read_rate, front_end.needs_other_channel)
        found = compute_features(read, [Wanted(front_end)], read_rate=conf.read_rate, measure=False)
        features, vad_inputs = found.static[0].checked()
        return features if static else front_end.finish(features, front_end.detect(vad_inputs)[0])
