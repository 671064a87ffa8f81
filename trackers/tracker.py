"""Starts, continues, confirms and ends one camera's tracks."""

from collections.abc import Callable, Sequence

import numpy as np

from detectors.detections import Detections
from sources.frame import Image
from sources.labels import Boxes, as_boxes
from trackers.association import Pairs, match_after_jump, match_by_likelihood
from trackers.motion import Motion
from trackers.track import Track
from trackers.warmth import is_cold

STRONG_SCORE = 0.3  # a weaker detection can hold a track, but cannot start one
CONFIRM_PRESENCE = 0.3
TENTATIVE_COAST_SECONDS = 0.13
COAST_SECONDS = 1.0
FADED_PRESENCE = 0.15
MAX_TRACKS = 256


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._time = 0.0
        self._elapsed = self._excused = 0.0
        self._last_id = 0

    @property
    def confirmed(self) -> list[Track]:
        return [track for track in self.tracks if track.confirmed]

    def excuse(self, seconds: float) -> None:
        """The camera was blind this long before the next frame, which no track is blamed for."""
        self._excused = seconds
        for track in self.tracks:
            track.born_at += seconds
            track.seen_at += seconds

    def predict(self, time: float, camera: np.ndarray | None = None) -> Boxes:
        """Move every track on to a new frame's time, and return where they should now be.

        `camera` is the 2x3 similarity that takes the previous frame's pixels to this frame's,
        or None if the camera's motion is unknown.
        """
        passed, self._time = time - self._time, time
        self._elapsed, self._excused = passed - self._excused, 0.0
        self.tracks = [track for track in self.tracks if self._survives(track)]
        for track in self.tracks:
            track.motion.advance(passed, camera)
            if camera is not None:
                track.camera_moved(camera)
        return as_boxes([track.motion.box for track in self.tracks])

    def update(self, found: Detections, white_hot: Image | None = None) -> int:
        """Take the predicted frame's detections. Returns how many had no room to start a track.

        `white_hot` is its picture, if bright is known to mean warm in it.
        """
        for track in self.tracks:
            track.coasting = True
        strong, free = found.scores >= STRONG_SCORE, np.ones(len(found), bool)
        confirmed, tentative = self.confirmed, [t for t in self.tracks if not t.confirmed]
        self._link(confirmed, found, strong, free, match_by_likelihood, white_hot)
        self._link(confirmed, found, ~strong, free, match_by_likelihood, white_hot)
        self._link(tentative, found, free, free, match_by_likelihood, white_hot)
        self._link(confirmed, found, strong, free, match_after_jump, white_hot)
        for track in self.tracks:
            if track.coasting:
                track.evidence.missed(self._elapsed)
            elif not track.confirmed and track.evidence.presence >= CONFIRM_PRESENCE:
                track.id = self._last_id = self._last_id + 1
        unexplained, room = found.boxes[strong & free], MAX_TRACKS - len(self.tracks)
        self.tracks += [Track(box, self._time) for box in unexplained[:room]]
        return len(unexplained[room:])

    def _link(
        self,
        tracks: list[Track],
        found: Detections,
        eligible: np.ndarray,
        free: np.ndarray,
        match: Callable[[Sequence[Motion], Boxes], Pairs],
        white_hot: Image | None,
    ) -> None:
        waiting = [track for track in tracks if track.coasting]
        rows = np.flatnonzero(eligible & free)
        if not waiting or not len(rows):
            return
        for which, position in match([track.motion for track in waiting], found.boxes[rows]):
            track, row = waiting[which], rows[position]
            if match is match_after_jump:
                track.motion.restart(found.boxes[row])
            track.sighted(found.boxes[row], self._time)
            cold = white_hot is not None and is_cold(white_hot, found.boxes[row])
            track.evidence.seen(
                self._elapsed, float(found.scores[row]), found.class_shares[row], cold
            )
            free[row] = False

    def _survives(self, track: Track) -> bool:
        unseen, age = self._time - track.seen_at, self._time - track.born_at
        if unseen > COAST_SECONDS or (age > 1 and track.evidence.presence < FADED_PRESENCE):
            return False
        # A slow camera's frames may be further apart than a tentative track may coast.
        return track.confirmed or not track.coasting or unseen <= TENTATIVE_COAST_SECONDS
