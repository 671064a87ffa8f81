"""One target, followed over time."""

import math

import numpy as np

from detectors.refiner import Silhouette
from sources.camera_motion import STILL, carried
from trackers.evidence import Evidence
from trackers.flight_log import FlightLog
from trackers.motion import Motion

STILL_WEIGHT = 0.55  # of its confidence: what has never moved is usually scenery

# Further than the box on a still object jitters, or on a large patch of cloud drifts.
_MOVED_PIXELS, _MOVED_BY_AREA = 1.5, 0.015


class Track:
    def __init__(self, box: np.ndarray, time: float) -> None:
        self.id = 0  # numbered from 1 when confirmed
        self.motion = Motion(box)
        self.evidence = Evidence()
        self.born_at = self.seen_at = time
        self.coasting = False  # it was not detected in the latest frame
        self.detected = box  # the latest detection, unfiltered
        self.log = FlightLog()
        self.refined_at = self.judged_at = -math.inf
        self._silhouette: Silhouette | None = None  # relative to the centre, so it moves with it
        self._origin = self.motion.centre.copy()
        self._wandered = 0.0  # from 0 to 1

    @property
    def confirmed(self) -> bool:
        return self.id > 0

    @property
    def confidence(self) -> float:
        return self.evidence.confidence * (STILL_WEIGHT + (1 - STILL_WEIGHT) * self._wandered)

    @property
    def arrived(self) -> bool:
        """Whether it has been seen to move through the scene."""
        return self._wandered == 1

    def camera_moved(self, camera: np.ndarray) -> None:
        if camera is not STILL:
            self._origin = carried(self._origin, camera)
            self.log.camera_moved(camera)

    def jumped(self, box: np.ndarray) -> None:
        """A jump may only be from one piece of scenery to another, so it is no sign of flight."""
        before = self.motion.centre
        self.motion.restart(box)
        self._origin += self.motion.centre - before

    def sighted(self, box: np.ndarray, time: float) -> None:
        self.motion.observe(box, time - self.seen_at)
        self.detected, self.seen_at, self.coasting = box, time, False
        jitter = _MOVED_PIXELS + _MOVED_BY_AREA * self.motion.extent**2
        beyond = math.dist(self.motion.centre, self._origin) / jitter - 0.5
        self._wandered = max(self._wandered, min(1.0, beyond))

    @property
    def silhouette(self) -> Silhouette | None:
        return self._silhouette and self._silhouette.moved(self.motion.centre)

    def set_silhouette(self, silhouette: Silhouette | None, time: float) -> None:
        self._silhouette = silhouette and silhouette.moved(-self.motion.centre)
        self.refined_at = time
