"""Hot and dead pixels."""

import math

import cv2
import numpy as np

from sources.frame import Image

_SURVEY_SECONDS = 0.5
_MIN_EXCESS = 24  # grey levels beyond every neighbour
_SHARPNESS = 4  # a lens spreads more than a fifth of any real point into the pixels beside it
_MAX_CANDIDATES = 20_000
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_NEAR = np.argwhere(_RING) - 1


def _neighbours(image: Image, places: np.ndarray, distance: int = 1) -> np.ndarray:
    """(N, 8) for flat indices, mirrored at the picture's edges."""
    points = np.stack(np.unravel_index(places, image.shape), axis=1)[:, None]
    last = np.subtract(image.shape, 1)
    rows, columns = np.abs(last - np.abs(last - np.abs(points + distance * _NEAR))).T
    return image[rows, columns].T.astype(np.int16)


def _lone_peaks(image: Image) -> np.ndarray:
    excess = cv2.subtract(image, cv2.dilate(image, _RING))
    places = np.flatnonzero(excess > _MIN_EXCESS)[:_MAX_CANDIDATES]
    spill = _neighbours(image, places).max(1) - np.median(_neighbours(image, places, 2), axis=1)
    return places[excess.flat[places] > _SHARPNESS * spill]


class DefectMap:
    """Hides pixels that stay sharper than any lens could draw them."""

    def __init__(self) -> None:
        self._suspects: np.ndarray | None = None
        self._defects = np.zeros(0, np.intp)
        self._surveyed_at = -math.inf

    def mended(self, image: Image, time: float) -> Image:
        if min(image.shape) < len(_RING):
            return image
        if time - self._surveyed_at >= _SURVEY_SECONDS:
            found = np.union1d(_lone_peaks(image), _lone_peaks(~image))
            # A point that moves is a target, however sharp.
            stayed = found if self._suspects is None else np.intersect1d(found, self._suspects)
            self._defects, self._suspects, self._surveyed_at = stayed, found, time
        if not len(self._defects):
            return image
        mended = image.copy()
        mended.flat[self._defects] = np.median(_neighbours(image, self._defects), axis=1)
        return mended
