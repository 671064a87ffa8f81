"""The background channel of a training cut: real for a clip's frame, and made up for a still."""

import cv2
import numpy as np
from numpy.random import Generator

from detectors.crops import Crop
from detectors.training.augment import log_uniform
from sources.datasets.stills import Still
from sources.frame import Image
from sources.labels import Boxes

_LONGEST_TRAIL = 100.0  # px
_NOISE = 3.0  # grey levels


def trail(added: np.ndarray, least: float, rng: Generator) -> np.ndarray:
    """What a target leaves in the background, having come at least `least` px to where it is."""
    length = log_uniform(rng, least, max(least, _LONGEST_TRAIL))
    reach = [round(length) + 1, round(length * rng.random() ** 3) + 1]
    size = reach if rng.random() < 0.7 else reach[::-1]
    anchor = [int(rng.integers(2)) * (side - 1) for side in size]
    return cv2.blur(added, size, anchor=anchor, borderType=cv2.BORDER_CONSTANT)


def _targets_alone(cut: Image, boxes: Boxes, rng: Generator) -> np.ndarray:
    """Roughly what the targets add to a cut. Its extent is random, or it would give boxes away."""
    added = np.zeros(cut.shape, np.float32)
    rows, columns = np.ogrid[: cut.shape[0], : cut.shape[1]]
    for x, y, width, height in boxes:
        if x + width < 0 or y + height < 0 or x > cut.shape[1] or y > cut.shape[0]:
            continue
        reach = np.array([width, height]) * rng.uniform(0.7, 1.1, 2) + 2
        far = ((columns - x - width / 2) / reach[0]) ** 2 + (
            (rows - y - height / 2) / reach[1]
        ) ** 2
        side = min(2 * round(max(width, height) * 0.9) + 5, 99)
        excess = cut.astype(np.float32) - cv2.medianBlur(cut, side)
        added += (excess - excess.clip(-_NOISE, _NOISE)) * np.clip(2 - 1.5 * far, 0, 1)
    return added


def scene_and_past(still: Still, view: Crop, hovering: bool, rng: Generator) -> np.ndarray:
    """(H, W, 2), in floats. The targets of a `hovering` cut are in its past as they are now."""
    cut = view.cut(still.image)
    scene = past = cut.astype(np.float32)
    if hovering and rng.random() < 0.4:  # as in a first frame, or a still picture
        return np.dstack([scene, past])
    if still.background is not None and not hovering:
        past = view.cut(still.background).astype(np.float32)
    else:
        # Time averages the noise away, and leaves the edges.
        past = scene - (scene - cv2.blur(scene, (3, 3))).clip(-2, 2) * rng.random()
        if not hovering:
            added = _targets_alone(cut, view.boxes_from_image(still.labels.boxes), rng)
            past += trail(added, 1.0, rng) - added
    if rng.random() < 0.35:  # a shaking mast, a pan not quite followed, or drifting cloud
        x, y = rng.standard_normal(2) * log_uniform(rng, 0.08, 1.0)
        past = Crop(x, y, view.width, view.height).cut(past)
    if rng.random() < 0.3:  # automatic gain
        past = past + (past - past.mean()) * rng.normal(0, 0.025) + rng.normal(0, 2)
    return np.dstack([scene, past]).astype(np.float32)
