"""Raw thermal counts to 8-bit grey."""

import math

import cv2
import numpy as np

from sources.frame import Counts, Image
from sources.layouts import picture_counts

SETTLING_SECONDS = 1.0
MIN_SPAN = 64.0  # counts; an empty sky is not stretched until its noise fills the range
HEADROOM = 0.15  # of the span, left above the scene: targets are often hotter than all of it
FOOTROOM = 0.05  # and below it, or the coldest sky would be clipped with what is in it

_JUMP = 0.15  # of the span: a shutter or a change of gain, which is followed at once
_CELL = 8  # px, the scale of what counts as detail
_QUIET_LEVEL = 1.2  # grey levels that the noise of smooth sky is raised to
_MAX_LIFT = 40.0  # grey levels


def _lifted_detail(counts: np.ndarray, gain: float, step: int) -> np.ndarray | float:
    """Grey levels to add, so that warm ground in view does not flatten a dim target in the sky."""
    most = 1 / step  # any more would only enlarge the data's own steps
    if most <= gain:
        return 0.0
    size = counts.shape[::-1]
    cells = [math.ceil(side / _CELL) for side in size]

    def typical(values: np.ndarray) -> np.ndarray:
        """By cell. The median keeps a small target out of its own background."""
        return cv2.medianBlur(cv2.resize(values, cells, interpolation=cv2.INTER_AREA), 3)

    detail = counts - cv2.resize(typical(counts), size)
    # Dilated, so that no gain reaches from smooth sky over the edge of the scenery.
    clutter = cv2.dilate(typical(np.abs(detail)), np.ones((3, 3)))
    extra = np.maximum(_QUIET_LEVEL / np.maximum(clutter, _QUIET_LEVEL / most) - gain, 0)
    detail *= cv2.resize(extra, size)
    return np.asarray(np.clip(detail, -_MAX_LIFT, _MAX_LIFT, out=detail))


class CountScaler:
    """Maps one camera's counts to grey levels, following the scene's range without flicker."""

    def __init__(self) -> None:
        self._range = np.zeros(2)
        self._time = -math.inf

    def _follow(self, seen: np.ndarray, time: float) -> None:
        change = seen - self._range
        # A hot object moves only one end of the range.
        jumped = np.abs(change).min() > _JUMP * max(np.ptp(self._range), MIN_SPAN)
        self._range += change * (
            1 if jumped else -math.expm1((self._time - time) / SETTLING_SECONDS)
        )
        self._time = time

    def __call__(self, words: Counts, time: float) -> Image:
        counts = picture_counts(words)
        sample = np.sort(counts[::4, ::4], axis=None)
        tail = len(sample) // 200
        self._follow(sample[[tail, -1 - tail]], time)
        low, high = self._range.tolist()
        span = max(high - low, MIN_SPAN)
        gain = 255 / (span * (FOOTROOM + 1 + HEADROOM))
        black = (low + high - span) / 2 - FOOTROOM * span
        # The limits keep a stuck pixel from casting a halo.
        levels = counts.astype(np.float32)
        levels -= black
        np.clip(levels, -span, 2 * span, out=levels)
        rises = np.diff(sample)
        lift = _lifted_detail(levels, gain, int(rises[rises > 0].min(initial=2**16 - 1)))
        levels *= gain  # in place: a new array of this size costs more than the sum
        levels += lift
        levels += 0.5
        return np.asarray(np.clip(levels, 0, 255, out=levels), np.uint8)
