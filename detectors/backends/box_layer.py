"""The detector's last box layer, taken out of its graph to run on the few anchors that matter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors.anchors import STRIDES
from detectors.backends.openvino_runtime import openvino

_LAST_STEPS = ("Reshape", "Transpose", "Add", "Convolution")  # of each level, from the output back


@dataclass(frozen=True)
class BoxLayer:
    kernels: np.ndarray  # (levels, bins, features)
    biases: np.ndarray  # (levels, bins)

    def __call__(self, features: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Features (N, features) at anchors (N, 3) to bin logits (N, bins)."""
        levels = np.searchsorted(STRIDES, anchors[:, 2])
        return (self.kernels[levels] @ features[:, :, None])[:, :, 0] + self.biases[levels]


def _source(node: Any, port: int = 0) -> Any:
    return node.input_value(port).get_node()


def _last_layer(node: Any) -> tuple[Any, np.ndarray, np.ndarray] | None:
    """One level's features, kernel and bias."""
    nodes = []
    for kind in _LAST_STEPS:
        if node.get_type_name() != kind:
            return None
        nodes.append(node)
        node = _source(node)
    *_, add, convolution = nodes
    kernel, bias = _source(convolution, 1), _source(add, 1)
    if bias.get_type_name() == "Reshape":
        bias = _source(bias)
    if {kernel.get_type_name(), bias.get_type_name()} != {"Constant"}:
        return None
    return convolution.input_value(0), kernel.data[:, :, 0, 0], bias.data.ravel()


def split_box_layer(graph: Any) -> tuple[Any, BoxLayer | None]:
    """A graph that gives features in place of bins. One that ends otherwise is left whole."""
    logits, bins = graph.get_results()
    joined = _source(bins)
    layers = [_last_layer(_source(joined, port)) for port in range(joined.get_input_size())]
    if joined.get_type_name() != "Concat" or len(layers) != len(STRIDES) or not all(layers):
        return graph, None
    features, kernels, biases = zip(*filter(None, layers), strict=True)
    steps, by_anchor = openvino.opset13, np.array([0, -1, kernels[0].shape[1]])
    last = [steps.transpose(level, np.array([0, 2, 3, 1])) for level in features]
    rows = steps.concat([steps.reshape(level, by_anchor, True) for level in last], 1)
    rest = openvino.Model([logits.input_value(0), rows.output(0)], graph.get_parameters())
    return rest, BoxLayer(np.array(kernels, np.float32), np.array(biases, np.float32))
