"""The front end that a network was trained on, from the metadata of sherpa-onnx's exports."""

import logging
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from svkit.config.schema import as_plain, build, differences, overlay
from svkit.errors import SvkitError
from svkit.frontend.front_end import FrontEnd
from svkit.network.options import NetworkOptions
from svkit.network.source import locate, on_hub

log = logging.getLogger(__name__)

_KALDI_FBANK = {
    "features": {"num_filters": 80},
    "vad": {"method": "none"},
    "postprocess": {"deltas": 0, "normalise": "mean"},
}
_FRAMEWORKS = {
    "wespeaker": overlay(_KALDI_FBANK, {"features": {"types": ["fbank"], "window": "hamming"}}),
    "3d-speaker": overlay(_KALDI_FBANK, {"features": {"types": ["fbank_unit"], "window": "povey"}}),
    "nemo": overlay(
        _KALDI_FBANK,
        {
            "features": {"types": ["nemo"], "window": "hann", "low_freq": 0, "snip_edges": False},
            "postprocess": {"normalise": "variance"},
        },
    ),
}
# The networks of the shipped confs. The first has no metadata, and neither need be downloaded
# just to read a conf.
_KNOWN_FILES = {
    "voxceleb_resnet34_LM.onnx": "wespeaker",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx": "3d-speaker",
}
_FEATURE_KEYS = {
    "sample_rate": "sample_rate",
    "feat_dim": "num_filters",
    "window_size_ms": "frame_length_ms",
    "window_stride_ms": "frame_shift_ms",
    "window_type": "window",
}
_NORMALISATIONS = {"global-mean": "mean", "per_feature": "variance"}
_SAMPLE_SCALES = {"0": ["fbank"], "false": ["fbank"], "1": ["fbank_unit"], "true": ["fbank_unit"]}
_GRAPH, _METADATA_PROPS = 7, 14  # Field numbers in ONNX's ModelProto.


def front_end_for(options: NetworkOptions, stated: dict[str, Any]) -> dict[str, Any]:
    """Return every setting of the network's front end; the conf will lay `stated` over them."""
    if on_hub(options) and options.file in _KNOWN_FILES:
        name, metadata = options.file, {}
    else:
        path = locate(options).path
        name, metadata = path.name, read_metadata(path)
    said = metadata.get("framework", "")
    if said in _FRAMEWORKS and options.framework not in (None, said):
        raise SvkitError(
            f"conf key onnx.framework is {options.framework}, but the metadata of {name} says "
            f"{said}; remove the key"
        )
    framework = options.framework or said or _KNOWN_FILES.get(name)
    if framework not in _FRAMEWORKS:
        if "window" not in (stated.get("features") or {}):
            fault = f"is from {said!r}, unknown to svkit" if said else "has no metadata to say so"
            raise SvkitError(
                f"a network needs the front end that it was trained on, and {name} {fault}; add "
                f"--set onnx.framework=NAME, one of {', '.join(_FRAMEWORKS)}, or describe the "
                "front end under `features`, `window` included"
            )
        framework = "wespeaker"
    settings = overlay(_FRAMEWORKS[framework], _overrides(metadata, framework, stated, name))
    try:
        settings = as_plain(build(FrontEnd, settings))
    except SvkitError as error:
        raise SvkitError(f"the metadata of {name} gives no usable front end: {error}") from None
    if said in _FRAMEWORKS or name in _KNOWN_FILES:
        given = overlay(settings, stated, {"vad": settings["vad"]})
        if changes := differences(settings, given):
            log.warning(f"The conf changes the front end of {name}: {'; '.join(changes)}")
    return settings


def _overrides(
    metadata: dict[str, str], framework: str, stated: dict[str, Any], name: str
) -> dict[str, Any]:
    """Return the settings that `metadata` gives, over and above the framework's usual ones."""
    found: dict[str, dict[str, Any]] = {
        "features": {ours: metadata[key] for key, ours in _FEATURE_KEYS.items() if key in metadata},
        "postprocess": {},
    }
    coded: list[tuple[str, dict[str, Any], str, str]] = [
        ("feature_normalize_type", _NORMALISATIONS, "postprocess", "normalise")
    ]
    if framework != "nemo":
        coded.append(("normalize_samples", _SAMPLE_SCALES, "features", "types"))
    for key, meanings, section, ours in coded:
        if key not in metadata or ours in (stated.get(section) or {}):
            continue
        if metadata[key] not in meanings:
            raise SvkitError(
                f"the metadata of {name} has {key}={metadata[key]!r}, and svkit knows only "
                f"{', '.join(meanings)}; set {section}.{ours} as the network was trained"
            )
        found[section][ours] = meanings[metadata[key]]
    return found


def read_metadata(path: Path) -> dict[str, str]:
    """Return an ONNX file's non-empty metadata in lower case, without reading its weights."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            fields = list(_fields(data, slice(0, len(data))))
            if not any(number == _GRAPH for number, _ in fields):
                raise ValueError
            entries = [
                {part: data[text].decode().strip().lower() for part, text in _fields(data, where)}
                for number, where in fields
                if number == _METADATA_PROPS
            ]
    except ValueError, IndexError:
        raise SvkitError(
            f"the network {path} is not an ONNX file, or is cut short; download it again"
        ) from None
    return {entry.get(1, ""): entry[2] for entry in entries if entry.get(2)}


def _fields(data: mmap.mmap, message: slice) -> Iterator[tuple[int, slice]]:
    """Yield the number and place of each string or sub-message of a protobuf message."""
    at = message.start
    while at < message.stop:
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        if tag & 7 == 2 and at + value <= message.stop:
            yield tag >> 3, slice(at, at + value)
            at += value
        elif tag & 7:  # The only other fields of these messages are integers.
            raise ValueError


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (data[at + place] & 127) << 7 * place
        if data[at + place] < 128:
            return value, at + place + 1
    raise ValueError
