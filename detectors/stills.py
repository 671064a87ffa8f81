"""The networks' answers for one still picture, which has no past and no deadline."""

from collections.abc import Iterator

import cv2
import numpy as np

from detectors.backends import Backend
from detectors.detections import Detections
from detectors.detector import Detector
from detectors.refiner import Refiner
from sources.frame import Image
from sources.labels import Mask

_RANKED_SCORE = 0.01  # mAP ranks detections, so it takes even the weakest
_MASKED_SCORE = 0.3

Axes = tuple[int, ...]


def _views(backend: Backend, image: Image) -> Iterator[tuple[Image, Axes]]:
    """The picture, and its mirror images if the weights ask for them, with the axes flipped."""
    for axes in [(), (0,), (1,), (0, 1)] if backend.header.mirrored else [()]:
        yield np.ascontiguousarray(np.flip(image, axes)), axes


def find_targets(detector: Detector, image: Image) -> Detections:
    views = []
    for view, axes in _views(detector.backend, image):
        views.append(found := detector.search(view, _RANKED_SCORE))
        for axis in axes:
            start, size = found.boxes[:, 1 - axis], found.boxes[:, 3 - axis]
            start[:] = image.shape[axis] - start - size
    return Detections.agreed(views)


def outlined(logits: np.ndarray, sure_logit: float) -> Mask:
    """Positive logits. A doubtful blob is probably clutter, so only its centre is marked."""
    count, numbered, _, centres = cv2.connectedComponentsWithStats((logits > 0).astype(np.uint8))
    blobs, sure = numbered.astype(int), np.zeros(count, bool)
    sure[blobs[logits > sure_logit]] = True
    mask = sure[blobs]
    columns, rows = np.rint(centres[1:][~sure[1:]]).astype(int).T
    mask[rows, columns] = True
    return mask


def find_mask(refiner: Refiner, image: Image, found: Detections) -> Mask:
    """From a search of the picture if the weights can search, and otherwise round `found`."""
    header = refiner.backend.header
    if header.whole_images:
        views = _views(refiner.backend, image)
        logits = np.mean([np.flip(refiner.search(view), axes) for view, axes in views], axis=0)
        return outlined(logits, header.sure_logit)
    mask = np.zeros(image.shape, np.uint8)
    for silhouette in refiner.refine(image, found.boxes[found.scores >= _MASKED_SCORE]):
        if silhouette is not None:
            cv2.fillPoly(mask, [np.floor(silhouette.outline).astype(np.int32)], 1)
    return mask.astype(bool)
