"""Rewrites of a graph that leave its meaning unchanged."""

from itertools import islice

import numpy as np
from onnx import NodeProto, TensorProto

from svkit.network.graph import Graph, attributes

_GATE = ["Sigmoid", "Conv", "Relu", "Conv", "Add"]
_SEGMENT_MEANS = ["Slice", "Reshape", "Expand", "Unsqueeze", "AveragePool"]


def unpadded_pooling(network: bytes) -> bytes:
    """Return the graph without `count_include_pad` where there is no padding to count.

    With that flag, onnxruntime 1.28 divides a last, partial window by the full window's length.
    PyTorch and onnxruntime 1.32 do not, and CAM++'s embeddings differ by a cosine of up to 0.03.
    """
    graph = Graph(network)
    for node in graph.nodes:
        for flag in node.attribute:
            if node.op_type == "AveragePool" and flag.name == "count_include_pad":
                given = attributes(node)
                if not any(given.get("pads", ())) and b"SAME" not in given.get("auto_pad", b""):
                    flag.i = 0
    return graph.model.SerializeToString()


def gate_by_segment(network: bytes) -> bytes:
    """Return CAM++ with cheaper gates, which the caller must check, or `network` if it has none.

    Each dense layer is gated by a small network, whose input is the recording's mean plus that of
    the two-second segment that a frame lies in. Exported graphs copy that input to every frame, and
    run the gate on each copy. Here it runs once a segment, and two matrices, which all layers
    share, go from frames to segments and back.
    """
    graph = Graph(network)
    contexts, gates = {}, set()
    for node in graph.nodes:
        chain = list(islice(graph.ancestors(node.output[0]), len(_GATE)))
        if [each.op_type for each in chain] == _GATE and (found := _context(graph, chain[-1])):
            contexts[chain[-1].output[0]] = found
            gates.add(node.output[0])
    if not gates:
        return network
    pool = spread = ""
    for node in graph.nodes:
        name = node.output[0]
        if name in contexts:
            frames, length = contexts[name]
            if not pool:
                pool, spread = _matrices(graph, frames, length)
            graph.add("MatMul", frames, pool, out=name)
        elif name in gates:
            graph.add("MatMul", graph.add("Sigmoid", node.input[0]), spread, out=name)
        else:
            graph.keep(node)
    return graph.finish()


def _context(graph: Graph, total: NodeProto) -> tuple[str, int] | None:
    """Return the frames and the segment's length, if `total` adds their two means."""
    chain = list(islice(graph.ancestors(total.input[1]), len(_SEGMENT_MEANS)))
    mean = graph.makers.get(total.input[0])
    if mean and mean.op_type == "ReduceMean" and [n.op_type for n in chain] == _SEGMENT_MEANS:
        return mean.input[0], attributes(chain[-1])["kernel_shape"][0]
    return None


def _matrices(graph: Graph, frames: str, length: int) -> tuple[str, str]:
    """Add the matrices that pool (frames, segments) and spread (segments, frames)."""
    add, zero, one = graph.add, np.int64(0), np.int64(1)
    count = add("Gather", add("Shape", frames), np.int64(2))
    segment = add("Div", add("Range", zero, count, one), np.int64(length))
    segments = add("Range", zero, add("Add", add("Gather", segment, np.int64(-1)), one), one)
    member = add("Equal", add("Reshape", segment, np.array([-1, 1], np.int64)), segments)
    member = add("Cast", member, to=TensorProto.FLOAT)
    ones = add("Cast", add("Equal", segment, segment), to=TensorProto.FLOAT)
    own_mean = add("Div", member, add("MatMul", ones, member))
    whole_mean = add("Reciprocal", add("Cast", count, to=TensorProto.FLOAT))
    return add("Add", own_mean, whole_mean), add("Transpose", member)
