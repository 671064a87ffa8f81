"""The part of the per-frame path that needs no current tracks, and so can run ahead of them."""

import math
from collections import deque
from dataclasses import dataclass, replace

from detectors.backends import Pending
from detectors.detections import Detections
from detectors.detector import Detector
from pipeline.pace import Pace, Stopwatch
from pipeline.shutter import Shutter
from sources.background import Background, is_past
from sources.camera_motion import STILL, CameraMotion, Similarity
from sources.defects import DefectMap
from sources.frame import Frame, Image
from sources.labels import Boxes, as_boxes

_LATE = 1.01  # search intervals


@dataclass(frozen=True, slots=True)
class Hindsight:
    """What the tracker made of a frame."""

    time: float
    targets: Boxes  # which are not scenery
    arrivals: Boxes  # those that flew there: if one stops, it must not fade into the background
    busy: bool  # windows would have cost more than a search


@dataclass(slots=True)
class Scene:
    """A frame, made ready for the tracker."""

    frame: Frame
    scout: "Scout"  # nothing carries over from the scenes of another
    watch: Stopwatch
    pace: Pace
    image: Image  # with its defects mended
    background: Image
    camera: Similarity | None = None  # its move since the last frame
    search: Pending[Detections] | None = None
    search_was_due: bool = False
    blind_seconds: float = 0.0  # just before it
    repeat: bool = False  # it shows nothing new
    shutter_closed: bool = False


class Scout:
    """Serves one unbroken view.

    It heeds hindsight only once that `is_past`, however early it is told. So its scenes are the
    same whether or not it runs ahead, provided that it has been told by then.
    """

    def __init__(self, detector: Detector, search_interval: float, stagger: float) -> None:
        """`stagger` is the share of an interval by which searches fall before other cameras'."""
        self._detector, self._interval, self._stagger = detector, search_interval, stagger
        self._shutter, self._defects = Shutter(), DefectMap()
        self._camera, self._background = CameraMotion(), Background()
        self._told: deque[Hindsight] = deque()
        self._known = Hindsight(-math.inf, as_boxes([]), as_boxes([]), busy=False)
        self._pace, self._searched_at = Pace(-math.inf, 0.0), -math.inf
        self._sooner = 0.0  # seconds taken off the interval, this once
        self._shape: tuple[int, ...] | None = None

    def can_follow(self, frame: Frame) -> bool:
        return frame.time >= self._pace.time and self._shape in (None, frame.image.shape)

    def tell(self, hindsight: Hindsight) -> None:
        self._told.append(hindsight)
        self._background.spare(hindsight.time, hindsight.arrivals)

    def look(self, frame: Frame) -> Scene:
        watch, time, image = Stopwatch(), frame.time, frame.image
        scene = Scene(frame, self, watch, self._pace, image, image, STILL)
        self._shape = image.shape
        if self._shutter.is_repeat(frame):
            return replace(scene, repeat=True, shutter_closed=self._shutter.is_closed(time))
        while self._told and is_past(self._told[0].time, time):
            self._known = self._told.popleft()
        scene.blind_seconds = self._shutter.blind_seconds_before(frame)
        scene.pace = self._pace = Pace(time, time - self._pace.time - scene.blind_seconds)
        scene.image = self._defects.mended(image, time)
        scene.camera = self._camera.step(scene.image, time, self._known.targets)
        scene.background = self._background.behind(scene.image, time, scene.camera)
        watch.lap("condition")
        self._search(scene)
        watch.lap("detect")
        return scene

    def _search(self, scene: Scene) -> None:
        pace, interval = scene.pace, self._interval
        due = pace.due(self._searched_at, interval - self._sooner)
        scene.search_was_due = due or not interval or scene.blind_seconds > 0
        if scene.search_was_due or self._known.busy:
            scene.search = self._detector.start_search(scene.image, background=scene.background)
            # The start, or a stall, makes every camera late at once. They must not stay in step.
            late = pace.time - self._searched_at > interval * _LATE
            self._searched_at, self._sooner = pace.time, self._stagger * interval * late
