"""When one camera's tracks start, update and end alerts."""

import math
from dataclasses import dataclass
from typing import Literal

from pipeline.messages import AlertEvent, EndReason, TrackRecord, TracksMessage, ending

START_CONFIDENCE = 0.55
UPDATE_SECONDS = 1.0
END_SECONDS = 3.0  # without a sighting as a drone; a new track can take the alert over until then

_HANDOVER_REACH = 40.0  # px, plus two sizes
_HANDOVER_SPEED = 150.0  # px/s, by which that reach grows while the drone is unseen


@dataclass
class _Alert:
    id: str
    track: TrackRecord  # as last seen
    seen_at: float  # as a drone
    announced_at: float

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

    def __init__(self, camera: str) -> None:
        self._camera = camera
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

    def step(self, line: TracksMessage) -> list[AlertEvent]:
        self._frame, self._time = line["frame"], line["time"]
        seen = {track["id"]: track for track in line["tracks"] if not track["coasting"]}
        drones = {number: track for number, track in seen.items() if track["label"] == "drone"}
        events = []
        for alert in list(self._open):
            if track := drones.pop(alert.track["id"], None):
                alert.track, alert.seen_at = track, self._time
                if self._time - alert.announced_at >= UPDATE_SECONDS:
                    events.append(self._announce("update", alert))
            elif self._time - alert.seen_at > END_SECONDS:
                alert.track = seen.get(alert.track["id"], alert.track)
                reason: EndReason = "reclassified" if alert.track["id"] in seen else "lost"
                events.append(self._end(alert, reason))
        for track in drones.values():
            if track["confidence"] >= START_CONFIDENCE:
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
        alert.track, alert.seen_at = track, self._time
        return self._announce("update", alert)

    def _start(self, track: TrackRecord) -> AlertEvent:
        # Live time is Unix time, so this is unique across restarts; in replay it is repeatable.
        name = f"{self._camera}-{round(self._time * 1000)}-{track['id']}"
        self._open.append(_Alert(name, track, self._time, self._time))
        return self._announce("start", self._open[-1])

    def end_all(self, reason: EndReason) -> list[AlertEvent]:
        return [self._end(alert, reason) for alert in list(self._open)]
