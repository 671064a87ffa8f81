"""The plainest way to run a network: cut on the host, run at once, decode on the host."""

from collections.abc import Sequence

import numpy as np

from detectors.anchors import anchor_grid
from detectors.backends import Pending
from detectors.candidates import decode
from detectors.crops import Crop
from detectors.detections import Detections
from sources.frame import Image


class BlockingBackend:
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        raise NotImplementedError

    def detect(
        self, planes: Sequence[Image], crops: Sequence[Crop], min_score: float
    ) -> Pending[list[Detections]]:
        anchors = anchor_grid(crops[0].height, crops[0].width)
        outputs = self(np.array([[crop.cut(plane) for plane in planes] for crop in crops]))
        found = [decode(*each, anchors, min_score) for each in zip(*outputs, strict=True)]
        return lambda: found

    def segment(self, image: Image, crops: Sequence[Crop]) -> Pending[list[np.ndarray]]:
        logits = list(self(np.array([[crop.cut(image)] for crop in crops]))[0][:, 0].copy())
        return lambda: logits
