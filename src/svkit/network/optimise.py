"""Makes the graph that a model keeps. Each rewrite is checked against the graph as it came."""

import logging
from collections.abc import Sequence

import numpy as np

from svkit.arrays import Array
from svkit.errors import SvkitError
from svkit.network.options import NetworkOptions
from svkit.network.quantise import quantise
from svkit.network.runtime import Network
from svkit.network.simplify import gate_by_segment, unpadded_pooling

log = logging.getLogger(__name__)

MEASURED_RECORDINGS = 48
_LEAST_RECORDINGS = 12
_MEASURED_FRAMES = 400
_LEAST_COSINE = 0.99


def simplified(graph: bytes, options: NetworkOptions) -> bytes:
    """Return a graph that gives the same embeddings, with less work if possible."""
    graph = unpadded_pooling(graph)
    simpler = gate_by_segment(graph)
    if simpler is graph:
        return graph
    try:
        old, new = Network(graph, options, "cpu"), Network(simpler, options, "cpu")
        for length in (130, 470):
            # The level drifts, so that the segments' means differ.
            frames = np.random.default_rng(0).normal(size=(length, old.dim or 80))
            frames = (frames + np.linspace(-2, 2, length)[:, None]).astype(np.float32)
            expected = old.embed(frames)
            if not np.abs(new.embed(frames) - expected).max() <= 1e-4 * np.abs(expected).max():
                return graph
    except SvkitError as error:
        log.debug(f"The network is left as it came: {error}")
        return graph
    return simpler


def in_8_bits(graph: bytes, options: NetworkOptions, recordings: Sequence[Array]) -> bytes:
    """Return the graph with 8-bit convolutions. A quarter of `recordings` only check the result."""
    if len(recordings) < _LEAST_RECORDINGS:
        raise SvkitError(
            f"onnx.precision=int8 needs {_LEAST_RECORDINGS} training recordings, and there are "
            f"{len(recordings)}; give more with --train-corpus, or set it to float32"
        )
    length = min(max(_MEASURED_FRAMES, options.min_frames), options.max_frames)
    excerpts = [frames[:length] for frames in recordings]
    rounded = quantise(graph, options, [each for i, each in enumerate(excerpts) if i % 4])
    vectors = np.array(
        [list(map(Network(each, options, "cpu").embed, excerpts[::4])) for each in (graph, rounded)]
    )
    lengths = np.linalg.norm(vectors, axis=2).prod(axis=0)
    cosine = np.mean(np.vecdot(*vectors) / np.maximum(lengths, 1e-30))
    if not cosine >= _LEAST_COSINE:
        raise SvkitError(
            f"in 8 bits, the embeddings of {options.model} keep a cosine of only {cosine:.3f} with "
            f"the true ones, and {_LEAST_COSINE} is needed; set onnx.precision to float32"
        )
    log.info(f"In 8 bits, the embeddings keep a cosine of {cosine:.4f} with the true ones")
    return rounded
