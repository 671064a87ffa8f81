"""A track's recent looks at its target, placed in the scene and not in the picture."""

import math
from collections import deque
from statistics import median

import cv2
import numpy as np

from detectors.flight.features import LEAST_LOOKS, LOOK_SECONDS, MOST_LOOKS, Flight
from detectors.flight.glimpse import Glimpse, glimpse
from sources.camera_motion import STILL, Similarity, carried, compose
from sources.frame import Image

_CLEARANCE_LOOKS = 20
_NO_LOOKS = np.zeros((0, 1 + len(Glimpse._fields)))
_ZOOM_LIMIT = 0.25  # of the logarithm; past it, earlier looks are at another scale


class FlightLog:
    def __init__(self) -> None:
        self.flight: Flight = _NO_LOOKS
        self._clearances: deque[float] = deque(maxlen=_CLEARANCE_LOOKS)
        self._to_scene = STILL
        self.clearance = math.inf  # its contrast over the clutter round it, lately

    def camera_moved(self, camera: Similarity) -> None:
        self._to_scene = compose(self._to_scene, cv2.invertAffineTransform(camera))
        if abs(math.log(math.hypot(*self._to_scene[0, :2]))) > _ZOOM_LIMIT:
            self.flight, self._to_scene = _NO_LOOKS, STILL
            self._clearances.clear()

    def look(self, image: Image, box: np.ndarray, time: float) -> None:
        if len(self.flight) and time - self.flight[-1, 0] < LOOK_SECONDS:
            return
        seen = glimpse(image, box)
        row = np.array([[time, *seen]])
        row[0, 1:3] = carried(row[0, 1:3], self._to_scene)
        self.flight = np.concatenate([self.flight[1 - MOST_LOOKS :], row])
        self._clearances.append(seen.log_contrast - seen.log_clutter)
        self.clearance = math.exp(median(self._clearances))

    @property
    def long_enough(self) -> bool:
        return len(self.flight) >= LEAST_LOOKS
