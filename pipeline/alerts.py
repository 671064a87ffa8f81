"""When one camera's tracks start, update and end alerts."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.messages import AlertEvent, EndReason, TrackRecord, TracksMessage, ending
from pipeline.site import AlertSettings

START_CONFIDENCE = 0.4  # at the default sensitivity
UPDATE_SECONDS = 1.0
END_SECONDS = (
    3.0  # without a sighting that could alert; a new track can take the alert over until then
)

_CONFIDENCE_RANGE = 0.5  # from the least sensitivity to the most
_HANDOVER_REACH = 40.0  # px, plus two sizes
_HANDOVER_SPEED = 150.0  # px/s, by which that reach grows while the drone is unseen


@dataclass
class _Alert:
    id: str
    track: TrackRecord  # as last seen
    seen_at: float  # in a zone, and as a class that alerts
    announced_at: float
    excused: float = 0.0  # seconds since then in which the camera was blind

    def sighted(self, track: TrackRecord, time: float) -> None:
        self.track, self.seen_at, self.excused = track, time, 0.0

    def distance(self, track: TrackRecord) -> float:
        return math.dist(_centre(self.track), _centre(track))

    def reaches(self, track: TrackRecord, time: float) -> bool:
        reach = _HANDOVER_REACH + 2 * max(self.track["box"][2:])
        return self.distance(track) <= reach + _HANDOVER_SPEED * (time - self.seen_at)


def _centre(track: TrackRecord) -> tuple[float, float]:
    x, y, width, height = track["box"]
    return x + width / 2, y + height / 2


class AlertRules:
    """One drone makes one alert, also when its track breaks for a moment."""

    def __init__(self, camera: str, settings: AlertSettings) -> None:
        self._camera, self._classes = camera, settings.classes
        self._threshold = START_CONFIDENCE + _CONFIDENCE_RANGE * (0.5 - settings.sensitivity)
        self._open: list[_Alert] = []
        self._frame, self._time = 0, 0.0

    def _announce(self, event: Literal["start", "update"], alert: _Alert) -> AlertEvent:
        alert.announced_at = self._time
        return {
            "event": event,
            "alert_id": alert.id,
            "camera": self._camera,
            "frame": self._frame,
            "time": self._time,
            "track": alert.track,
        }

    def _end(self, alert: _Alert, reason: EndReason) -> AlertEvent:
        self._open.remove(alert)
        return ending(self._announce("update", alert), reason)

    def excuse(self, seconds: float) -> None:
        for alert in self._open:
            alert.excused += seconds

    def camera_moved(self, camera: np.ndarray | None) -> None:
        """Give this, before each `step`, what `Tracker.predict` was given."""

    def _could_alert(self, track: TrackRecord) -> bool:
        return track["label"] in self._classes and track.get("zones") != []

    def _why_ended(self, track: TrackRecord | None) -> EndReason:
        if track is None:
            return "lost"
        return "left_zone" if track["label"] in self._classes else "reclassified"

    def step(self, line: TracksMessage) -> list[AlertEvent]:
        self._frame, self._time = line["frame"], line["time"]
        seen = {track["id"]: track for track in line["tracks"] if not track["coasting"]}
        wanted = {number: track for number, track in seen.items() if self._could_alert(track)}
        events = []
        for alert in list(self._open):
            if track := wanted.pop(alert.track["id"], None):
                alert.sighted(track, self._time)
                if self._time - alert.announced_at >= UPDATE_SECONDS:
                    events.append(self._announce("update", alert))
            elif self._time - alert.seen_at - alert.excused > END_SECONDS:
                track = seen.get(alert.track["id"])
                alert.track = track or alert.track
                events.append(self._end(alert, self._why_ended(track)))
        for track in wanted.values():
            if track["confidence"] >= self._threshold:
                events.append(self._take_over(track, seen) or self._start(track))
        return events

    def _take_over(self, track: TrackRecord, seen: dict[int, TrackRecord]) -> AlertEvent | None:
        """Continue the nearest alert whose own track has gone, if the drone could have got here."""
        orphans = [
            alert
            for alert in self._open
            if alert.track["id"] not in seen and alert.reaches(track, self._time)
        ]
        if not orphans:
            return None
        alert = min(orphans, key=lambda orphan: orphan.distance(track))
        alert.sighted(track, self._time)
        return self._announce("update", alert)

    def _start(self, track: TrackRecord) -> AlertEvent:
        # Live time is Unix time, so this is unique across restarts; in replay it is repeatable.
        name = f"{self._camera}-{round(self._time * 1000)}-{track['id']}"
        self._open.append(_Alert(name, track, self._time, self._time))
        return self._announce("start", self._open[-1])

    def end_all(self, reason: EndReason) -> list[AlertEvent]:
        return [self._end(alert, reason) for alert in list(self._open)]
