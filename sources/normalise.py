"""Raw thermal counts to 8-bit grey."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from sources.frame import Image

SETTLING_SECONDS = 1.0
MIN_SPAN = 64.0  # counts; an empty sky is not stretched until its noise fills the range
HEADROOM = 0.15  # of the span, left above the scene: targets are often hotter than all of it


class CountScaler:
    """Maps one camera's counts to grey levels, following the scene's range without flicker."""

    def __init__(self) -> None:
        self._range = np.zeros(2)
        self._time = -math.inf

    def __call__(self, counts: NDArray[np.uint16], time: float) -> Image:
        seen = np.percentile(counts[::4, ::4], (0.5, 99.5))
        self._range += (seen - self._range) * -math.expm1((self._time - time) / SETTLING_SECONDS)
        self._time = time
        low, high = self._range
        span = max(high - low, MIN_SPAN)
        gain = 255 / (span * (1 + HEADROOM))
        black = (low + high - span) / 2
        grey = cv2.addWeighted(counts, gain, counts, 0, -black * gain, dtype=cv2.CV_8U)
        return np.asarray(grey, np.uint8)
