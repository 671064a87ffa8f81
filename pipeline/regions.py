"""A camera's alert zones and ignore masks."""

from collections.abc import Iterable

import cv2
import numpy as np

from detectors.detections import Detections
from pipeline.site import Polygon, WatchSettings
from sources.frame import Frame
from sources.labels import centres
from trackers.view import THUMBNAIL, ViewCheck

_ON_THE_PICTURE = (1e-6, 1 - 1e-6)


def _outlines(polygons: Iterable[Polygon]) -> list[np.ndarray]:
    return [np.array(polygon, np.float32) for polygon in polygons]


def _holds(outline: np.ndarray, point: np.ndarray) -> bool:
    return cv2.pointPolygonTest(outline, point.tolist(), measureDist=False) >= 0


def _painted(outlines: list[np.ndarray]) -> np.ndarray:
    canvas = np.zeros(THUMBNAIL[::-1], np.uint8)
    for outline in outlines:
        cv2.fillPoly(canvas, [np.rint(outline * THUMBNAIL).astype(np.int32)], 1)
    return canvas


class Regions:
    """Zones and masks over scenery hold only while the camera points where they were drawn."""

    def __init__(self, settings: WatchSettings) -> None:
        self._zones = dict(zip(settings.zones, _outlines(settings.zones.values()), strict=True))
        self._scenery = _outlines(settings.ignore.values())
        self._overlays = _outlines(settings.overlays.values())
        self._size = np.ones(2)
        self.overlay_mask = _painted(self._overlays)
        self._view = None
        if self._zones or self._scenery:
            self._view = ViewCheck(_painted(self._scenery), self.overlay_mask)

    @property
    def moved(self) -> bool:
        return self._view is not None and self._view.moved

    def look(self, frame: Frame) -> None:
        self._size = np.array(frame.image.shape[::-1])
        if self._view:
            self._view.look(frame.image, frame.time)

    def _place(self, boxes: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(centres(boxes) / self._size, *_ON_THE_PICTURE))

    def unmasked(self, found: Detections) -> Detections:
        masks = self._overlays if self.moved else self._overlays + self._scenery
        if not masks:
            return found
        hidden = [any(_holds(mask, point) for mask in masks) for point in self._place(found.boxes)]
        return found[~np.array(hidden, bool)]

    def zones_at(self, box: np.ndarray) -> list[str] | None:
        """None when no zones are in force."""
        if not self._zones or self.moved:
            return None
        point = self._place(box)
        return [name for name, outline in self._zones.items() if _holds(outline, point)]
