"""Runs a network with onnxruntime.

The device and the number of threads come from the environment, as SVKIT_DEVICE and SVKIT_THREADS,
because they belong to a run and not to a model.
"""

import os
from typing import Any

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError, UsageError
from svkit.long_arrays import release
from svkit.network.dependencies import require_packages
from svkit.network.options import NetworkOptions, one_line

_CPU = "CPUExecutionProvider"
_GPUS: dict[str, dict[str, str]] = {
    # By default CUDA times every algorithm for each new length, and rounds products to 10 bits.
    "CUDAExecutionProvider": {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"},
    "ROCMExecutionProvider": {},
}


class Network:
    """A graph that takes [batch, frames, dim], or as NeMo's do, [batch, dim, frames] and length."""

    def __init__(self, graph: bytes, options: NetworkOptions, device: str | None = None) -> None:
        self._options, self._name = options, f"the network {options.model}"
        in_8_bits = options.precision == "int8"  # The GPU providers have no such convolution.
        self._session = _open_session(graph, self._name, "cpu" if in_8_bits else device, in_8_bits)
        self._inputs = inputs = self._session.get_inputs()
        signature = [(each.type, len(each.shape)) for each in inputs]
        self._nemo = signature == [("tensor(float)", 3), ("tensor(int64)", 1)]
        if not self._nemo and signature != [("tensor(float)", 3)]:
            found = ", ".join(f"{each.name} {each.type} {each.shape}" for each in inputs)
            raise SvkitError(
                f"{self._name} takes {found or 'nothing'}; export it with one float input shaped "
                "[batch, frames, features], or as NeMo does"
            )
        dim = inputs[0].shape[1 if self._nemo else 2]
        self.dim = dim if isinstance(dim, int) else None
        names = [each.name for each in self._session.get_outputs()]
        self._output = options.output or names[-1]
        if self._output not in names:
            raise SvkitError(
                f"conf key onnx.output is {self._output!r}, but {self._name} has {', '.join(names)}"
            )

    def embed(self, frames: Array) -> Array:
        """Return the embedding of features (frames, dim); memory is bounded by `max_frames`."""
        results = []
        for piece in np.array_split(frames, -(-len(frames) // self._options.max_frames)):
            results += self.run(piece, [self._output])
            release(frames)
        if np.squeeze(results[0]).ndim != 1:
            raise SvkitError(
                f"the output {self._output} of {self._name} is shaped {list(results[0].shape)}, "
                "not [1, size]; name the embedding with onnx.output"
            )
        return np.mean(results, axis=0).ravel()

    def run(self, frames: Array, outputs: list[str]) -> list[Array]:
        """Return the named outputs for features (frames, dim), repeated up to `min_frames`."""
        if self.dim not in (None, frames.shape[1]):
            raise SvkitError(
                f"{self._name} takes {self.dim} values a frame, but the front end gives "
                f"{frames.shape[1]}; set `features` and `postprocess` as the network was trained"
            )
        length = max(len(frames), self._options.min_frames)
        batch = np.resize(frames, (1, length, frames.shape[1]))
        values = [batch.mT.copy(), np.array([length], np.int64)] if self._nemo else [batch]
        feeds = {each.name: value for each, value in zip(self._inputs, values, strict=True)}
        try:
            return self._session.run(outputs, feeds)
        except Exception as error:
            raise SvkitError(
                f"{self._name} failed on {length} frames ({one_line(error)}); set "
                "onnx.min_frames and onnx.max_frames to lengths that it accepts"
            ) from error


def _open_session(graph: bytes, name: str, device: str | None, in_8_bits: bool) -> Any:
    device = device or os.environ.get("SVKIT_DEVICE", "").lower() or "auto"
    threads = os.environ.get("SVKIT_THREADS") or "1"  # Usually the jobs use the cores.
    if device not in ("auto", "cpu", "gpu"):
        raise UsageError(f"the device (SVKIT_DEVICE) is {device!r}; choose auto, cpu or gpu")
    if not (threads.isdecimal() and 1 <= int(threads) <= 1024):
        raise UsageError(f"the thread count (SVKIT_THREADS) is {threads!r}; give 1 to 1024")
    # Recent builds report their use to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    require_packages("onnxruntime")
    try:
        import onnxruntime
    except ImportError as error:
        raise SvkitError(
            f"onnxruntime cannot be imported ({one_line(error)}); install svkit's `onnx` extra "
            "again, under Python 3.14"
        ) from error
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.inter_op_num_threads = int(threads), 1
    settings.log_severity_level = 4  # Its errors arrive as exceptions too.
    if in_8_bits and not _has_vnni():
        # There the quickest 8-bit products can overflow; this takes slower ones that cannot.
        settings.add_session_config_entry("session.x64quantprecision", "1")
    offered = [] if device == "cpu" else onnxruntime.get_available_providers()
    gpus = [each for each in _GPUS.items() if each[0] in offered]
    try:
        session = onnxruntime.InferenceSession(graph, settings, [*gpus[:1], _CPU])
    except Exception as error:  # onnxruntime's errors have no common base.
        raise SvkitError(
            f"{name} cannot be loaded ({one_line(error)}); copy or export it again"
        ) from error
    # A provider that finds no device or driver drops out, and leaves the work to the CPU.
    if device == "gpu" and session.get_providers()[0] == _CPU:
        raise SvkitError(
            "the device (SVKIT_DEVICE) is gpu, but onnxruntime has none; install onnxruntime-gpu "
            "in place of onnxruntime, with CUDA and cuDNN, or choose auto"
        )
    return session


def _has_vnni() -> bool:
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    return bool(features.get("avx512vnni") or features.get("avxvnni"))
