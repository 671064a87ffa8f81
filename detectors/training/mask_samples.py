"""Training pictures for the segmenter: crops and their masks."""

import numpy as np
from numpy.random import Generator

from detectors.crops import MASK_CROP, Crop, mask_crop
from detectors.training import augment
from detectors.training.corpus import Corpus, Target
from detectors.training.matting import MASK_LEVEL
from sources.errors import InputError
from sources.frame import Image
from sources.labels import Mask, as_boxes, centres, overlap_areas

_ATTEMPTS = 1000


def _outlined_target(corpus: Corpus, rng: Generator) -> Target:
    for _ in range(_ATTEMPTS):
        target = corpus.random_target(rng)
        if target.matte is not None or target.still.labels.mask is not None:
            return target
    raise InputError("the recipe's data has no masks, and no targets against plain sky; add some")


def _mask_in(view: Crop, target: Target) -> Mask:
    """The published mask where there is one, or else the matte's."""
    if target.still.labels.mask is not None:
        return view.cut(target.still.labels.mask.view(np.uint8)) > 0
    assert target.matte is not None
    left, top = view.left - target.matte.crop.left, view.top - target.matte.crop.top
    within_matte = Crop(left, top, view.width, view.height, view.step)
    return within_matte.cut(target.matte.opacity) > MASK_LEVEL


def _finished(scene: np.ndarray, mask: Mask, rng: Generator) -> tuple[Image, Mask]:
    if rng.random() < 0.5:
        scene, mask = scene[:, ::-1], mask[:, ::-1]
    return augment.through_another_camera(scene, rng), mask


def target_crop(corpus: Corpus, pasted: float, rng: Generator) -> tuple[Image, Mask]:
    """A crop as the refiner cuts it, from a box that is a little off."""
    target = _outlined_target(corpus, rng)
    size = target.box[2:] * augment.log_uniform(rng, 0.85, 1.35)
    centre = centres(target.box) + rng.normal(0, 1 + 0.05 * size)
    view = mask_crop(np.concatenate([centre - size / 2, size]))
    if target.matte is not None and rng.random() < pasted:
        still = corpus.random_still(rng)
        x, y = rng.random(2) * still.image.shape[::-1]
        ground = Crop.around(x, y, MASK_CROP, MASK_CROP)
        extent = as_boxes([ground.left, ground.top, MASK_CROP, MASK_CROP])
        if not overlap_areas(extent, still.labels.boxes).any():
            scene = ground.cut(still.image).astype(np.float32)
            x, y = centres(view.boxes_from_image(target.box))
            if blend := augment.paste(scene, target, x, y, view.step, rng):
                return _finished(scene, blend[1] > MASK_LEVEL, rng)
    return _finished(view.cut(target.still.image).astype(np.float32), _mask_in(view, target), rng)


def search_crop(corpus: Corpus, side: int, rng: Generator) -> tuple[Image, Mask]:
    """A large crop at native scale with a target anywhere in it."""
    target = _outlined_target(corpus, rng)
    x, y = centres(target.box) + rng.uniform(-0.45, 0.45, 2) * side
    view = Crop.around(x, y, side, side)
    return _finished(view.cut(target.still.image).astype(np.float32), _mask_in(view, target), rng)
