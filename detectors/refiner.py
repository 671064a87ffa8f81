"""Runs ARFC-WAHNet on crops round targets, for their outlines, areas and sub-pixel centres."""

from dataclasses import dataclass

import cv2
import numpy as np

from detectors.backends import Backend, Pending
from detectors.candidates import sigmoid
from detectors.crops import Crop, mask_crop
from sources.frame import Image
from sources.labels import Boxes

_MIN_CONTRAST = 1e-3


@dataclass(frozen=True, slots=True)
class Silhouette:
    """One target's mask, in the frame's pixels."""

    outline: np.ndarray  # (points, 2), through the centres of its edge pixels
    area: float
    centre: np.ndarray  # x, y

    def moved(self, shift: np.ndarray) -> "Silhouette":
        return Silhouette(self.outline + shift, self.area, self.centre + shift)


def _silhouette(
    logits: np.ndarray, pixels: Image, crop: Crop, box: np.ndarray
) -> Silhouette | None:
    """The piece of a crop's mask that has the most pixels in the target's box."""
    parts = cv2.connectedComponents((logits > 0).astype(np.uint8))[1]
    x, y, width, height = crop.boxes_from_image(box)
    boxed = parts[max(0, int(y)) : int(y + height) + 1, max(0, int(x)) : int(x + width) + 1]
    if not boxed.any():
        return None
    mask = parts == np.bincount(boxed[boxed > 0]).argmax()
    # Weighting by contrast places a dot of a few pixels to a fraction of one.
    contrast = np.abs(pixels[mask] - np.median(pixels)) * sigmoid(logits[mask]) + _MIN_CONTRAST
    centre = contrast @ np.argwhere(mask)[:, ::-1] / contrast.sum()
    edge = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    return Silhouette(
        crop.points_to_image(edge.reshape(-1, 2) + 0.5),
        float(mask.sum()) * crop.step**2,
        crop.points_to_image(centre + 0.5),
    )


class Refiner:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def start(self, image: Image, boxes: Boxes) -> Pending[list[Silhouette | None]]:
        """A silhouette for each box; None where the network sees no target."""
        if len(boxes) == 0:
            return list
        crops, boxes = [mask_crop(box) for box in boxes], boxes.copy()
        pending, cuts = self.backend.segment(image, crops), [crop.cut(image) for crop in crops]
        return lambda: list(map(_silhouette, pending(), cuts, crops, boxes))

    def refine(self, image: Image, boxes: Boxes) -> list[Silhouette | None]:
        return self.start(image, boxes)()

    def search(self, image: Image) -> np.ndarray:
        """The mask logits of a whole image, for weights that were trained to search one."""
        whole = Crop.whole(image.shape, self.backend.header.image_shape.multiple)
        return self.backend.segment(image, [whole])()[0][: image.shape[0], : image.shape[1]]
