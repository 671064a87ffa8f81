"""A track's recent looks at its target, placed in the scene and not in the picture."""

import math
from collections import deque
from itertools import islice
from statistics import median

import cv2
import numpy as np

from detectors.flight.features import LEAST_LOOKS, LOOK_SECONDS, MOST_LOOKS, Flight
from detectors.flight.glimpse import glimpse
from sources.camera_motion import STILL, Similarity, carried, compose
from sources.frame import Image

_CLEARANCE_LOOKS = 20
_ZOOM_LIMIT = 0.25  # of the logarithm; past it, earlier looks are at another scale


class FlightLog:
    def __init__(self) -> None:
        self._rows: deque[list[float]] = deque(maxlen=MOST_LOOKS)
        self._to_scene = STILL
        self.clearance = math.inf  # its contrast over the clutter round it, lately

    def camera_moved(self, camera: Similarity) -> None:
        self._to_scene = compose(self._to_scene, cv2.invertAffineTransform(camera))
        if abs(math.log(math.hypot(*self._to_scene[0, :2]))) > _ZOOM_LIMIT:
            self._rows.clear()
            self._to_scene = STILL

    def look(self, image: Image, box: np.ndarray, time: float) -> None:
        if self._rows and time - self._rows[-1][0] < LOOK_SECONDS:
            return
        seen = glimpse(image, box)
        self._rows.append([time, *carried(np.array(seen[:2]), self._to_scene), *seen[2:]])
        latest = islice(reversed(self._rows), _CLEARANCE_LOOKS)
        self.clearance = math.exp(median(contrast - clutter for *_, contrast, clutter in latest))

    @property
    def long_enough(self) -> bool:
        return len(self._rows) >= LEAST_LOOKS

    @property
    def flight(self) -> Flight:
        return np.array(self._rows)
