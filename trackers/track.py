"""One target, followed over time."""

import math

import numpy as np

from detectors.refiner import Silhouette
from sources.camera_motion import STILL, carried
from trackers.evidence import Evidence, calibrated, ramp
from trackers.flight_log import FlightLog
from trackers.motion import Motion

# What has never moved is usually scenery. It keeps this much of its confidence if it merges with
# its surroundings, and this much if it stands clear of them, as a hovering drone does.
_STILL_WEIGHTS = (0.25, 0.75)
_CLEARANCES = (3.0, 6.0)  # its contrast over the clutter round it: from merging to standing clear
_UNMISTAKABLE_SCORES = (0.65, 0.8)  # which do as well as standing clear
_CLOUD_SIZES = (16.0, 30.0)  # px; cloud moves too, so for anything this large moving is not enough
# Further than the box on a still object jitters, or on a large patch of cloud drifts.
_MOVED_PIXELS, _MOVED_BY_AREA = 1.5, 0.015
_BLUR = 0.5  # px on each side: people draw a box round more of a target's blur than a mask holds
_WITH_BLUR = _BLUR * np.array([-1, -1, 2, 2])


class Track:
    def __init__(self, box: np.ndarray, time: float) -> None:
        self.id = 0  # numbered from 1 when confirmed
        self.motion = Motion(box)
        self.evidence = Evidence()
        self.log = FlightLog()
        self.born_at = self.seen_at = time
        self.coasting = False  # it was not detected in the latest frame
        self.detected = box  # the latest detection, unfiltered
        self.refined_at = self.judged_at = -math.inf
        self.silhouette: Silhouette | None = None  # relative to the centre, so it moves with it
        self._origin = self.motion.centre
        self._wandered = 0.0  # from 0 to 1

    @property
    def confirmed(self) -> bool:
        return self.id > 0

    @property
    def box(self) -> np.ndarray:
        return np.asarray(self.motion.box + _WITH_BLUR)

    @property
    def distinctness(self) -> float:
        """From 0 to 1."""
        clear = ramp(self.log.clearance, *_CLEARANCES)
        return max(clear, ramp(self.evidence.usual_score, *_UNMISTAKABLE_SCORES))

    @property
    def _flown(self) -> float:
        cloudlike = ramp(self.motion.extent, *_CLOUD_SIZES) * (1 - self.distinctness)
        return self._wandered * (1 - cloudlike)

    @property
    def arrived(self) -> bool:
        """Whether it has been seen to fly through the scene."""
        return self._flown > 0.9

    @property
    def confidence(self) -> float:
        merged, clear = _STILL_WEIGHTS
        still = merged + (clear - merged) * self.distinctness
        return calibrated(self.evidence.support * (still + (1 - still) * self._flown))

    def camera_moved(self, camera: np.ndarray) -> None:
        if camera is not STILL:
            self._origin = carried(self._origin, camera)
            self.log.camera_moved(camera)

    def jumped(self, box: np.ndarray) -> None:
        """A jump may only be from one piece of scenery to another, so it is no sign of flight."""
        before = self.motion.centre
        self.motion.restart(box)
        self._origin += self.motion.centre - before

    def found_as(self, new: "Track") -> None:
        """Go on from where a new track, which proved to be this one's target, has got to."""
        self._origin += new.motion.centre - self.motion.centre
        self.motion, self.detected = new.motion, new.detected
        self.seen_at, self.coasting = new.seen_at, False

    def sighted(self, box: np.ndarray, time: float) -> None:
        """Once its motion has observed the box."""
        self.detected, self.seen_at, self.coasting = box, time, False
        jitter = _MOVED_PIXELS + _MOVED_BY_AREA * self.motion.extent**2
        wandered = ramp(abs(self.motion.place - complex(*self._origin.tolist())) / jitter, 0.5, 1.5)
        self._wandered = max(self._wandered, wandered)
