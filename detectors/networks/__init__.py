"""The two networks, as torch modules."""

import torch
from torch import nn

from detectors.networks.arfc_wahnet.network import ArfcWahnet
from detectors.networks.irwt_yolo.network import IrwtYolo
from detectors.presets import DetectorShape, Shape
from detectors.weights import Weights
from sources.errors import InputError


def build_network(shape: Shape) -> nn.Module:
    return IrwtYolo(shape) if isinstance(shape, DetectorShape) else ArfcWahnet(shape)


def load_network(weights: Weights) -> nn.Module:
    network = build_network(weights.header.shape)
    try:
        network.load_state_dict({name: torch.tensor(a) for name, a in weights.parameters.items()})
    except RuntimeError as error:
        raise InputError(
            f"{weights.path}: its parameters do not fit its network; train it again"
        ) from error
    return network.eval()
