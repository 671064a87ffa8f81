"""Whether a camera still points where it did when watching began."""

import math
from functools import partial

import cv2
import numpy as np

from sources.frame import Image
from sources.ink import ink

THUMBNAIL = (160, 128)  # width, height

_LOOK_SECONDS = 0.5
_MEMORY_SECONDS = 60.0  # the reference follows the scene through day and night
_PATIENCE_SECONDS = 1.0  # of another view, before the camera counts as moved
_SAME_VIEW = 0.3  # correlation of edges; a pan of a twentieth of the width leaves less
_LEAST_TEXTURE = 0.3  # grey levels; a view without edges cannot be told from another
_TARGET_PIXELS = 800  # of the thumbnail
_MARGIN = np.ones((7, 7), np.uint8)


def _edges(image: Image, scene: np.ndarray) -> np.ndarray:
    """Vertical and horizontal slopes, kept apart so that a horizon cannot hide a pan."""
    small = cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
    edges = np.array(np.gradient(cv2.GaussianBlur(small, (0, 0), 0.8)))
    for slope in edges:
        slope -= cv2.blur(slope, (15, 15))
    edges *= scene
    # Capped, or a bright target crossing an empty sky would be the whole view.
    cap = np.partition(np.maximum(*np.abs(edges)), -_TARGET_PIXELS, axis=None)[-_TARGET_PIXELS]
    return np.asarray(np.clip(edges, -cap, cap, out=edges))


def _ink(image: Image) -> np.ndarray:
    """On the thumbnail. Burned-in text matches however far one pans."""
    return cv2.resize(ink(image).astype(np.float32), THUMBNAIL, interpolation=cv2.INTER_AREA) > 0


def _likeness(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> float:
    """The lower of the two directions' correlations. Its sign is dropped, as polarity can flip."""
    first, second = ((each * where).reshape(2, -1) for each in (first, second))
    floor = _LEAST_TEXTURE**2 * max(1, int(np.count_nonzero(where))) / 10
    dot = partial(np.einsum, "ij,ij->i")
    shared = np.abs(dot(first, second)) + floor
    sizes = np.sqrt((dot(first, first) + floor) * (dot(second, second) + floor))
    return float((shared / sizes).min())


class ViewCheck:
    def __init__(self, landmarks: np.ndarray, overlays: np.ndarray) -> None:
        """Both are masks of the thumbnail: scenery known to be there, and burned-in text."""
        self._landmarks, self._overlays = cv2.dilate(landmarks, _MARGIN) > 0, overlays
        self._areas: list[np.ndarray] = []
        self.forget()

    def _choose_areas(self, image: Image) -> None:
        scene = cv2.dilate(self._overlays | _ink(image), _MARGIN) == 0
        # Cloud can fill most of a view, so the landmarks alone may also vouch for it.
        self._areas = [scene, scene & self._landmarks] if self._landmarks.any() else [scene]

    def forget(self) -> None:
        """Take the next picture as the reference."""
        self._reference: np.ndarray | None = None
        self._looked_at = self._matched_at = -math.inf
        self.matches = True  # at the latest look
        self.moved = False  # for longer than a passing disturbance

    def look(self, image: Image, time: float, urgent: bool = False) -> None:
        waited = min(abs(time - self._looked_at), _LOOK_SECONDS)
        if waited < _LOOK_SECONDS and not urgent:
            return
        if self._reference is None:
            self._choose_areas(image)
        edges, self._looked_at = _edges(image, self._areas[0]), time
        if self._reference is None:
            self._reference = edges
        reference = self._reference
        self.matches = any(_likeness(edges, reference, area) >= _SAME_VIEW for area in self._areas)
        if self.matches:
            self._reference += (edges - reference) * (waited / _MEMORY_SECONDS)
            self._matched_at = time
        self.moved = abs(time - self._matched_at) > _PATIENCE_SECONDS
