"""Folds a trained network, converts it for the CPU runtime, and checks the result."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from detectors.backends.openvino_cpu import OpenVinoBackend
from detectors.networks import load_network
from detectors.networks.layers import fold
from detectors.presets import Shape
from detectors.weights import Weights
from sources.simulator import SimulatedCamera

TOLERANCE = 1e-3
# Two routing regions can tie to within rounding, and the few outputs near them then differ.
_CHECKED_PERCENTILE = 99
_OPSET = 18


class ExportError(Exception):
    """The converted network does not agree with the trained one."""


def _to_onnx(network: torch.nn.Module, shape: Shape) -> bytes:
    graph = io.BytesIO()
    unit = max(shape.multiple, 32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tracing notices; the check below is what counts
        # The dynamo exporter does not finish on the routing attention's symbolic sizes.
        torch.onnx.export(
            network,
            (torch.zeros(2, shape.channels, 4 * unit, 5 * unit),),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            input_names=["images"],
            dynamic_axes={"images": {0: "batch", 2: "height", 3: "width"}},
            opset_version=_OPSET,
        )
    return graph.getvalue()


def export(weights: Weights, out: Path) -> float:
    """Write deployable weights, and return their difference from the unfolded torch network."""
    network, shape = load_network(weights), weights.header.image_shape
    exported = replace(weights, path=out, graph=_to_onnx(fold(network), shape))
    backend = OpenVinoBackend(exported, full_precision=True)
    difference = 0.0
    for rows, columns in ((2, 2), (3, 6)):  # not the traced size, to show that it is not baked in
        unit = max(shape.multiple, 16)
        camera = SimulatedCamera(width=columns * unit, height=rows * unit)
        images = np.array([[camera.render(75 - 25 * n)[0] for n in range(shape.channels)]])
        with torch.no_grad():
            expected = network(torch.tensor(images).float())
        for got, wanted in zip(backend(images), expected, strict=True):
            error = np.abs(got - wanted.numpy()) / (1 + np.abs(wanted.numpy()))
            difference = np.maximum(difference, np.percentile(error, _CHECKED_PERCENTILE))
    if not difference <= TOLERANCE:
        raise ExportError(
            f"{weights.path}: the converted network differs by {difference:.2g}; nothing written"
        )
    exported.save()
    return float(difference)
