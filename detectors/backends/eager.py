"""Plain PyTorch in float32, which the torch back end is checked and timed against."""

from collections.abc import Sequence

import numpy as np
import torch

from detectors.anchors import anchor_grid
from detectors.backends import Pending
from detectors.candidates import decode
from detectors.crops import Crop
from detectors.detections import Detections
from detectors.networks import load_network
from detectors.networks.layers import fold
from detectors.weights import Weights
from sources.frame import Image


class EagerBackend:
    """Cuts on the host, runs at once, and decodes on the host."""

    def __init__(self, weights: Weights, device: str) -> None:
        self.header, self.description = weights.header, f"eager torch on {device}, float32"
        self._device, self._network = device, fold(load_network(weights)).to(device)

    def prepare(self, height: int, width: int) -> None:
        """Eager torch takes any size as it comes."""

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        batch = torch.tensor(images).to(self._device).float()
        return tuple(output.cpu().numpy() for output in self._network(batch))

    def detect(
        self, planes: Sequence[Image], crops: Sequence[Crop], min_score: float
    ) -> Pending[list[Detections]]:
        anchors = anchor_grid(crops[0].height, crops[0].width)
        logits, bins = self(np.array([[crop.cut(plane) for plane in planes] for crop in crops]))
        found = [decode(logits[n], bins[n], anchors, min_score) for n in range(len(crops))]
        return lambda: found

    def segment(self, image: Image, crops: Sequence[Crop]) -> Pending[list[np.ndarray]]:
        logits = self(np.array([[crop.cut(image)] for crop in crops]))[0]
        return lambda: list(logits[:, 0])
