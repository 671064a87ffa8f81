"""Training flights: each labelled target's own, and the same as if filmed from further off."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from detectors.crops import Crop
from detectors.flight.features import LEAST_LOOKS, LOOK_SECONDS, MOST_LOOKS, Flight
from detectors.flight.glimpse import glimpse
from detectors.training.augment import log_uniform
from sources.camera_motion import STILL, CameraMotion, Similarity, carried, compose
from sources.datasets.clips import read_clip_labels
from sources.decoding import FALLBACK_FPS
from sources.frame import Image
from sources.identities import link
from sources.labels import CLASSES, DRONE, centres
from sources.recordings import find_recordings

_BIRD = CLASSES.index("bird")
_PATCH, _PATCH_TARGET = 40, 26  # px: a larger target is shrunk
_DOT_PATCH = 20
_FIELD = 64  # px, after which the made-up sensor pattern and clutter repeat
_LEAST_SECONDS, _LONGEST_GAP = 1.0, 0.25


@dataclass(frozen=True)
class Sighting:
    time: float
    box: np.ndarray  # as published, so perhaps loose
    crop: Crop
    patch: Image
    to_scene: Similarity


Pass = list[Sighting]  # one target, labelled without a break


def read_passes(path: Path) -> Iterator[tuple[int, Pass]]:
    """The class and the sightings of every target in the labelled recordings under a path."""
    for recording in find_recordings(path):
        labels = read_clip_labels(recording) or []
        targets = [(kind, each) for kind in range(len(CLASSES)) for each in link(labels, kind)]
        passes: list[list[Pass]] = [[] for _ in targets]
        camera, from_scene = CameraMotion(), STILL
        for known, frame in zip(labels, recording.frames(FALLBACK_FPS), strict=False):
            turned = camera.step(frame.image, frame.time, known.boxes)
            from_scene = from_scene if turned is None else compose(turned, from_scene)
            for (_, target), own in zip(targets, passes, strict=True):
                if (box := target.get(frame.index)) is None or min(box[2:]) < 1:
                    continue
                if not own or frame.time - own[-1][-1].time > _LONGEST_GAP:
                    own.append([])
                step = max(1.0, float(max(box[2:])) / _PATCH_TARGET)
                x, y = centres(box)
                crop = Crop.around(x, y, _PATCH, _PATCH, step)
                to_scene = cv2.invertAffineTransform(from_scene)
                own[-1].append(Sighting(frame.time, box, crop, crop.cut(frame.image), to_scene))
        for (kind, _), own in zip(targets, passes, strict=True):
            yield from ((kind, p) for p in own if p[-1].time - p[0].time >= _LEAST_SECONDS)


def _looks(sightings: Pass, rng: Generator) -> Pass:
    """Those that a camera of some frame rate would take."""
    interval, taken = LOOK_SECONDS * rng.uniform(1, 1.2), [sightings[rng.integers(2)]]
    for sighting in sightings:
        if sighting.time - taken[-1].time >= interval:
            taken.append(sighting)
    return taken


def _tightened(patch: Image, loose: np.ndarray) -> np.ndarray:
    """A box such as the detector would give."""
    seen = glimpse(patch, loose)
    size = np.clip(3.6 * np.exp([seen.log_width, seen.log_height]) + 2, 4.5, loose[2:] + 2)
    return np.array([*((seen.x, seen.y) - size / 2), *size])


def as_filmed(sightings: Pass, rng: Generator) -> Flight:
    rows = []
    for each in _looks(sightings, rng):
        box = _tightened(each.patch, each.crop.boxes_from_image(each.box))
        seen = np.array(glimpse(each.patch, box))
        seen[:2] = carried(each.crop.points_to_image(seen[:2]), each.to_scene)
        seen[2:5] += np.array([2, 1, 1]) * math.log(each.crop.step)
        rows.append([each.time, *seen])
    return np.array(rows)


def _shrunk(each: Sighting, shrink: float, blur: float) -> tuple[np.ndarray, np.ndarray]:
    """The target alone, on a grid of larger pixels, and the place of that cut on the grid."""
    crop = each.crop
    offsets = np.abs(np.arange(_PATCH) - (_PATCH - 1) / 2)
    across, down = np.clip(each.box[2:, None] / crop.step / 4 + 1 - offsets / 2, 0, 1)
    alone = ((each.patch - np.median(each.patch[::3, ::3])) * np.outer(down, across)).astype("f4")
    alone = cv2.GaussianBlur(alone, (0, 0), max(blur / crop.step, 0.01))
    corner = (centres(each.box) // shrink).astype(int) - _DOT_PATCH // 2
    left, top = (corner * shrink - (crop.left, crop.top)) / crop.step
    return Crop(left, top, _DOT_PATCH, _DOT_PATCH, shrink / crop.step).cut(alone), corner


def _as_grey(levels: np.ndarray) -> Image:
    return levels.clip(0, 255).astype(np.uint8)


def from_further_off(sightings: Pass, spread: float, rng: Generator) -> Flight:
    """Through a new sensor, with new noise. `spread` is the target's, in pixels, as filmed."""
    resolved = spread > 1.1
    shrink = max(1, spread / log_uniform(rng, 0.35, 1.6)) if resolved else log_uniform(rng, 1, 2.5)
    blur, looks = rng.uniform(0.42, 0.6) * math.sqrt(shrink**2 - 1), _looks(sightings, rng)
    cuts = [_shrunk(each, shrink, blur) for each in looks]
    contrast = log_uniform(rng, 12, 200)
    gain = contrast / max(1e-3, float(np.median([np.abs(cut).max() for cut, _ in cuts])))
    flutter = log_uniform(rng, 0.5, 5) / contrast  # a codec keeps a faint dot only roughly
    white = max(contrast, rng.uniform(130, 220))
    noise, pattern, clutter = (contrast * log_uniform(rng, 0.004, top) for top in (0.08, 0.08, 0.4))
    fine, coarse = rng.standard_normal((2, _FIELD, _FIELD))
    coarse = cv2.GaussianBlur(coarse, (0, 0), rng.uniform(1.5, 4))
    ground = np.tile(40 + pattern * fine + clutter * coarse / coarse.std(), (2, 2))
    rows = []
    for each, (cut, corner) in zip(looks, cuts, strict=True):
        x, y = corner % _FIELD
        alone = np.minimum(cut * gain * math.exp(rng.normal(0, flutter)), white)
        box = _tightened(_as_grey(alone + 40), each.box / shrink + (*(-1 - corner), 2, 2))
        behind = ground[y : y + _DOT_PATCH, x : x + _DOT_PATCH]
        patch = _as_grey(alone + behind + noise * rng.standard_normal(alone.shape))
        seen = np.array(glimpse(patch, box + rng.normal(0, 0.3, 4)))
        seen[:2] = carried((seen[:2] + corner) * shrink, each.to_scene) / shrink
        rows.append([each.time, *seen])
    return np.array(rows)


