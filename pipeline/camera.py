"""The per-frame path, from a frame to its tracks and alerts. Live and replay both run it."""

import logging
import math
from dataclasses import dataclass, replace
from time import perf_counter

from detectors.detections import MAX_DETECTIONS, Detections
from detectors.detector import plan_windows
from detectors.models import Models
from pipeline.alerts import AlertRules
from pipeline.defaults import SEARCH_INTERVAL
from pipeline.messages import AlertEvent, Bearing, EndReason, MaskRecord, TrackRecord, TracksMessage
from pipeline.pointing import Pointing, Poses
from pipeline.regions import Regions
from pipeline.shutter import Shutter
from pipeline.site import WatchSettings
from sources.background import Background
from sources.camera_motion import CameraMotion, Similarity
from sources.defects import DefectMap
from sources.frame import Frame, Image
from sources.labels import Boxes, as_boxes
from trackers.track import Track
from trackers.tracker import Tracker

REFINE_INTERVAL = 1 / 3
MAX_REFINED = 6  # masks a frame, so that a crowded picture cannot hold up the other cameras
JUDGE_INTERVAL, MAX_JUDGED = 0.25, 12  # likewise, for the flight classifier

COLOURED = (
    "the picture is in a colour palette, of which only the brightness is read, so drones "
    "may be missed; set the camera to white-hot"
)
MOVED = "the view has moved, so zones and ignore masks are suspended until it returns"
UNPOSED = "the view has moved without a new pose, so bearings are withheld until it returns"
CROWDED = f"the picture has over {MAX_DETECTIONS} possible targets; the weakest are left out"

_STAGES = ("condition", "detect", "track", "refine", "alert")
_RAW_BITS = 16
_ROUNDING = 1e-6  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FrameResult:
    frame: Frame
    line: TracksMessage
    events: list[AlertEvent]
    stage_seconds: dict[str, float]
    turned_away: int  # detections for which the tracker had no room
    warnings: list[str]


def describe(track: Track, zones: list[str] | None, bearing: Bearing) -> TrackRecord:
    mask: MaskRecord | None = None
    if silhouette := track.silhouette:
        mask = {
            "outline": silhouette.outline.round(1).tolist(),
            "area": round(silhouette.area, 1),
            "centre": silhouette.centre.round(2).tolist(),
        }
    record: TrackRecord = {
        "id": track.id,
        "label": track.evidence.label,
        "confidence": round(track.confidence, 3),
        "box": track.box.round(2).tolist(),
        "velocity": track.motion.velocity.round(1).tolist(),
        "coasting": track.coasting,
        "mask": mask,
        **bearing,
    }
    if zones is not None:
        record["zones"] = zones
    return record


def _in_view(track: Track, frame: Frame) -> bool:
    """A track that has coasted out of the picture is kept in case it returns, but not listed."""
    (x, y), (height, width) = track.motion.centre, frame.image.shape
    return not track.coasting or (0 <= x <= width and 0 <= y <= height)


