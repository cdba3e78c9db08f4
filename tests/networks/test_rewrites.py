"""Graphs rewritten for speed, against NumPy and against the graphs as they came."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support import needs_onnxruntime

from svkit.errors import SvkitError
from svkit.network.optimise import in_8_bits, simplified
from svkit.network.options import NetworkOptions
from svkit.network.runtime import Network

pytestmark = needs_onnxruntime

OPTIONS = NetworkOptions()
# One of CAM++'s gates, as PyTorch exports it.
GATED = """
  x = Transpose <perm = [0, 2, 1]> (feats)
  mean = ReduceMean <axes = [-1]> (x)
  pooled = AveragePool <kernel_shape = [100], strides = [100], ceil_mode = 1, count_include_pad = 1> (x)
  column = Unsqueeze(pooled, last)
  copies = Expand(column, hundred)
  row = Reshape(copies, flat)
  shape = Shape(x)
  end = Gather(shape, last)
  segments = Slice(row, first, end, last)
  context = Add(mean, segments)
  a = Conv(context, w1)
  b = Relu(a)
  c = Conv(b, w2)
  gate = Sigmoid(c)
  gated = Mul(x, gate)
  embs = ReduceMean <axes = [-1], keepdims = 0> (gated)
"""  # noqa: E501
RESIDUAL = """
  x = Transpose <perm = [0, 2, 1]> (feats)
  a = Conv <pads = [1, 1]> (x, w3, shift)
  b = Relu(a)
  c = Conv(b, w1)
  d = Add(c, x)
  e = BatchNormalization(d, gain, shift, shift, variance)
  f = Relu(e)
  g = Conv(f, w2)
  embs = ReduceMax <axes = [-1], keepdims = 0> (g)
"""
RNG = np.random.default_rng(0)
CONSTANTS = {
    "w1": RNG.normal(0, 0.1, (80, 80, 1)).astype("f"),
    "w2": RNG.normal(0, 0.1, (80, 80, 1)).astype("f"),
    "w3": RNG.normal(0, 0.1, (80, 80, 3)).astype("f"),
    "gain": RNG.normal(size=80).astype("f"),
    "shift": RNG.normal(size=80).astype("f"),
    "variance": RNG.uniform(0.5, 2, 80).astype("f"),
    "first": np.array([0]),
    "last": np.array([-1]),
    "hundred": np.array([100]),
    "flat": np.array([0, 0, -1]),
}


def graph_of(body):
    head = (
        '<ir_version: 8, opset_import: ["" : 13]> g (float[B, T, 80] feats) => (float[B, 80] embs)'
    )
    model = parser.parse_model(f"{head} {{{body}}}")
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in CONSTANTS.items())
    return model.SerializeToString()


def operations(graph):
    return [node.op_type for node in onnx.load_from_string(graph).graph.node]


def features(length):
    return np.random.default_rng(length).normal(size=(length, 80)).astype("f")


@pytest.mark.parametrize("length", [60, 100, 301])
def test_a_gate_runs_once_a_segment_with_the_same_result(length):
    graph, frames = simplified(graph_of(GATED), OPTIONS), features(length).cumsum(axis=0) / 5
    assert not {"AveragePool", "Expand"} & set(operations(graph))
    segments = np.split(frames, range(100, length, 100))
    context = np.vstack([np.tile(each.mean(axis=0), (len(each), 1)) for each in segments])
    hidden = np.maximum(0, (context + frames.mean(axis=0)) @ CONSTANTS["w1"][..., 0].T)
    expected = (frames / (1 + np.exp(-hidden @ CONSTANTS["w2"][..., 0].T))).mean(axis=0)
    np.testing.assert_allclose(Network(graph, OPTIONS).embed(frames), expected, atol=1e-5)


def test_a_graph_that_only_looks_like_that_is_left_alone():
    lookalike = GATED.replace("Conv(context, w1)", "Conv <pads = [1, 1]> (context, w3)")
    assert "AveragePool" in operations(simplified(graph_of(lookalike), OPTIONS))


def test_8_bit_convolutions_give_nearly_the_same_embedding():
    graph, recordings = graph_of(RESIDUAL), [features(60 + i) for i in range(16)]
    rounded = in_8_bits(graph, OPTIONS, recordings)
    assert operations(rounded).count("QLinearConv") == 3
    assert "Conv" not in operations(rounded)
    found, expected = (Network(each, OPTIONS).embed(features(200)) for each in (rounded, graph))
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)


def test_8_bits_are_refused_without_data_or_if_they_cost_too_much():
    recordings = [features(60 + i) for i in range(16)]
    with pytest.raises(SvkitError, match="needs 12 training recordings, and there are 3"):
        in_8_bits(graph_of(RESIDUAL), OPTIONS, recordings[:3])
    recordings[1][0] *= 1e4  # One wild frame stretches every range.
    with pytest.raises(SvkitError, match="keep a cosine of only"):
        in_8_bits(graph_of(RESIDUAL), OPTIONS, recordings)
