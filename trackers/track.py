"""One target, followed over time."""

import math

import numpy as np

from detectors.refiner import Silhouette
from trackers.evidence import Evidence
from trackers.motion import Motion


class Track:
    def __init__(self, box: np.ndarray, time: float) -> None:
        self.id = 0  # numbered from 1 when confirmed
        self.motion = Motion(box)
        self.evidence = Evidence()
        self.born_at = self.seen_at = time
        self.coasting = False  # it was not detected in the latest frame
        self.refined_at = -math.inf
        self._silhouette: Silhouette | None = None  # relative to the centre, so it moves with it

    @property
    def confirmed(self) -> bool:
        return self.id > 0

    @property
    def silhouette(self) -> Silhouette | None:
        return self._silhouette and self._silhouette.moved(self.motion.centre)

    def set_silhouette(self, silhouette: Silhouette | None, time: float) -> None:
        self._silhouette = silhouette and silhouette.moved(-self.motion.centre)
        self.refined_at = time
