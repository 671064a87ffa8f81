"""The per-frame path, from a frame to its tracks and alerts. Live and replay both run it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import cv2

from detectors.backends import Pending
from detectors.detections import MAX_DETECTIONS, Detections
from detectors.detector import plan_windows
from detectors.models import Models
from pipeline.alerts import AlertRules
from pipeline.defaults import SEARCH_INTERVAL
from pipeline.masks import start_masks
from pipeline.messages import AlertEvent, Bearing, EndReason, TrackRecord, TracksMessage
from pipeline.pointing import Pointing, Poses
from pipeline.regions import Regions
from pipeline.scout import Hindsight, Scene, Scout
from pipeline.site import WatchSettings
from sources.frame import Frame
from sources.labels import Boxes, as_boxes
from trackers.track import Track
from trackers.tracker import Tracker

JUDGE_INTERVAL = 0.25  # between the flight classifier's answers for a track
MAX_JUDGED = 12  # a frame, so that a crowded picture cannot hold up the other cameras

COLOURED = (
    "the picture is in a colour palette, of which only the brightness is read, so drones "
    "may be missed; set the camera to white-hot"
)
MOVED = "the view has moved, so zones and ignore masks are suspended until it returns"
UNPOSED = "the view has moved without a new pose, so bearings are withheld until it returns"
CROWDED = f"the picture has over {MAX_DETECTIONS} possible targets; the weakest are left out"

_RAW_BITS = 16

# The other cores belong to the networks, and OpenCV's threads would spin on them between calls.
cv2.setNumThreads(1)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FrameResult:
    frame: Frame
    line: TracksMessage
    events: list[AlertEvent]
    stage_seconds: dict[str, float]
    turned_away: int  # detections for which the tracker had no room
    warnings: list[str]


# One frame on its way through `CameraPipeline.follow`. The last item is the result.
Steps = Iterator[FrameResult | None]


def describe(track: Track, zones: list[str] | None, bearing: Bearing) -> TrackRecord:
    """Without its mask."""
    record: TrackRecord = {
        "id": track.id,
        "label": track.evidence.label,
        "confidence": round(track.confidence, 3),
        "box": track.box.round(2).tolist(),
        "velocity": track.motion.velocity.round(1).tolist(),
        "coasting": track.coasting,
        "mask": None,
        **bearing,
    }
    if zones is not None:
        record["zones"] = zones
    return record


def finish(steps: Steps) -> FrameResult:
    return next(filter(None, steps))


def _in_view(track: Track, frame: Frame) -> bool:
    """A track that has coasted out of the picture is kept in case it returns, but not listed."""
    if not track.coasting:
        return True
    (x, y), (height, width) = track.motion.centre, frame.image.shape
    return bool(0 <= x <= width and 0 <= y <= height)


class CameraPipeline:
    def __init__(
        self,
        name: str,
        models: Models,
        search_interval: float = SEARCH_INTERVAL,
        settings: WatchSettings | None = None,
        poses: Poses | None = None,
        stagger: float = 0.0,
    ) -> None:
        settings = settings or WatchSettings()
        self.name, self._models = name, models
        self._new_scout = lambda: Scout(models.detector, search_interval, stagger)
        self._scout, self._tracker = self._new_scout(), Tracker()
        self._tracking = self._alerting = self._scout  # whose scenes each last had
        self._rules = AlertRules(name, settings.alerts)
        self._regions = Regions(settings)
        self._pointing = Pointing(poses or Poses(settings.pose), self._regions.overlay_mask)
        self._warned: set[str] = set()
        self._busy = self._crowded = False

    def prepare(self, frame: Frame) -> None:
        """Load the networks for frames like this one side by side, not each as it is needed."""
        self._models.warm_up([frame.image.shape])

    def process(self, frame: Frame) -> FrameResult:
        return finish(self.follow(self.scout(frame)))

    def scout(self, frame: Frame) -> Scene:
        """Condition a frame, and start its search if one is due.

        This may run ahead of `follow`, until a frame that is not yet tracked `is_past`.
        """
        if not self._scout.can_follow(frame):
            self._scout = self._new_scout()
        return self._scout.look(frame)

    def follow(self, scene: Scene) -> Steps:
        """From a scene to its tracks and alerts, pausing twice while a network is at work.

        During the second pause, later frames may come as far. All must finish in order.
        """
        watch = scene.watch
        watch.resume()
        expected = self._predict(scene)
        watch.lap("track")
        detecting = self._start_detecting(scene, expected)
        watch.lap("detect")
        yield None
        watch.resume()
        found = detecting()
        watch.lap("detect")
        turned_away = self._track(scene, found)
        watch.lap("track")
        listed = [track for track in self._tracker.confirmed if _in_view(track, scene.frame)]
        fill_in_masks = start_masks(self._models.refiner, scene, listed)
        self._judge(scene)
        watch.lap("refine")
        line, warnings = self._line(scene.frame, listed), self._warnings(scene.frame)
        watch.lap("alert")
        yield None
        watch.resume()
        fill_in_masks(line["tracks"])
        watch.lap("refine")
        events = self._alert(scene, line)
        watch.lap("alert")
        yield FrameResult(scene.frame, line, events, watch.seconds, turned_away, warnings)

    def interrupt(self, reason: EndReason) -> list[AlertEvent]:
        """Forget every track and end every alert, because the frames have stopped."""
        self._scout = self._new_scout()
        return self._rules.end_all(reason)

    def _predict(self, scene: Scene) -> Boxes:
        if scene.scout is not self._tracking:
            self._tracker.tracks.clear()
            self._tracking, self._busy, self._crowded = scene.scout, False, False
        if scene.repeat:
            return as_boxes([])
        if scene.blind_seconds:
            self._tracker.excuse(scene.blind_seconds)
        return self._tracker.predict(scene.frame.time, scene.camera)

    def _start_detecting(self, scene: Scene, expected: Boxes) -> Pending[Detections]:
        detector = self._models.detector
        if not (scene.search_was_due or scene.repeat):
            windows = plan_windows(expected, *scene.image.shape)
            self._busy = windows is None
            if not scene.search:
                if windows is not None:
                    return detector.start_follow(scene.image, windows, scene.background)
                scene.search = detector.start_search(scene.image, background=scene.background)
        return scene.search or Detections.none

    def _track(self, scene: Scene, found: Detections) -> int:
        frame, tracker = scene.frame, self._tracker
        if scene.repeat:
            for track in tracker.tracks:
                track.coasting |= scene.shutter_closed
            return 0
        if scene.search:
            self._crowded = len(found) == MAX_DETECTIONS
        self._regions.look(frame)
        white_hot = scene.image if frame.bits == _RAW_BITS else None  # counts rise with warmth
        turned_away = tracker.update(self._regions.unmasked(found), white_hot)
        targets = as_boxes([track.motion.box for track in tracker.tracks])
        arrivals = as_boxes([track.motion.box for track in tracker.confirmed if track.arrived])
        scene.scout.tell(Hindsight(frame.time, targets, arrivals, self._busy))
        return turned_away

    def _judge(self, scene: Scene) -> None:
        if scene.repeat:
            return
        time = scene.frame.time
        visible = [track for track in self._tracker.tracks if not track.coasting]
        for track in visible:
            track.log.look(scene.image, track.detected, time)
        ready = [track for track in visible if track.confirmed and track.log.long_enough]
        due = [track for track in ready if scene.pace.due(track.judged_at, JUDGE_INTERVAL)]
        for track in sorted(due, key=lambda track: track.judged_at)[:MAX_JUDGED]:
            answer = self._models.flight(track.log.flight).tolist()
            track.evidence.flew(time - track.judged_at, answer)
            track.judged_at = time

    def _line(self, frame: Frame, tracks: list[Track]) -> TracksMessage:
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

    def _alert(self, scene: Scene, line: TracksMessage) -> list[AlertEvent]:
        endings = [] if scene.scout is self._alerting else self._rules.end_all("lost")
        self._alerting = scene.scout
        if scene.repeat:
            return endings
        self._rules.excuse(scene.blind_seconds)
        self._rules.camera_moved(scene.camera)
        return endings + self._rules.step(line)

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
