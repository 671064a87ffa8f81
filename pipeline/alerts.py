"""When one camera's tracks start, update and end alerts."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.messages import AlertEvent, EndReason, TrackRecord, TracksMessage, ending
from pipeline.site import AlertSettings
from sources.camera_motion import carried
from trackers.evidence import calibrated

UPDATE_SECONDS = 1.0
END_SECONDS = 4.25  # without a sighting that could alert; until then a new track can take over

_SUPPORTS = (0.75, 0.25)  # that start an alert, from the least sensitivity to the most
_HANDOVER_EASE = 0.3  # of sensitivity: with a drone known to be near, less will do to go on
_HANDOVER_REACH = 40.0  # px, plus two sizes
_HANDOVER_SPEED = 150.0  # px/s, by which that reach grows while the drone is unseen
_BLINK_SECONDS = 0.25  # a track that is unseen for no longer has not lost its target
_COMPANY_SECONDS = 0.5  # two tracks that are seen together for longer are two targets
_PANNED = 10.0  # px


@dataclass
class _Alert:
    id: str
    track: TrackRecord  # as last seen
    announced_at: float
    seen_at: float  # in a zone, and as a class that alerts
    glimpsed_at: float  # likewise, but perhaps only for one frame
    excused: float = 0.0  # seconds since `seen_at` in which the camera was blind
    # Where the camera's moves have since carried the place of the last sighting, if that is known.
    place: np.ndarray | None = None

    def sighted(self, track: TrackRecord, time: float, steadily: bool = True) -> None:
        """A lone sighting may be clutter that a coasting track ran into, so it delays no end."""
        self.track, self.glimpsed_at, self.place = track, time, _centre(track)
        if steadily:
            self.seen_at, self.excused = time, 0.0

    def distance(self, track: TrackRecord) -> float:
        return math.dist(_centre(self.track) if self.place is None else self.place, _centre(track))

    def reaches(self, track: TrackRecord, time: float) -> bool:
        """After a pan, or what may have been one, the drone can be anywhere in the picture."""
        if self.place is None or math.dist(self.place, _centre(self.track)) > _PANNED:
            return True
        reach = _HANDOVER_REACH + 2 * max(self.track["box"][2:])
        return self.distance(track) <= reach + _HANDOVER_SPEED * (time - self.seen_at)


def _centre(track: TrackRecord) -> np.ndarray:
    x, y, width, height = track["box"]
    return np.array([x + width / 2, y + height / 2])


def start_confidence(sensitivity: float) -> float:
    return calibrated(float(np.interp(sensitivity, (0, 1), _SUPPORTS)))


class AlertRules:
    """One drone makes one alert, also when its track breaks for a moment."""

    def __init__(self, camera: str, settings: AlertSettings) -> None:
        self._camera, self._classes = camera, settings.classes
        self._threshold = start_confidence(settings.sensitivity)
        self._handover_threshold = start_confidence(settings.sensitivity + _HANDOVER_EASE)
        self._open: list[_Alert] = []
        self._frame, self._time = 0, 0.0
        self._appeared_at: dict[int, float] = {}  # when each listed track could first have alerted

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
        for alert in self._open:
            if alert.place is not None:
                alert.place = None if camera is None else carried(alert.place, camera)

    def _could_alert(self, track: TrackRecord) -> bool:
        return track["label"] in self._classes and track.get("zones") != []

    def _why_ended(self, track: TrackRecord | None) -> EndReason:
        if track is None:
            return "lost"
        return "left_zone" if track["label"] in self._classes else "reclassified"

    def step(self, line: TracksMessage) -> list[AlertEvent]:
        previous, self._frame, self._time = self._time, line["frame"], line["time"]
        listed = {track["id"] for track in line["tracks"]}
        seen = {track["id"]: track for track in line["tracks"] if not track["coasting"]}
        wanted = {number: track for number, track in seen.items() if self._could_alert(track)}
        appeared_at = dict.fromkeys(wanted, self._time) | self._appeared_at
        self._appeared_at = {number: appeared_at[number] for number in listed & appeared_at.keys()}
        events = []
        for alert in list(self._open):
            if track := wanted.pop(alert.track["id"], None):
                lately = min(previous, self._time - _BLINK_SECONDS)
                alert.sighted(track, self._time, steadily=alert.glimpsed_at >= lately)
                if self._time - alert.announced_at >= UPDATE_SECONDS:
                    events.append(self._announce("update", alert))
            elif self._time - alert.seen_at - alert.excused > END_SECONDS:
                track = seen.get(alert.track["id"])
                alert.track = track or alert.track
                events.append(self._end(alert, self._why_ended(track)))
        for track in wanted.values():
            if track["confidence"] < self._handover_threshold:
                continue
            orphans = self._orphans(track, seen)
            if not orphans:
                if track["confidence"] >= self._threshold:
                    events.append(self._start(track))
                continue
            alert = min(orphans, key=lambda orphan: orphan.distance(track))
            # If its own track has only blinked, the next frames will show that these are two.
            if alert.track["id"] not in listed or self._time - alert.glimpsed_at > _BLINK_SECONDS:
                alert.sighted(track, self._time)
                events.append(self._announce("update", alert))
        return events

    def _orphans(self, track: TrackRecord, seen: dict[int, TrackRecord]) -> list[_Alert]:
        """The alerts whose own track is unseen, and whose drone this track could be."""
        return [
            alert
            for alert in self._open
            if alert.track["id"] not in seen
            and alert.seen_at - self._appeared_at[track["id"]] <= _COMPANY_SECONDS
            and alert.reaches(track, self._time)
        ]

    def _start(self, track: TrackRecord) -> AlertEvent:
        # Live time is Unix time, so this is unique across restarts; in replay it is repeatable.
        name = f"{self._camera}-{round(self._time * 1000)}-{track['id']}"
        self._open.append(
            _Alert(name, track, self._time, self._time, self._time, place=_centre(track))
        )
        return self._announce("start", self._open[-1])

    def end_all(self, reason: EndReason) -> list[AlertEvent]:
        return [self._end(alert, reason) for alert in list(self._open)]
