"""Time in which a camera shows nothing new, as when its calibration shutter closes."""

import math

import cv2

from sources.frame import Frame

LONGEST_SECONDS = 3.5

_SHORTEST_SECONDS = 0.25  # a 9 Hz sensor behind a 30 Hz encoder repeats frames for less
_USUAL_GAPS = 3


class Shutter:
    def __init__(self) -> None:
        self._last: Frame | None = None  # that was looked at
        self._changed_at = -math.inf
        self._usual_gap = math.inf

    def is_repeat(self, frame: Frame) -> bool:
        """A picture that never changed, or stays the same too long, is just a still one."""
        if self._last is None:
            return False
        if cv2.norm(frame.image, self._last.image, cv2.NORM_INF):
            self._changed_at = frame.time
            return False
        return frame.time - self._changed_at <= LONGEST_SECONDS

    def is_closed(self, time: float) -> bool:
        return time - self._changed_at > _SHORTEST_SECONDS

    def blind_seconds_before(self, frame: Frame) -> float:
        """Note a look at this frame. Returns how much of the time since the last was a pause."""
        gap = frame.time - self._last.time if self._last else math.inf
        usual, self._usual_gap, self._last = self._usual_gap, gap, frame
        if gap <= max(_SHORTEST_SECONDS, _USUAL_GAPS * usual):
            return 0.0
        return min(gap - usual, LONGEST_SECONDS)
