"""The two networks, as torch modules."""

import numpy as np
import torch
from torch import nn

from detectors.networks.arfc_wahnet.network import ArfcWahnet
from detectors.networks.irwt_yolo.network import IrwtYolo
from detectors.presets import DetectorShape, Shape
from detectors.weights import Header, Weights
from sources.errors import InputError


def build_network(shape: Shape) -> nn.Module:
    return IrwtYolo(shape) if isinstance(shape, DetectorShape) else ArfcWahnet(shape)


def with_motion(weights: Weights) -> Weights:
    """A one-channel detector, given a background channel that it does not yet use."""
    stem = "stem.conv.weight"
    widened = np.pad(weights.parameters[stem], ((0, 0), (0, 1), (0, 0), (0, 0)))
    header = Header(shape=weights.header.shape.model_copy(update={"motion": True}))
    return Weights(weights.path, header, weights.parameters | {stem: widened})


def load_network(weights: Weights) -> nn.Module:
    network = build_network(weights.header.image_shape)
    try:
        network.load_state_dict({name: torch.tensor(a) for name, a in weights.parameters.items()})
    except RuntimeError as error:
        raise InputError(
            f"{weights.path}: its parameters do not fit its network; train it again"
        ) from error
    return network.eval()
