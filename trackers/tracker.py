"""Starts, continues, confirms and ends one camera's tracks."""

import math

import numpy as np

from detectors.detections import Detections
from sources.frame import Image
from sources.labels import Boxes, as_boxes
from trackers.association import match_after_jump, match_by_odds
from trackers.motion import Motion
from trackers.track import Track
from trackers.warmth import is_cold

STRONG_SCORE = 0.3  # a weaker detection can hold a track, but cannot start one
CONFIRM_PRESENCE = 0.3
CONFIRM_STILL_PRESENCE = 0.5  # what is faint or indistinct, and has never moved, is scenery
CONFIRM_CLUTTERED_SCORE = 0.45
TENTATIVE_COAST_SECONDS = 0.13
COAST_SECONDS = 1.0
FADED_PRESENCE = 0.15
MAX_TRACKS = 256

_JERK_SCORE = 0.45  # a weaker detection is too often clutter to pull a track as far as a jerk
_JERK_PIXELS = 150.0  # of further reach, when the camera may have swung
_JERK_SPEED = 3000.0  # px/s that a swinging camera can carry a lost target at
_PROMPT_SECONDS = 0.3  # a track that takes longer to confirm is, likewise, too often clutter
_STILL_PIXELS = 2.0  # of pan in a frame
_STILL_WITNESSES = 3  # tracks that are where they should be, and so vouch for the camera


def _strong_and_free(found: Detections, rows: dict[Track, int]) -> list[int]:
    taken, scores = set(rows.values()), enumerate(found.scores.tolist())
    return [row for row, score in scores if score >= STRONG_SCORE and row not in taken]


def _seems_airborne(track: Track) -> bool:
    evidence = track.evidence
    if track.arrived:  # what is faint and never leaves the clutter is usually ground traffic
        return track.distinctness > 0 or evidence.usual_score >= CONFIRM_CLUTTERED_SCORE
    return evidence.presence >= CONFIRM_STILL_PRESENCE and track.distinctness > 0.5


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._time = 0.0
        self._elapsed = self._excused = 0.0
        self._last_id = 0
        self._swung_at = -math.inf  # when the camera last moved, or may have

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
        if camera is None or math.hypot(camera[0, 2], camera[1, 2]) > _STILL_PIXELS:
            self._swung_at = time
        self.tracks = [track for track in self.tracks if self._survives(track)]
        Motion.advance([track.motion for track in self.tracks], passed, camera)
        if camera is not None:
            for track in self.tracks:
                track.camera_moved(camera)
        return as_boxes([track.motion.box for track in self.tracks])

    def update(self, found: Detections, white_hot: Image | None = None) -> int:
        """Take the predicted frame's detections. Returns how many had no room to start a track.

        `white_hot` is its picture, if bright is known to mean warm in it.
        """
        rows, time = self._pair(found), self._time
        Motion.observe([(t.motion, found.boxes[row], time - t.seen_at) for t, row in rows.items()])
        for track in self.tracks:
            if (row := rows.get(track)) is None:
                track.coasting = True
                track.evidence.missed(self._elapsed)
            else:
                self._sight(track, found, row, white_hot)
        self._confirm([track for track in rows if not track.confirmed])
        unexplained = _strong_and_free(found, rows)
        room = MAX_TRACKS - len(self.tracks)
        self.tracks += [Track(found.boxes[row], time) for row in unexplained[:room]]
        return len(unexplained[room:])

    def _pair(self, found: Detections) -> dict[Track, int]:
        """Each sighted track's row in `found`."""
        pairs = match_by_odds(self.tracks, found, self._time)
        rows = {self.tracks[which]: row for which, row in pairs}
        lost = [track for track in self.confirmed if track not in rows]
        if not lost or self._most_are_seen(lost) or not (free := _strong_and_free(found, rows)):
            return rows
        swung = [self._swung_at > track.seen_at for track in lost]
        slack = _JERK_PIXELS * np.outer(swung, found.scores[free] >= _JERK_SCORE)
        for which, position in match_after_jump(lost, found.boxes[free], slack):
            rows[lost[which]] = free[position]
            lost[which].jumped(found.boxes[free[position]])
        return rows

    def _most_are_seen(self, lost: list[Track]) -> bool:
        """Whether so many tracks are where they should be that the camera cannot have jerked."""
        return len(self.confirmed) - len(lost) >= max(_STILL_WITNESSES, len(lost))

    def _sight(self, track: Track, found: Detections, row: int, white_hot: Image | None) -> None:
        box = found.boxes[row]
        track.sighted(box, self._time)
        cold = white_hot is not None and is_cold(white_hot, box)
        score, shares = float(found.scores[row]), found.class_shares[row].tolist()
        track.evidence.seen(self._elapsed, score, shares, track.motion.extent, cold)

    def _confirm(self, sighted: list[Track]) -> None:
        for track in sighted:
            if track.evidence.presence < CONFIRM_PRESENCE:
                continue
            if lost := self._lost_as(track):
                lost.found_as(track)
                self.tracks.remove(track)
            elif _seems_airborne(track):
                track.id = self._last_id = self._last_id + 1

    def _lost_as(self, new: Track) -> Track | None:
        """The track, if any, whose target vanished and has turned up again as `new`."""
        lost = [track for track in self.confirmed if track.coasting]
        far = self._time - new.born_at <= _PROMPT_SECONDS and not self._most_are_seen(lost)
        lost = [
            track
            for track in lost
            if track.seen_at < new.born_at and track.evidence.label == new.evidence.label
        ]
        if not lost:
            return None
        swings = np.array([[max(0, self._swung_at - track.seen_at)] for track in lost])
        pairs = match_after_jump(lost, new.motion.box[None], far * _JERK_SPEED * swings)
        return lost[pairs[0][0]] if pairs else None

    def _survives(self, track: Track) -> bool:
        unseen, age = self._time - track.seen_at, self._time - track.born_at
        if unseen > COAST_SECONDS or (age > 1 and track.evidence.presence < FADED_PRESENCE):
            return False
        # A slow camera's frames may be further apart than a tentative track may coast.
        return track.confirmed or not track.coasting or unseen <= TENTATIVE_COAST_SECONDS
