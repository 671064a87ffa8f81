"""Where a camera pointed when it took a frame, if that can be known."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from pipeline.bearings import Pose, bearing, turn, vertical_fov
from pipeline.messages import Bearing, ViewRecord
from sources.frame import Frame
from trackers.track import Track
from trackers.view import THUMBNAIL, ViewCheck

STREAM_SECONDS = 0.3  # poses that come closer together than this describe one smooth move
SETTLE_SECONDS = 0.5  # that the picture may lag a new pose by

_KEPT_POSES = 512
_REACH = 1.5  # of the gap between two poses, by which their move is carried on


@dataclass(frozen=True, slots=True)
class _Report:
    time: float
    pose: Pose


class Poses:
    """A camera's latest poses. One thread adds to them, and any may read."""

    def __init__(self, first: Pose | None) -> None:
        self.reports: tuple[_Report, ...] = (_Report(-math.inf, first),) if first else ()

    @property
    def latest(self) -> Pose | None:
        return self.reports[-1].pose if self.reports else None

    def add(self, pose: Pose, time: float) -> None:
        """It replaces any that are timed later, as when the clock has been set back."""
        earlier = [each for each in self.reports[-_KEPT_POSES:] if each.time < time]
        self.reports = (*earlier, _Report(time, pose))


def _slew(first: _Report, second: _Report) -> np.ndarray:
    return turn(second.pose.angles - first.pose.angles) / (second.time - first.time)


class Pointing:
    def __init__(self, poses: Poses, overlays: np.ndarray) -> None:
        self._poses = poses
        self._check = ViewCheck(np.zeros(THUMBNAIL[::-1], np.uint8), overlays)
        self._checked: _Report | None = None
        self._angles: np.ndarray | None = None
        self._slew, self._shape = np.zeros(4), (1, 1)

    @property
    def moved(self) -> bool:
        """Without saying so."""
        return self._check.moved

    def look(self, frame: Frame, has_tracks: bool) -> None:
        reports = self._poses.reports
        index = bisect_right(reports, frame.time, key=lambda each: each.time) - 1
        self._angles, self._slew, self._shape = None, np.zeros(4), frame.image.shape[:2]
        if index < 0 or (report := reports[index]).pose.heading_deg is None:
            return
        age, before, after = (
            frame.time - report.time,
            reports[max(0, index - 1)],
            reports[index + 1 :],
        )
        changed = not np.array_equal(before.pose.angles, report.pose.angles)
        if report is not self._checked or (changed and age < SETTLE_SECONDS):
            self._checked = report
            self._check.forget()
        if after and after[0].time - report.time <= STREAM_SECONDS:
            self._slew = _slew(report, after[0])
        elif changed and age < SETTLE_SECONDS:
            gap = report.time - before.time
            if gap > STREAM_SECONDS or age > _REACH * gap:
                return
            self._slew = _slew(before, report)
        if not report.pose.rigid:
            self._check.look(frame.image, frame.time, urgent=has_tracks)
        if self._check.matches:
            self._angles = report.pose.angles + self._slew * min(age, SETTLE_SECONDS)

    def bearing(self, track: Track) -> Bearing:
        if self._angles is None:
            return {}
        motion = track.motion
        return bearing(self._angles, self._slew, self._shape, motion.centre, motion.velocity)

    @property
    def view(self) -> ViewRecord | None:
        if self._angles is None:
            return None
        heading, tilt, _, hfov = self._angles.tolist()
        return {
            "heading_deg": round(heading % 360, 3) % 360,
            "tilt_deg": round(tilt, 3),
            "hfov_deg": round(hfov, 3),
            "vfov_deg": round(vertical_fov(hfov, self._shape), 3),
        }
