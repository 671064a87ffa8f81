"""How the camera turned and zoomed between frames, measured from the scenery."""

import math
from statistics import median

import cv2
import numpy as np

from sources.frame import Image
from sources.ink import ink
from sources.labels import Boxes, Mask

Similarity = np.ndarray  # (2, 3), from one picture's pixels to another's
STILL: Similarity = np.eye(2, 3)

_WORKING_WIDTH = 320  # px at most; lengths below are in pixels of that size
_CORNERS, _LEAST_CORNERS = 40, 8
_LEAST_TEXTURE = 2e-4  # of cornerMinEigenVal; sensor noise stays below it
_KEY_SECONDS = 1.0
_KEY_TRAVEL = 12.0
_AGREEMENT = 0.6
_STEADY = 0.2  # less than this is noise
_STEADY_SHARE, _PLAINLY_STEADY_SHARE = 0.25, 0.6
_CLOUD_SPEED = 5.0  # a second
_FLOW_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
_MARGIN = np.ones((11, 11), np.uint8)


def compose(second: Similarity, first: Similarity) -> Similarity:
    """`STILL` itself, if both are."""
    if first is STILL or second is STILL:
        return second if first is STILL else first
    both = second[:, :2] @ first
    both[:, 2] += second[:, 2]
    return both


def carried(points: np.ndarray, similarity: Similarity) -> np.ndarray:
    if similarity is STILL:
        return points
    return points @ similarity[:, :2].T + similarity[:, 2]


def _corners(small: Image, text: Mask, targets: Boxes) -> np.ndarray:
    """The best corner in each of some cells, so that no one object can supply them all."""
    strength = cv2.cornerMinEigenVal(cv2.blur(small, (3, 3)), 5)
    inked = cv2.resize(text.view(np.uint8) * 255, small.shape[::-1], interpolation=cv2.INTER_AREA)
    strength[cv2.dilate(inked, _MARGIN) > 0] = 0
    for left, top, width, height in targets + np.array([-5, -5, 11, 11]):
        rows = slice(max(0, int(top)), max(0, int(top + height)))
        strength[rows, max(0, int(left)) : max(0, int(left + width))] = 0
    rim, side = 6, max(8, small.shape[1] // 14)
    down, across = (max(0, length - 2 * rim) // side for length in small.shape)
    cells = strength[rim : rim + down * side, rim : rim + across * side]
    cells = cells.reshape(down, side, across, side).swapaxes(1, 2).reshape(-1, side * side)
    best = np.argsort(-cells.max(1), kind="stable")[:_CORNERS]
    best = best[cells[best].max(1) > _LEAST_TEXTURE]
    place = cells[best].argmax(1)
    points = np.stack([best % across * side + place % side, best // across * side + place // side])
    return np.ascontiguousarray(points.T + rim, np.float32)


class CameraMotion:
    """Follows corners from a key frame, so that a fixed camera gathers no drift."""

    def __init__(self) -> None:
        self._key: Image = np.zeros((0, 0), np.uint8)
        self._keyed_at = -math.inf
        self._points = np.zeros((0, 2), np.float32)
        self._since_key = STILL

    def _flow(self, small: Image, levels: int) -> tuple[np.ndarray, np.ndarray]:
        """The corners that were found again: in the key frame, and in this one."""
        guess = carried(self._points, self._since_key).astype(np.float32)
        found, status, _ = cv2.calcOpticalFlowPyrLK(
            self._key, small, self._points, guess, winSize=(9, 9), maxLevel=levels,
            criteria=_FLOW_STOP, flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )  # fmt: skip
        kept = status[:, 0] > 0
        return (self._points, found) if kept.all() else (self._points[kept], found[kept])

    def _plainly_still(self, small: Image) -> bool:
        """A quick look, without the coarser levels that a move needs, settles most frames."""
        before, after = self._flow(small, levels=0)
        steady = np.count_nonzero(np.hypot(*(after - before).T) < _STEADY)
        return bool(steady >= max(_LEAST_CORNERS, _PLAINLY_STEADY_SHARE * len(self._points)))

    def _measure(self, small: Image, seconds: float) -> Similarity | None:
        """From the key frame to this one."""
        if self._since_key is STILL and self._plainly_still(small):
            return STILL
        before, after = self._flow(small, levels=3)
        if len(before) < _LEAST_CORNERS:
            return None
        travel = np.hypot(*(after - before).T)
        # Drifting cloud can outvote the ground, but it is slow.
        slow = median(travel.tolist()) < _STEADY + _CLOUD_SPEED * seconds
        if slow and (travel < _STEADY).mean() >= _STEADY_SHARE:
            return STILL
        fit, agreed = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=_AGREEMENT, maxIters=60
        )
        enough = fit is not None and agreed.sum() >= max(_LEAST_CORNERS, len(self._points) / 3)
        return fit if enough else None

    def step(self, image: Image, time: float, targets: Boxes) -> Similarity | None:
        """From the last frame to this one; `STILL` itself for none, and None if it cannot be told.

        `targets` are boxes of things that are not scenery.
        """
        featureless, age = len(self._points) < _LEAST_CORNERS, time - self._keyed_at
        if featureless and age < _KEY_SECONDS:
            return None
        shrink = max(2, math.ceil(image.shape[1] / _WORKING_WIDTH))
        size = [max(1, side // shrink) for side in image.shape[::-1]]
        small = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
        before, now = self._since_key, None if featureless else self._measure(small, age)
        if now is None or age >= _KEY_SECONDS or max(map(abs, now[:, 2])) > _KEY_TRAVEL:
            self._key, self._keyed_at, self._since_key = small, time, STILL
            self._points = _corners(small, ink(image), targets / shrink)
        else:
            self._since_key = now
        if now is None or (now is STILL and before is STILL):
            return now
        return compose(now, cv2.invertAffineTransform(before)) * (1, 1, shrink)
