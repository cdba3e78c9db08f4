"""An ONNX graph, open for rewriting."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from svkit.arrays import Array


class Graph:
    """A rewrite reads `nodes` in order, and passes to `keep` or `add` those of the new graph."""

    def __init__(self, graph: bytes) -> None:
        self.model = onnx.load_from_string(graph)
        self.nodes: list[NodeProto] = list(self.model.graph.node)
        self.makers = {name: node for node in self.nodes for name in node.output}
        self.weights = {each.name: each for each in self.model.graph.initializer}
        self._new: list[NodeProto] = []

    def ancestors(self, name: str) -> Iterator[NodeProto]:
        """Yield the node that makes a tensor, then the maker of its first input, and so on."""
        while node := self.makers.get(name):
            yield node
            name = node.input[0] if node.input else ""

    def source(self, name: str) -> str:
        """Return the first input of the node that makes a tensor."""
        return self.makers[name].input[0]

    def weight(self, name: str) -> Array:
        return numpy_helper.to_array(self.weights[name])

    def showing(self, names: set[str]) -> bytes:
        """Return the old graph, with these tensors among its outputs."""
        model = copy.deepcopy(self.model)
        for name in names - {each.name for each in model.graph.output}:
            model.graph.output.add().name = name
        return model.SerializeToString()

    def keep(self, node: NodeProto) -> None:
        self._new.append(node)

    def add(
        self, op: str, *inputs: str | Array | np.generic, out: str = "", **settings: Any
    ) -> str:
        """Add a node, whose inputs are names or constants, and return its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        out = out or f"svkit/{op}_{len(self.nodes)}_{len(self._new)}"
        self.keep(helper.make_node(op, names, [out], **settings))
        return out

    def _constant(self, value: Array | np.generic) -> str:
        name = f"svkit/constant_{len(self.nodes)}_{len(self.weights)}"
        self.weights[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def finish(self) -> bytes:
        """Return the new graph, without the nodes and weights that no output needs."""
        graph = self.model.graph
        needed, nodes = {each.name for each in [*graph.output, *graph.input]}, []
        for node in reversed(self._new):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        weights = [value for name, value in self.weights.items() if name in needed]
        graph.CopyFrom(
            helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, weights)
        )
        return self.model.SerializeToString()


def attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
