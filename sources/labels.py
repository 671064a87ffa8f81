"""What is known to be in a picture."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

CLASSES = ("drone", "bird", "airplane", "helicopter")
DRONE = CLASSES.index("drone")
UNKNOWN_CLASS = -1  # a target, of a kind that the labels do not give

Boxes = NDArray[np.float32]  # (N, 4): x, y, width, height in pixels, 0-based from the top left
Mask = NDArray[np.bool_]


def as_boxes(values: object) -> Boxes:
    return np.asarray(values, np.float32).reshape(-1, 4)


def centres(boxes: Boxes) -> NDArray[np.float32]:
    return boxes[..., :2] + boxes[..., 2:] / np.float32(2)


def overlap_areas(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """(N, M) areas of intersection."""
    a, b = first[:, None], second[None]
    start = np.maximum(a[..., :2], b[..., :2])
    end = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    sides = np.maximum(end - start, 0)
    return sides[..., 0] * sides[..., 1]


def ious(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """(N, M) intersections over unions."""
    overlap = overlap_areas(first, second)
    union = first[:, 2:].prod(1)[:, None] + second[:, 2:].prod(1) - overlap
    return overlap / np.maximum(union, 1e-9)


@dataclass(frozen=True)
class Labels:
    boxes: Boxes = field(default_factory=lambda: as_boxes([]))
    classes: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    mask: Mask | None = None  # of every target, at the image's size
    complete: bool = True  # False when a target is there but has no box

    @classmethod
    def of(cls, boxes: object, classes: object, mask: Mask | None = None) -> "Labels":
        return cls(as_boxes(boxes), np.asarray(classes, np.int64).reshape(-1), mask)
