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


def _neighbours(shape: tuple[int, ...], places: np.ndarray, distance: int = 1) -> np.ndarray:
    """(N, 8) flat indices round flat indices, mirrored at the picture's edges."""
    points = np.stack(np.unravel_index(places, shape), axis=1)[:, None]
    last = np.subtract(shape, 1)
    return np.asarray(
        np.abs(last - np.abs(last - np.abs(points + distance * _NEAR))) @ (shape[1], 1)
    )


def _medians(rings: np.ndarray) -> np.ndarray:
    """Of each row of 8; much quicker than `np.median`."""
    ordered = np.sort(rings, axis=1)
    return np.asarray(ordered[:, 3] / 2 + ordered[:, 4] / 2)


def _lone_peaks(image: Image) -> np.ndarray:
    excess = cv2.subtract(image, cv2.dilate(image, _RING))
    places = np.flatnonzero(excess > _MIN_EXCESS)[:_MAX_CANDIDATES]
    if not len(places):
        return places
    near, far = (image.take(_neighbours(image.shape, places, distance)) for distance in (1, 2))
    return places[excess.take(places) > _SHARPNESS * (near.max(1) - _medians(far))]


class DefectMap:
    """Hides pixels that stay sharper than any lens could draw them."""

    def __init__(self) -> None:
        self._suspects: np.ndarray | None = None
        self._defects = self._rings = np.zeros(0, np.intp)
        self._surveyed_at = -math.inf

    def mended(self, image: Image, time: float) -> Image:
        if min(image.shape) < len(_RING):
            return image
        if time - self._surveyed_at >= _SURVEY_SECONDS:
            found = np.concatenate([_lone_peaks(image), _lone_peaks(~image)])  # no pixel is both
            # A point that moves is a target, however sharp.
            stayed = (
                found
                if self._suspects is None
                else np.intersect1d(found, self._suspects, assume_unique=True)
            )
            self._defects, self._suspects, self._surveyed_at = stayed, found, time
            self._rings = _neighbours(image.shape, stayed)
        if not len(self._defects):
            return image
        mended = image.copy()
        mended.put(self._defects, _medians(image.take(self._rings)).astype(np.uint8))
        return mended
