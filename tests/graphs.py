"""Small ONNX graphs with the signatures of real speaker networks."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

_HEADER = '<ir_version: 8, opset_import: ["" : 14]>'
_WESPEAKER = """
embed (float[batch, {frames}, {dim}] feats)
    => (float[batch, {frames}, 16] hidden, float[batch, 16] embs) {{
  product = MatMul(feats, weights)
  hidden = Abs(product)
  embs = ReduceMean <axes = [1], keepdims = 0> (hidden)
}}"""
_NEMO = """
embed (float[batch, {dim}, {frames}] audio_signal, int64[batch] length)
    => (float[batch, {frames}, 16] logits, float[batch, 16] embs) {{
  feats = Transpose <perm = [0, 2, 1]> (audio_signal)
  product = MatMul(feats, weights)
  logits = Abs(product)
  time = Constant <value_ints = [1]> ()
  total = ReduceSum <keepdims = 0> (logits, time)
  count = Cast <to = 1> (length)
  embs = Div(total, count)
}}"""


def weights(dim=80):
    return np.random.default_rng(0).normal(0, 0.1, (dim, 16)).astype("f")


def embedding(frames):
    """Return what the graphs compute."""
    return np.abs(frames @ weights(frames.shape[1])).mean(axis=0)


def write_network(path, frames="frames", **metadata):
    dim = metadata.get("feat_dim", 80)
    text = _NEMO if metadata.get("framework") == "nemo" else _WESPEAKER
    model = parser.parse_model(_HEADER + text.format(frames=frames, dim=dim))
    model.graph.initializer.append(numpy_helper.from_array(weights(dim), "weights"))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path
