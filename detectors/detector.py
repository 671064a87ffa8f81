"""Runs IRWT-YOLO on a whole frame, or on windows round the targets already known."""

import numpy as np

from detectors.backends import Backend, Pending
from detectors.crops import Crop
from detectors.detections import Detections
from sources.frame import Image
from sources.labels import Boxes

MIN_SCORE = 0.08
WINDOW = 128

_WINDOW_MARGIN = 20  # px that a target may stray from its prediction and stay in its window
_PASS_OVERHEAD = 30_000  # a pass of any size, with its decoding, costs this many pixels more
_CUT_OFF = 2.0  # px from a window's edge, within which a box may be only part of its target


def _clipped(found: Detections, shape: tuple[int, ...]) -> Detections:
    limits = np.array(shape[::-1], np.float32)
    start = np.maximum(found.boxes[:, :2], 0)
    sizes = np.minimum(found.boxes[:, :2] + found.boxes[:, 2:], limits) - start
    inside = Detections(np.concatenate([start, sizes], axis=1), found.scores, found.class_shares)
    return inside[sizes.min(1) >= 1]


def _in_frame(found: Detections, window: Crop, shape: tuple[int, ...]) -> Detections:
    """A window's candidates in the frame's pixels, without those that its edge may have cut."""
    corner = np.array([window.left, window.top])
    starts, ends = found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]
    cut_off = (starts < _CUT_OFF) & (corner > 0)
    cut_off |= (ends > WINDOW - _CUT_OFF) & (corner + WINDOW < shape[::-1])
    starts += corner
    return found[~cut_off.max(1)]


def _targets(parts: list[Detections], shape: tuple[int, ...]) -> Detections:
    if not any(parts):
        return Detections.none()
    return _clipped(parts[0] if len(parts) == 1 else Detections.joined(parts), shape).merged()


def _centred(start: float, size: float, side: int) -> int:
    """Along one axis, where the window round a box starts."""
    return min(max(round(start + size / 2 - WINDOW / 2), 0), side - WINDOW)


def _holds(window: int, start: float, size: float, side: int) -> bool:
    """Along one axis, whether a window holds a box and its margin."""
    first, last = max(start - _WINDOW_MARGIN, 0), min(start + size + _WINDOW_MARGIN, side)
    return window <= first and last <= window + WINDOW


def plan_windows(expected: Boxes, height: int, width: int) -> list[tuple[int, int]] | None:
    """Corners of windows that cover the boxes, or None when a search would be no dearer."""
    if min(height, width) < WINDOW:
        return None
    affordable = (height * width + _PASS_OVERHEAD) / (WINDOW**2 + _PASS_OVERHEAD)
    windows: list[tuple[int, int]] = []
    for x, y, across, down in expected.tolist():
        if max(across, down) > WINDOW - 2 * _WINDOW_MARGIN:
            return None
        if not any(_holds(u, x, across, width) and _holds(v, y, down, height) for u, v in windows):
            windows.append((_centred(x, across, width), _centred(y, down, height)))
            if len(windows) > affordable:
                return None
    return windows


class Detector:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._multiple = backend.header.image_shape.multiple

    def _whole(self, shape: tuple[int, ...]) -> Crop:
        return Crop.whole(shape, self._multiple, least=2 * self._multiple)

    def prepare(self, shape: tuple[int, ...]) -> None:
        """Make the first search of this size as quick as the rest. Any thread may call this."""
        whole = self._whole(shape)
        self.backend.prepare(whole.height, whole.width)

    def _channels(self, image: Image, background: Image | None) -> list[Image]:
        """A picture with no past is its own background: nothing in it is seen to move."""
        both = [image, image if background is None else background]
        return both[: self.backend.header.image_shape.channels]

    def start_search(
        self, image: Image, min_score: float = MIN_SCORE, background: Image | None = None
    ) -> Pending[Detections]:
        planes, shape = self._channels(image, background), image.shape
        pending = self.backend.detect(planes, [self._whole(shape)], min_score)
        return lambda: _targets(pending(), shape)

    def start_follow(
        self, image: Image, windows: list[tuple[int, int]], background: Image | None = None
    ) -> Pending[Detections]:
        """Look only in the windows from `plan_windows`."""
        if not windows:
            return Detections.none
        crops, shape = [Crop(x, y, WINDOW, WINDOW) for x, y in windows], image.shape
        pending = self.backend.detect(self._channels(image, background), crops, MIN_SCORE)

        def collect() -> Detections:
            pairs = zip(pending(), crops, strict=True)
            return _targets([_in_frame(each, crop, shape) for each, crop in pairs if each], shape)

        return collect

    def search(
        self, image: Image, min_score: float = MIN_SCORE, background: Image | None = None
    ) -> Detections:
        return self.start_search(image, min_score, background)()

    def follow(
        self, image: Image, windows: list[tuple[int, int]], background: Image | None = None
    ) -> Detections:
        return self.start_follow(image, windows, background)()
