"""Turns a network's convolutions into 8-bit ones, with ranges measured on some recordings.

onnxruntime's integer convolution has one scale for a whole tensor, which wastes most of the 8 bits
on most channels. So each channel is scaled on its own, and the weights make up for it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from svkit.arrays import Array
from svkit.network.graph import Graph, attributes
from svkit.network.options import NetworkOptions
from svkit.network.runtime import Network

_HEADROOM = 1.3  # Other recordings will exceed the measured range.
_LEAST_RANGE = 0.4  # Of the widest channel's: one that was quiet here may not be elsewhere.
_LEAST_INPUTS = 32  # A convolution with fewer inputs to an output, or fewer positions, stays float.
_LEAST_POSITIONS = 16
_ONE = np.float32(1)


@dataclass
class _Range:
    """What was measured of a tensor; `peak` and `mean` have a value for each channel."""

    peak: Array
    mean: Array
    signed: bool = False
    positions: int = 0

    @property
    def step(self) -> Array:
        """The value of one 8-bit step in each channel."""
        reach = _HEADROOM * np.maximum(self.peak, _LEAST_RANGE * self.peak.max() + 1e-12)
        return (reach / (127 if self.signed else 255)).astype(np.float32)

    @property
    def zero(self) -> np.uint8:
        return np.uint8(128 * self.signed)


def quantise(network: bytes, options: NetworkOptions, recordings: Sequence[Array]) -> bytes:
    """Return the 8-bit graph, which the caller must check, for features like `recordings`."""
    graph = Graph(network)
    results = _convolution_results(graph)
    tensors = {name for made, result in results.items() for name in (graph.source(made), result)}
    ranges = _measure(Network(graph.showing(tensors), options, "cpu"), list(tensors), recordings)
    integers: dict[str, str] = {}  # The 8-bit twin of each float tensor that has one.
    for node in graph.nodes:
        result = results.get(node.output[0])
        if result and ranges[node.input[0]].positions >= _LEAST_POSITIONS:
            source, before, after = node.input[0], ranges[node.input[0]], ranges[result]
            by_channel = [-1] + [1] * (graph.weight(node.input[1]).ndim - 2)
            if source not in integers:
                integers[source] = _round(graph, source, before, by_channel)
            integers[result] = _convolve(graph, node, integers[source], before, after)
            steps = graph.add("DequantizeLinear", integers[result], _ONE, after.zero)
            graph.add("Mul", steps, after.step.reshape(by_channel), out=result)
        elif node.output[0] not in integers:
            graph.keep(node)
    return graph.finish()


def _convolution_results(graph: Graph) -> dict[str, str]:
    """Return each suitable convolution's output, with that of a ReLU if nothing else reads it."""
    readers, results = defaultdict(list), {}
    for node in graph.nodes:
        for name in node.input:
            readers[name].append(node)
    for node in graph.nodes:
        if (
            node.op_type == "Conv"
            and graph.weights.keys() >= set(node.input[1:])
            and attributes(node).get("group", 1) == 1
            and graph.weight(node.input[1])[0].size >= _LEAST_INPUTS
        ):
            after = readers[node.output[0]]
            last = after[0] if [each.op_type for each in after] == ["Relu"] else node
            results[node.output[0]] = last.output[0]
    return results


def _measure(network: Network, names: list[str], recordings: Sequence[Array]) -> dict[str, _Range]:
    ranges: dict[str, _Range] = {}
    for frames in recordings if names else ():
        for name, tensor in zip(names, network.run(frames, names), strict=True):
            rows = tensor.reshape(tensor.shape[1], -1)
            seen = ranges.setdefault(name, _Range(np.zeros(len(rows)), np.zeros(len(rows))))
            seen.peak = np.maximum(seen.peak, np.abs(rows).max(axis=1))
            seen.mean += rows.mean(axis=1) / len(recordings)
            seen.signed |= bool(rows.min() < 0)
            seen.positions = max(seen.positions, rows.shape[1])
    return ranges


def _round(graph: Graph, name: str, seen: _Range, by_channel: list[int]) -> str:
    """Add the nodes that round a float tensor to 8 bits, in as few passes as possible."""
    maker = graph.makers.get(name)
    if maker and maker.op_type == "Relu":  # Rounding to unsigned integers clips at zero anyway.
        name = maker.input[0]
        maker = graph.makers.get(name)
    if (
        maker
        and maker.op_type == "BatchNormalization"
        and graph.weights.keys() >= {*maker.input[1:]}
    ):
        gain, shift = (graph.weight(each) / seen.step for each in maker.input[1:3])
        source, _, _, *moments = maker.input
        steps = graph.add(maker.op_type, source, gain, shift, *moments, **attributes(maker))
    else:
        steps = graph.add("Mul", name, 1 / seen.step.reshape(by_channel))
    return graph.add("QuantizeLinear", steps, _ONE, seen.zero)


def _convolve(graph: Graph, node: NodeProto, source: str, before: _Range, after: _Range) -> str:
    """Add a convolution from steps of its input to steps of its output."""
    kernel, *biases = (graph.weight(name).astype(np.float64) for name in node.input[1:])
    weights = (
        kernel.reshape(*kernel.shape[:2], -1) * np.outer(1 / after.step, before.step)[..., None]
    )
    bias = sum(biases) / after.step
    # The second bound keeps the bias within 32 bits.
    step = np.maximum(np.abs(weights).max(axis=(1, 2)) / 127, np.abs(bias) / 2**30 + 1e-12)
    rounded = np.rint(weights / step[:, None, None])
    # Inputs are far from zero on average, so rounded weights would shift every output.
    bias = bias + (weights - rounded * step[:, None, None]).sum(axis=2) @ (
        before.mean / before.step
    )
    return graph.add(
        "QLinearConv",
        *(source, _ONE, before.zero),
        rounded.astype(np.int8).reshape(kernel.shape),
        step.astype(np.float32),
        np.zeros(len(step), np.int8),
        *(_ONE, after.zero),
        np.rint(bias / step).astype(np.int32),
        **attributes(node),
    )
