"""The per-frame path, from a frame to its tracks and alerts. Live and replay both run it."""

import math
from dataclasses import dataclass
from time import perf_counter

from detectors.detections import Detections
from detectors.detector import plan_windows
from detectors.models import Models
from pipeline.alerts import AlertRules
from pipeline.defaults import SEARCH_INTERVAL
from pipeline.messages import AlertEvent, EndReason, MaskRecord, TrackRecord, TracksMessage
from sources.frame import Frame
from sources.labels import Boxes, as_boxes
from trackers.track import Track
from trackers.tracker import Tracker

REFINE_INTERVAL = 1 / 3

_ROUNDING = 1e-6  # seconds


@dataclass(frozen=True, slots=True)
class FrameResult:
    frame: Frame
    line: TracksMessage
    events: list[AlertEvent]
    stage_seconds: dict[str, float]
    turned_away: int  # detections for which the tracker had no room


def describe(track: Track) -> TrackRecord:
    mask: MaskRecord | None = None
    if silhouette := track.silhouette:
        mask = {
            "outline": silhouette.outline.round(1).tolist(),
            "area": round(silhouette.area, 1),
            "centre": silhouette.centre.round(2).tolist(),
        }
    return {
        "id": track.id,
        "label": track.evidence.label,
        "confidence": round(track.evidence.confidence, 3),
        "box": track.motion.box.round(2).tolist(),
        "velocity": track.motion.velocity.round(1).tolist(),
        "coasting": track.coasting,
        "mask": mask,
    }


class CameraPipeline:
    def __init__(self, name: str, models: Models, search_interval: float = SEARCH_INTERVAL) -> None:
        self.name = name
        self._models, self._search_interval = models, search_interval
        self._tracker = Tracker()
        self._rules = AlertRules(name)
        self._time = self._searched_at = -math.inf
        self._period = 0.0

    def process(self, frame: Frame) -> FrameResult:
        events = self.interrupt("lost") if frame.time < self._time else []  # the clock was set back
        self._period, self._time = frame.time - self._time, frame.time
        started = perf_counter()
        found = self._detect(frame, self._tracker.predict(frame.time))
        detected = perf_counter()
        turned_away = self._tracker.update(found)
        tracked = perf_counter()
        self._refine(frame)
        refined = perf_counter()
        line: TracksMessage = {
            "camera": self.name,
            "frame": frame.index,
            "time": round(frame.time, 6),
            "tracks": [describe(track) for track in self._tracker.confirmed],
        }
        events += self._rules.step(line)
        stages = {
            "detect": detected - started,
            "track": tracked - detected,
            "refine": refined - tracked,
            "alert": perf_counter() - refined,
        }
        return FrameResult(frame, line, events, stages, turned_away)

    def interrupt(self, reason: EndReason) -> list[AlertEvent]:
        """Forget every track and end every alert, because the frames have stopped."""
        self._tracker.tracks.clear()
        self._time = -math.inf
        return self._rules.end_all(reason)

    def _due(self, last: float, interval: float) -> bool:
        """Whether waiting for the next frame would leave more than `interval` since `last`."""
        return self._time + self._period - last > interval + _ROUNDING

    def _detect(self, frame: Frame, expected: Boxes) -> Detections:
        if self._search_interval and not self._due(self._searched_at, self._search_interval):
            windows = plan_windows(expected, *frame.image.shape)
            if windows is not None:
                return self._models.detector.follow(frame.image, windows)
        self._searched_at = frame.time
        return self._models.detector.search(frame.image)

    def _refine(self, frame: Frame) -> None:
        visible = [track for track in self._tracker.confirmed if not track.coasting]
        due = [track for track in visible if self._due(track.refined_at, REFINE_INTERVAL)]
        boxes = as_boxes([track.motion.box for track in due])
        silhouettes = self._models.refiner.refine(frame.image, boxes)
        for track, silhouette in zip(due, silhouettes, strict=True):
            track.set_silhouette(silhouette, frame.time)