def _steadied(flight: Flight, on_course: bool, rng: Generator) -> None:
    """The filmed drones were flown by hand. One can also hover, or hold a course."""
    times, path = flight[:, 0] - flight[0, 0], flight[:, 1:3]
    steady = path - cv2.blur(path, (1, 3), borderType=cv2.BORDER_REPLICATE)
    steady[[0, -1]] = 0
    course = np.outer(times, path[-1] - path[0]) / times[-1] * on_course
    path[:] = course + steady.clip(-0.1, 0.1) + (path - course) * log_uniform(rng, 0.03, 0.3)


def _flapping(flight: Flight, rng: Generator) -> None:
    """Most of the filmed birds soar. One that commutes beats its wings and holds its course."""
    beat = np.sin(2 * np.pi * (rng.uniform(2, 8) * flight[:, 0] + rng.random()))
    depth = log_uniform(rng, 0.15, 0.7)
    flight[:, 2:6] += np.outer(beat, depth * rng.uniform((0, 1, -0.2, 0), (0.4, 1, 0.2, 0.4)))


def excerpt(flight: Flight, kind: int, rng: Generator) -> Flight:
    """Some seconds of it, as a track of that age would have them, a little changed."""
    count = min(len(flight), int(rng.uniform(LEAST_LOOKS, rng.choice([20, MOST_LOOKS]))))
    start = rng.integers(len(flight) - count + 1)
    part = flight[start : start + count].copy()
    if rng.random() < 0.5:
        part[:] = part[::-1]
        part[:, 0] *= -1
    if kind == DRONE and rng.random() < 0.15:
        _steadied(part, rng.random() < 0.5, rng)
    if kind == _BIRD and rng.random() < 0.3:
        _steadied(part, True, rng)
        _flapping(part, rng)
    if rng.random() < 0.05:  # a pan that was not seen
        part[rng.integers(count) :, 1:3] += rng.normal(0, 8, 2)
    part[:, 0] *= math.exp(rng.normal(0, 0.1))
    part[:, 1:3] *= math.exp(rng.normal(0, 0.25))
    part[:, 4:6] += rng.normal(0, 0.1) + rng.normal(0, 0.05, 2)  # focus
    part[:, 7:9] += rng.normal(0, 0.3) + np.array([0, rng.normal(0, 0.3)])  # gain, and noise
    return part
