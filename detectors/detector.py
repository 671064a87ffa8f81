"""Runs IRWT-YOLO on a whole frame, or on windows round the targets already known."""

import cv2
import numpy as np
from scipy.special import expit, logit, softmax

from detectors.anchors import FIRST_BIN, anchor_grid
from detectors.backends import Backend, Pending
from detectors.detections import Detections
from sources.frame import Image
from sources.labels import CLASSES, Boxes, centres

MIN_SCORE = 0.08
WINDOW = 128

_MAX_CANDIDATES = 2000
_WINDOW_MARGIN = 20  # px that a target may stray from its prediction and stay in its window
_WINDOW_OVERHEAD = 2.0  # a window's pixels cost about this many times a whole frame's
_CUT_OFF = 2.0  # px from a window's edge, within which a box may be only part of its target


def decode(
    logits: np.ndarray, bins: np.ndarray, anchors: np.ndarray, min_score: float
) -> Detections:
    """One image's raw outputs as candidate boxes, duplicates included."""
    # A summed score can reach the threshold only if some class has its even share of it.
    rows = np.unique(np.flatnonzero(logits > logit(min_score / len(CLASSES))) // len(CLASSES))
    by_class = expit(logits[rows])
    totals = by_class.sum(1)
    best = np.argsort(-totals, kind="stable")[:_MAX_CANDIDATES]
    best = best[totals[best] >= min_score]
    if best.size == 0:
        return Detections.none()
    rows, totals = rows[best], totals[best]
    shares = softmax(bins[rows].reshape(len(rows), 4, -1), axis=2)
    steps = np.arange(shares.shape[2], dtype=np.float32) + FIRST_BIN
    reach = shares @ steps * anchors[rows, 2:]
    boxes = np.hstack([anchors[rows, :2] - reach[:, :2], reach[:, :2] + reach[:, 2:]])
    return Detections(boxes, np.minimum(totals, 1), by_class[best] / totals[:, None])


def _clipped(found: Detections, image: Image) -> Detections:
    limits = np.array(image.shape[::-1], np.float32)
    start = np.clip(found.boxes[:, :2], 0, limits)
    sizes = np.clip(found.boxes[:, :2] + found.boxes[:, 2:], 0, limits) - start
    inside = Detections(np.hstack([start, sizes]), found.scores, found.class_shares)
    return inside[sizes.min(1) >= 1]


def padded(image: Image, multiple: int, least: int = 0) -> Image:
    """The image with its edge repeated to the right and below, up to a multiple."""
    below, right = (max(least - side, -side % multiple) for side in image.shape)
    if not (below or right):
        return image
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE), np.uint8)


def plan_windows(expected: Boxes, height: int, width: int) -> list[tuple[int, int]] | None:
    """Corners of windows that cover the boxes, or None when a search would be no dearer."""
    affordable = height * width / (WINDOW**2 * _WINDOW_OVERHEAD)
    if min(height, width) < WINDOW or (expected[:, 2:] > WINDOW - 2 * _WINDOW_MARGIN).any():
        return None
    limits = np.array([width, height])
    starts = np.clip(expected[:, :2] - _WINDOW_MARGIN, 0, limits)
    ends = np.clip(expected[:, :2] + expected[:, 2:] + _WINDOW_MARGIN, 0, limits)
    corners = np.clip(np.rint(centres(expected) - WINDOW / 2), 0, limits - WINDOW).astype(int)
    covered = np.zeros(len(expected), bool)
    windows = []
    for index, corner in enumerate(corners):
        if not covered[index]:
            windows.append((int(corner[0]), int(corner[1])))
            covered |= ((starts >= corner) & (ends <= corner + WINDOW)).all(1)
            if len(windows) > affordable:
                return None
    return windows


class Detector:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._multiple = backend.header.image_shape.multiple

    def _candidates(self, images: np.ndarray, min_score: float) -> list[Detections]:
        anchors = anchor_grid(*images.shape[2:])
        outputs = zip(*self.backend(images), strict=True)
        return [decode(logits, bins, anchors, min_score) for logits, bins in outputs]

    def _padded(self, image: Image) -> Image:
        return padded(image, self._multiple, least=2 * self._multiple)

    def prepare(self, shape: tuple[int, ...]) -> None:
        """Make the first search of this size as quick as the rest. Any thread may call this."""
        self.backend.prepare(*self._padded(np.zeros(shape, np.uint8)).shape)

    def _channels(self, image: Image, background: Image | None) -> list[Image]:
        """A picture with no past is its own background: nothing in it is seen to move."""
        both = [image, image if background is None else background]
        return both[: self.backend.header.image_shape.channels]

    def search(
        self, image: Image, min_score: float = MIN_SCORE, background: Image | None = None
    ) -> Detections:
        whole = np.stack([self._padded(each) for each in self._channels(image, background)])
        return _clipped(self._candidates(whole[None], min_score)[0], image).merged()

    def follow(
        self, image: Image, windows: list[tuple[int, int]], background: Image | None = None
    ) -> Detections:
        """Look only in the windows from `plan_windows`."""
        if not windows:
            return Detections.none()
        channels = self._channels(image, background)
        cuts = np.array(
            [[each[y : y + WINDOW, x : x + WINDOW] for each in channels] for x, y in windows]
        )
        parts = []
        for corner, found in zip(np.array(windows), self._candidates(cuts, MIN_SCORE), strict=True):
            starts, ends = found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]
            cut_off = (starts < _CUT_OFF) & (corner > 0)
            cut_off |= (ends > WINDOW - _CUT_OFF) & (corner + WINDOW < image.shape[::-1])
            starts += corner
            parts.append(found[~cut_off.any(1)])
        return _clipped(Detections.joined(parts), image).merged()

    def start_search(
        self, image: Image, min_score: float = MIN_SCORE, background: Image | None = None
    ) -> Pending[Detections]:
        found = self.search(image, min_score, background)
        return lambda: found

    def start_follow(
        self, image: Image, windows: list[tuple[int, int]], background: Image | None = None
    ) -> Pending[Detections]:
        found = self.follow(image, windows, background)
        return lambda: found