class CameraPipeline:
    def __init__(
        self,
        name: str,
        models: Models,
        search_interval: float = SEARCH_INTERVAL,
        settings: WatchSettings | None = None,
        poses: Poses | None = None,
    ) -> None:
        settings = settings or WatchSettings()
        self.name = name
        self._models, self._search_interval = models, search_interval
        self._tracker = Tracker()
        self._rules = AlertRules(name, settings.alerts)
        self._regions = Regions(settings)
        self._pointing = Pointing(poses or Poses(settings.pose), self._regions.overlay_mask)
        self._shape: tuple[int, ...] = ()
        self._warned: set[str] = set()
        self._forget()

    def _forget(self) -> None:
        self._tracker.tracks.clear()
        self._shutter, self._defects = Shutter(), DefectMap()
        self._camera, self._background = CameraMotion(), Background()
        self._time = self._searched_at = -math.inf
        self._period = 0.0
        self._crowded = False

    def interrupt(self, reason: EndReason) -> list[AlertEvent]:
        """Forget every track and end every alert, because the frames have stopped."""
        self._forget()
        return self._rules.end_all(reason)

    def process(self, frame: Frame) -> FrameResult:
        another_view = frame.time < self._time or frame.image.shape != self._shape
        events, self._shape = self.interrupt("lost") if another_view else [], frame.image.shape
        if self._shutter.is_repeat(frame):
            for track in self._tracker.tracks:
                track.coasting |= self._shutter.is_closed(frame.time)
            return FrameResult(frame, self._line(frame), events, {}, 0, self._warnings(frame))
        clock = [perf_counter()]
        clean = self._condition(frame)
        camera = self._follow_camera(clean)
        background = self._background.behind(clean.image, frame.time, camera)
        clock.append(perf_counter())
        found = self._detect(clean, background, self._tracker.predict(frame.time, camera))
        clock.append(perf_counter())
        white_hot = clean.image if frame.bits == _RAW_BITS else None  # counts rise with warmth
        turned_away = self._tracker.update(self._regions.unmasked(found), white_hot)
        self._background.learn(clean.image, frame.time, self._arrivals())
        clock.append(perf_counter())
        self._refine(clean)
        self._judge(clean)
        clock.append(perf_counter())
        line = self._line(frame)
        events += self._rules.step(line)
        clock.append(perf_counter())
        stages = {stage: clock[n + 1] - clock[n] for n, stage in enumerate(_STAGES)}
        return FrameResult(frame, line, events, stages, turned_away, self._warnings(frame))

    def _condition(self, frame: Frame) -> Frame:
        self._period, self._time = frame.time - self._time, frame.time
        if blind := self._shutter.blind_seconds_before(frame):
            self._tracker.excuse(blind)
            self._rules.excuse(blind)
            self._period -= blind
            self._searched_at = -math.inf
        self._regions.look(frame)
        return replace(frame, image=self._defects.mended(frame.image, frame.time))

    def _follow_camera(self, frame: Frame) -> Similarity | None:
        targets = as_boxes([track.motion.box for track in self._tracker.tracks])
        camera = self._camera.step(frame.image, frame.time, targets)
        self._rules.camera_moved(camera)
        return camera

    def _arrivals(self) -> Boxes:
        """Targets that flew to where they are. If one stops, it must not fade into the scenery."""
        return as_boxes([track.motion.box for track in self._tracker.confirmed if track.arrived])

    def _due(self, last: float, interval: float) -> bool:
        """Whether waiting for the next frame would leave more than `interval` since `last`."""
        return self._time + self._period - last > interval + _ROUNDING

    def _detect(self, frame: Frame, background: Image, expected: Boxes) -> Detections:
        if self._search_interval and not self._due(self._searched_at, self._search_interval):
            windows = plan_windows(expected, *frame.image.shape)
            if windows is not None:
                return self._models.detector.follow(frame.image, windows, background)
        found = self._models.detector.search(frame.image, background=background)
        self._searched_at, self._crowded = frame.time, len(found) == MAX_DETECTIONS
        return found

    def _refine(self, frame: Frame) -> None:
        visible = [track for track in self._tracker.confirmed if not track.coasting]
        due = [track for track in visible if self._due(track.refined_at, REFINE_INTERVAL)]
        due = sorted(due, key=lambda track: track.refined_at)[:MAX_REFINED]
        boxes = as_boxes([track.motion.box for track in due])
        silhouettes = self._models.refiner.refine(frame.image, boxes)
        for track, silhouette in zip(due, silhouettes, strict=True):
            track.set_silhouette(silhouette, frame.time)

    def _judge(self, frame: Frame) -> None:
        visible = [track for track in self._tracker.tracks if not track.coasting]
        for track in visible:
            track.log.look(frame.image, track.detected, frame.time)
        ready = [track for track in visible if track.confirmed and track.log.long_enough]
        due = [track for track in ready if self._due(track.judged_at, JUDGE_INTERVAL)]
        for track in sorted(due, key=lambda track: track.judged_at)[:MAX_JUDGED]:
            answer = self._models.flight(track.log.flight)
            track.evidence.flew(frame.time - track.judged_at, answer)
            track.judged_at = frame.time

    def _line(self, frame: Frame) -> TracksMessage:
        tracks = [track for track in self._tracker.confirmed if _in_view(track, frame)]
        pointing = self._pointing
        pointing.look(frame, bool(tracks))
        line: TracksMessage = {
            "camera": self.name,
            "frame": frame.index,
            "time": round(frame.time, 6),
            "tracks": [
                describe(each, self._regions.zones_at(each.motion.box), pointing.bearing(each))
                for each in tracks
            ],
        }
        if view := pointing.view:
            line["view"] = view
        return line

    def _warnings(self, frame: Frame) -> list[str]:
        """Each is logged the first time, and is in `status` for as long as it holds."""
        holds = {
            COLOURED: frame.coloured,
            MOVED: self._regions.moved,
            UNPOSED: self._pointing.moved,
            CROWDED: self._crowded,
        }
        warnings = [warning for warning in holds if holds[warning]]
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning("%s: %s", self.name, warning)
        return warnings
