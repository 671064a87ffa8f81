"""Checks and times the torch back end beside plain PyTorch, on simulated cameras."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import median
from typing import Any

import numpy as np

from detectors.backends import Pending
from detectors.detections import Detections
from detectors.detector import WINDOW
from detectors.models import Models
from detectors.refiner import Silhouette
from sources.frame import Image
from sources.labels import Boxes, centres
from sources.simulator import SimulatedCamera

TOLERANCES = {"box_px": 1.0, "score": 0.05, "mask_centre_px": 0.5, "mask_area_share": 0.1}

_SURE_SCORE = 0.3  # weaker detections come and go at the threshold
_TIMED_SECONDS = 0.2
_LEAST_AREA = 30.0  # px; in a smaller mask, one pixel is a large share
_MISSING = 1e3  # the difference from something that is not there


@dataclass(frozen=True)
class Scene:
    image: Image
    background: Image
    boxes: Boxes

    @classmethod
    def simulated(cls, seed: int, width: int, height: int) -> "Scene":
        camera = SimulatedCamera(seed, width, height, drones=2, birds=0)
        empty = SimulatedCamera(seed, width, height, drones=0, birds=0)
        image, labels = camera.render(85)
        return cls(image, empty.render(80)[0], labels.boxes)

    @property
    def windows(self) -> list[tuple[int, int]]:
        last = np.array(self.image.shape[::-1]) - WINDOW
        return [(int(x), int(y)) for x, y in np.clip(centres(self.boxes) - WINDOW / 2, 0, last)]


WORK: dict[str, Callable[[Models, Scene], Pending[Any]]] = {
    "search": lambda models, at: models.detector.start_search(at.image, background=at.background),
    "follow": lambda models, at: models.detector.start_follow(at.image, at.windows, at.background),
    "refine": lambda models, at: models.refiner.start(at.image, at.boxes),
}


def _round(models: Models, work: str, scenes: Sequence[Scene]) -> list[Any]:
    started = [WORK[work](models, scene) for scene in scenes]
    return [collect() for collect in started]


def _box_differences(first: Detections, second: Detections) -> list[dict[str, float]]:
    differences = []
    for these, those in ((first, second), (second, first)):
        for row in np.flatnonzero(these.scores >= _SURE_SCORE):
            gaps = np.abs(those.boxes - these.boxes[row]).max(1)
            if not len(gaps):
                return [{"box_px": _MISSING}]
            nearest = gaps.argmin()
            by_class = those.scores[nearest] * those.class_shares[nearest]
            score = np.abs(by_class - these.scores[row] * these.class_shares[row]).max()
            differences.append({"box_px": gaps[nearest], "score": score})
    return differences


def _mask_differences(
    first: list[Silhouette | None], second: list[Silhouette | None]
) -> list[dict[str, float]]:
    differences = []
    for one, other in zip(first, second, strict=True):
        if one and other:
            area = abs(one.area - other.area) / max(other.area, _LEAST_AREA)
            centre = np.abs(one.centre - other.centre).max()
            differences.append({"mask_centre_px": centre, "mask_area_share": area})
        elif one or other:
            differences.append({"mask_centre_px": _MISSING})
    return differences


def largest_differences(
    tested: Models, reference: Models, scenes: Sequence[Scene], cameras: Sequence[int]
) -> dict[str, float]:
    """By the keys of `TOLERANCES`, over every kind of work and every number of cameras."""
    rows = []
    for work in WORK:
        compare = _mask_differences if work == "refine" else _box_differences
        expected = _round(reference, work, scenes)
        for count in cameras:
            got = _round(tested, work, list(islice(cycle(scenes), count)))
            rows += [row for pair in zip(got, cycle(expected)) for row in compare(*pair)]
    columns = {key: [row[key] for row in rows if key in row] or [_MISSING] for key in TOLERANCES}
    return {key: float(np.nan_to_num(np.max(each), nan=_MISSING)) for key, each in columns.items()}


def round_seconds(models: Models, work: str, scenes: Sequence[Scene], cameras: int) -> float:
    """The median time from every camera's pixels on the host to its results there."""
    scenes = list(islice(cycle(scenes), cameras))
    _round(models, work, scenes[:1])
    times: list[float] = []
    while sum(times) < _TIMED_SECONDS:
        started = time.perf_counter()
        _round(models, work, scenes)
        times.append(time.perf_counter() - started)
    return median(times)
