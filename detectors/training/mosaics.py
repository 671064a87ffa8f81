"""Training pictures for the detector: grids of small cuts from unrelated scenes.

Nearly all of a frame is empty, so a grid shows many more targets for the same cost. It also
leaves the network no scene from which to guess a target's class.
"""

from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from detectors.training import augment, pasts
from detectors.training.corpus import Corpus, Target, choose
from detectors.training.mining import Mistakes, view_inside
from sources.frame import Image
from sources.labels import Boxes, Labels, as_boxes, centres, overlap_areas

_TILE_SIDES = (256, 128, 128, 85, 85, 85, 85, 64, 64, 64)
_TARGET_SHARE = 0.75  # of tiles
_PASTE_ATTEMPTS = 3
_HOVERING_SHARE = 0.2  # of tiles: their targets have not moved, and must be found by looks alone
_DIM_SHARE = 0.4  # of the small, moving targets that are pasted
_DIM_SIDE = 22  # px; a larger dim patch would look like cloud
_GHOST_SHARE = 0.12  # of tiles: a target has left, and is still in the background


def _land(
    scene: np.ndarray, target: Target, step: float, taken: Boxes, hovering: bool, rng: Generator
) -> Boxes | None:
    """Paste a target where there is room, and its trail into the past. Returns its box."""
    size, before = target.box[2:] / step + 6, scene[..., 0].copy()
    dim = not hovering and max(size) < _DIM_SIDE and rng.random() < _DIM_SHARE
    for _ in range(_PASTE_ATTEMPTS):
        spot = rng.uniform(0.12, 0.88, 2) * before.shape[::-1]
        if overlap_areas(as_boxes([*(spot - size / 2), *size]), taken).any():
            continue
        if pasted := augment.paste(scene[..., 0], target, spot[0], spot[1], step, rng, dim):
            added = scene[..., 0] - before
            trail = (
                added if hovering else pasts.trail(added, max(size) * (0.7 if dim else 0.1), rng)
            )
            scene[..., 1:] += trail[..., None]
            return pasted[0]
    return None


def _haunt(past: np.ndarray, target: Target, rng: Generator) -> None:
    if target.matte is not None:
        x, y = rng.random(2) * past.shape[::-1]
        step = augment.pasting_step(rng, max(target.box[2:]))
        augment.paste(past, target, x, y, step, rng, dim=rng.random() < 0.5)


class MosaicMaker:
    def __init__(self, corpus: Corpus, mistakes: Mistakes, pasted: float, channels: int) -> None:
        self._corpus, self._mistakes = corpus, mistakes
        self._pasted, self._channels = pasted, channels

    def _tile(self, width: int, height: int, rng: Generator) -> tuple[Image, Labels]:
        target = self._corpus.random_target(rng)
        shown = rng.random() < _TARGET_SHARE
        moved = shown and target.matte is not None and rng.random() < self._pasted
        target_step = (augment.pasting_step if moved else augment.random_step)(
            rng, max(target.box[2:])
        )
        target_step = max(target_step, 1.2 * max(target.box[2:]) / min(width, height))
        if shown and not moved:
            still, (x, y), step = target.still, centres(target.box), target_step
        else:
            (still, x, y), step = self._mistakes.place(rng), augment.random_step(rng)
        x, y = (x, y) + rng.uniform(-0.35, 0.35, 2) * (width, height) * step
        view = view_inside(still, x, y, (width, height), step)
        boxes, classes = view.boxes_from_image(still.labels.boxes), still.labels.classes
        hovering = self._channels == 1 or rng.random() < _HOVERING_SHARE
        scene = pasts.scene_and_past(still, view, hovering, rng)[..., : self._channels]
        if rng.random() < 0.06:
            augment.add_overlay(scene, rng)
        if self._channels > 1 and rng.random() < _GHOST_SHARE:
            _haunt(scene[..., 1], self._corpus.random_target(rng), rng)
        if moved and (box := _land(scene, target, target_step, boxes, hovering, rng)) is not None:
            boxes, classes = np.concatenate([boxes, box]), np.append(classes, target.kind)
        if rng.random() < 0.5:
            scene = scene[:, ::-1]
            boxes[:, 0] = width - boxes[:, 0] - boxes[:, 2]
        labels = augment.visible_within(Labels.of(boxes, classes), width, height)
        return augment.through_another_camera(scene, rng), labels

    def make(self, side: int, rng: Generator) -> tuple[Image, Labels]:
        """The picture is (channels, side, side)."""
        count = max(1, round(side / choose(_TILE_SIDES, rng)))
        edges = np.linspace(0, side, count + 1) + np.zeros((2, 1))
        edges[:, 1:-1] += rng.uniform(-0.15, 0.15, (2, count - 1)) * side / count
        rows, columns = (pairwise(axis) for axis in edges.astype(int).tolist())
        image = np.empty((side, side, self._channels), np.uint8)
        boxes, classes = [], []
        for (top, bottom), (left, right) in product(rows, columns):
            image[top:bottom, left:right], labels = self._tile(right - left, bottom - top, rng)
            boxes.append(labels.boxes + np.array([left, top, 0, 0]))
            classes.append(labels.classes)
        planes = np.moveaxis(image, 2, 0).copy()
        if rng.random() < 0.25:
            damage = augment.compressed(planes[0], rng) - planes[0].astype(np.float32)
            # A codec repeats much of a still scene's damage in every frame.
            shares = np.array([1, rng.uniform(0.3, 1)])[: self._channels, None, None]
            planes = np.clip(planes + damage * shares + 0.5, 0, 255).astype(np.uint8)
        return planes, Labels.of(np.concatenate(boxes), np.concatenate(classes))
