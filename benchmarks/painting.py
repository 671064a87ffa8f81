"""Paints labelled targets out of footage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, permutations, product

import cv2
import numpy as np
from scipy.fft import dstn, idstn
from scipy.ndimage import gaussian_filter1d

from sources.frame import Frame, Image
from sources.identities import Target, link
from sources.labels import CLASSES, Boxes, Labels, as_boxes, centres, overlap_areas

_EVERY_CLASS = range(len(CLASSES))
_BRIDGED = 15  # frames by which a target may outlast its labels
_GROWTH, _LEAST_GROWTH = 0.2, 3  # of a box's longer side, and px: cameras draw a halo round heat
_FEATHER = 4  # px beyond that, over which the paint fades out
_RIM = 2  # px beyond that, which say what to paint
_HORIZON_CLARITY = 1.5  # how much more the rims must vary together than they differ
_GRAIN = 0.55  # px, the blur that makes white noise look like compressed video's
_MOST_NOISE = 1.2  # grey levels; any more is texture
_QUARTILE_TO_SIGMA = 3.14


def _guesses(target: Target) -> Iterator[tuple[int, np.ndarray]]:
    """Where it may be in frames without its label: carried on at its speed, or across a gap."""
    for frame, way in product(target, (-1, 1)):
        box = target[frame]
        step = (centres(box) - centres(target.get(frame - 3 * way, box))) / 3
        for ahead in range(1, _BRIDGED + 1):
            if frame + way * ahead in target:
                break
            yield frame + way * ahead, box + ahead * np.array([*step, 0, 0])
    for before, after in pairwise(target):
        if 1 < after - before <= 2 * _BRIDGED:
            yield from enumerate(
                np.linspace(target[before], target[after], after - before + 1), before
            )


def _reached(box: np.ndarray) -> Boxes:
    """The box, grown to all that painting it reads."""
    reach = max(_LEAST_GROWTH, _GROWTH * box[2:].max()) + _FEATHER + _RIM
    return as_boxes(box + reach * np.array([-1, -1, 2, 2]))


def _merged(boxes: list[np.ndarray]) -> Boxes:
    """Neighbours become one box, or each would be painted with the other's heat."""
    for first, second in permutations(range(len(boxes)), 2):
        pair = as_boxes([boxes[first], boxes[second]])
        if overlap_areas(_reached(pair[0]), pair[1:]).any():
            start, end = pair[:, :2].min(0), (pair[:, :2] + pair[:, 2:]).max(0)
            others = [box for n, box in enumerate(boxes) if n not in (first, second)]
            return _merged([*others, np.concatenate([start, end - start])])
    return as_boxes(boxes)


def target_boxes(labels: Sequence[Labels], kinds: Iterable[int] = _EVERY_CLASS) -> list[Boxes]:
    """What to paint out of each frame."""
    boxes = defaultdict(list)
    for kind in kinds:
        for target in link(labels, kind):
            for frame, box in chain(target.items(), _guesses(target)):
                boxes[frame].append(box)
    return [_merged(boxes[frame]) for frame in range(len(labels))]


def _across(patch: np.ndarray, usable: tuple[bool, bool]) -> np.ndarray:
    """Each row at the level of its left and right rims. A rim past the frame's edge is no guide."""
    rims = [rim.mean(1) for rim in (patch[:, :_RIM], patch[:, -_RIM:])]
    left, right = rims[0 if usable[0] else 1], rims[1 if usable[1] else 0]
    levels = (left + right) / 2
    # Only a horizon is alike on both rims. Anything else would be drawn out into a streak.
    likeness = max(0, 1 - _HORIZON_CLARITY * (left - right).std() / (levels.std() + 1e-6))
    smooth = gaussian_filter1d(levels, len(levels) / 4)
    levels = smooth + min(1, 2 * likeness) * (levels - smooth)
    return np.repeat(levels[:, None], patch.shape[1], axis=1)


def _membrane(border: np.ndarray) -> np.ndarray:
    """The smoothest surface with that outermost ring. It can have no peak or pit of its own."""
    surface = border.copy()
    surface[1:-1, 1:-1] = 0
    pull = cv2.Laplacian(surface, -1)[1:-1, 1:-1]
    down, along = (2 - 2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1)) for n in pull.shape)
    surface[1:-1, 1:-1] = idstn(dstn(pull, 1) / (down[:, None] + along), 1)
    return surface


def _background(patch: np.ndarray, sides: tuple[bool, bool], ends: tuple[bool, bool]) -> np.ndarray:
    """Rows carry a horizon straight through, and a membrane meets what they miss of the rim."""
    rows = _across(patch, sides)
    rest = patch - rows
    for edge, usable in zip((np.s_[:, 0], np.s_[:, -1], 0, -1), sides + ends, strict=True):
        rest[edge] *= usable  # the frame's edge may cut through the target
    return rows + _membrane(rest)


def _detail(image: np.ndarray) -> np.ndarray:
    return image - cv2.blur(image, (3, 3))


def _fade(length: int, usable: tuple[bool, bool]) -> np.ndarray:
    ramp = np.clip((np.arange(length) - _RIM + 1) / (_FEATHER + 1), 0, 1)
    return np.minimum(np.maximum(ramp, not usable[0]), np.maximum(ramp[::-1], not usable[1]))


def _paint_box(image: Image, box: np.ndarray, rng: np.random.Generator) -> None:
    corner, size = _reached(box).reshape(2, 2)
    left, top = np.floor(corner).astype(int)
    right, bottom = np.ceil(corner + size).astype(int)
    window = image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if min(window.shape) <= 2 * _RIM:
        return
    sides, ends = (left >= 0, right <= image.shape[1]), (top >= 0, bottom <= image.shape[0])
    patch = window.astype(np.float32)
    cover = np.outer(_fade(patch.shape[0], ends), _fade(patch.shape[1], sides))
    around = cover < 1
    if not around.any():
        return
    # Within the rim's own range, so that the paint cannot be a hot or a cold spot itself.
    paint = np.clip(_background(patch, sides, ends), patch[around].min(), patch[around].max())
    grain = cv2.GaussianBlur(rng.standard_normal(patch.shape, np.float32), (5, 5), _GRAIN)
    # From the quietest quarter of the surroundings, or scenery would be taken for noise.
    noise = _QUARTILE_TO_SIGMA * np.quantile(np.abs(_detail(patch)[around]), 0.25)
    grain *= min(noise, _MOST_NOISE) / _detail(grain).std()
    mixed = patch + cover * (paint - patch) + np.sqrt(cover) * grain
    window[:] = np.clip(mixed + 0.5, 0, 255)


def painted_out(frames: Iterable[Frame], boxes: Iterable[Boxes]) -> Iterator[Frame]:
    """Stops when either runs out."""
    rng = np.random.default_rng(0)
    original = image = np.zeros((0, 0), np.uint8)
    for frame, targets in zip(frames, boxes, strict=False):
        if not np.array_equal(frame.image, original):  # a frozen picture must stay frozen
            original, image = frame.image, frame.image.copy()
            for box in targets:
                _paint_box(image, box, rng)
        yield replace(frame, image=image)
