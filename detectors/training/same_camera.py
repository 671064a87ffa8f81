"""Training pictures for weights that will only see the data's own cameras, as in a benchmark.

The look of the pictures is left nearly alone, and there is no class to give away.
"""

import numpy as np
from numpy.random import Generator

from detectors.training.augment import log_uniform, visible_within
from detectors.training.corpus import Corpus, Target
from detectors.training.mining import Mistakes, view_inside
from sources.frame import Image
from sources.labels import Labels, as_boxes, centres, overlap_areas

_TARGET_SHARE = 0.75  # of cuts; the others are of past mistakes, or of anywhere
_ZOOMS = (0.75, 1.33)
_MOST_PASTED = 3
_CLEARANCE = 4  # px between a pasted target and any other
_LEAST_CONTRAST, _LEAST_CLARITY = 10.0, 3.5  # grey levels, and multiples of the clutter under it


def _paste(scene: np.ndarray, labels: Labels, target: Target, rng: Generator) -> Labels:
    """Add a target's excess over its own background, where there is room and it would show."""
    matte = target.matte
    if matte is None or (room := np.subtract(scene.shape, matte.opacity.shape)).min() <= 0:
        return labels
    (top, left), (height, width) = rng.integers(room), matte.opacity.shape
    under = scene[top : top + height, left : left + width]
    around = as_boxes([left - _CLEARANCE, top - _CLEARANCE, width, height])
    around[:, 2:] += 2 * _CLEARANCE
    contrast = min(matte.contrast * log_uniform(rng, 0.35, 1.2), 255 - float(under.mean()))
    hidden = abs(contrast) < max(_LEAST_CONTRAST, _LEAST_CLARITY * under.std())
    if hidden or overlap_areas(around, labels.boxes).any():
        return labels
    under += matte.opacity * contrast
    if labels.mask is not None and (own := target.still.labels.mask) is not None:
        labels.mask[top : top + height, left : left + width] = matte.crop.cut(own.view(np.uint8))
    box = matte.crop.boxes_from_image(as_boxes(target.box)) + as_boxes([left, top, 0, 0])
    return Labels.of([*labels.boxes, *box], [*labels.classes, target.kind], labels.mask)


def _turned(scene: np.ndarray, labels: Labels, rng: Generator) -> tuple[np.ndarray, Labels]:
    """One of a square's eight symmetries. Upright ones are favoured, as cameras have a horizon."""
    planes = np.stack([scene, np.zeros_like(scene) if labels.mask is None else labels.mask])
    boxes = labels.boxes.copy()
    for axis, chance in ((0, 0.5), (1, 0.25)):
        if rng.random() < chance:
            planes = np.flip(planes, 2 - axis)
            boxes[:, axis] = len(scene) - boxes[:, axis] - boxes[:, axis + 2]
    if rng.random() < 0.25:
        planes, boxes = planes.swapaxes(1, 2), boxes[:, [1, 0, 3, 2]]
    mask = None if labels.mask is None else planes[1] > 0
    return planes[0], Labels.of(boxes, labels.classes, mask)


def _exposed(scene: np.ndarray, rng: Generator) -> Image:
    if rng.random() < 0.7:
        mean = float(scene.mean())
        scene = (scene - mean) * log_uniform(rng, 0.7, 1.25) + mean * log_uniform(rng, 0.7, 1.25)
    if rng.random() < 0.2:
        scene = scene + rng.standard_normal(scene.shape, np.float32) * log_uniform(rng, 0.5, 2.5)
    return np.clip(scene + 0.5, 0, 255).astype(np.uint8)


def same_camera_cut(
    corpus: Corpus, mistakes: Mistakes, side: int, pasted: float, rng: Generator
) -> tuple[Image, Labels]:
    if rng.random() < _TARGET_SHARE:
        still = corpus.random_still(rng)
        boxes = still.labels.boxes
        x, y = centres(rng.choice(boxes)) if len(boxes) else np.divide(still.image.shape[::-1], 2)
    else:
        still, x, y = mistakes.place(rng)
    x, y = (x, y) + rng.uniform(-0.48, 0.48, 2) * side
    step = 1.0 if rng.random() < 0.5 else log_uniform(rng, *_ZOOMS)
    view = view_inside(still, x, y, (side, side), step)
    scene, mask = view.cut(still.image).astype(np.float32), still.labels.mask
    if mask is not None:
        mask = view.cut(mask.view(np.uint8) * 255) > 127
    boxes = view.boxes_from_image(still.labels.boxes)
    labels = visible_within(Labels.of(boxes, still.labels.classes, mask), side, side)
    for _ in range(rng.binomial(_MOST_PASTED, pasted)):
        labels = _paste(scene, labels, corpus.random_target(rng), rng)
    scene, labels = _turned(scene, labels, rng)
    return _exposed(scene, rng), labels
