"""Changes that a camera or a scene could make, which must not change the answer."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from detectors.crops import Crop
from detectors.training.corpus import Target
from sources.frame import Image
from sources.labels import Boxes, Labels, as_boxes

_RESOLVED_STEP = 1.6
_MIN_VISIBLE = 0.4  # of a box's area
_DISTANT_SIDES, _DOT_SIDES = (6.0, 16.0), (4.0, 6.5)  # px
# The least contrast of a pasted target: in grey levels, and in multiples of the clutter under it.
_PLAIN, _DIM = (14.0, 5.0), (7.0, 1.0)
_BLACK_HOT_SHARE = 0.3  # a picture does not say its polarity, so the networks learn both
_OVERLAY_CHARACTERS = list("0123456789:.-+/()[] *oNEWSHOTFLIR")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_step(rng: Generator, target_side: float = 0.0) -> float:
    """Image pixels to a crop pixel. A small target's size is a clue to its class, so it is kept."""
    if rng.random() < 0.45:
        return 1.0
    return log_uniform(rng, 0.75, float(np.clip(target_side / 10, 1.2, 3.5)))


def pasting_step(rng: Generator, target_side: float) -> float:
    """Near targets are often moved far away: some airframes were only ever filmed close up."""
    if target_side > _RESOLVED_STEP * _DISTANT_SIDES[1] and rng.random() < 0.6:
        return target_side / log_uniform(rng, *_DISTANT_SIDES)
    if target_side > _RESOLVED_STEP * _DOT_SIDES[1] and rng.random() < 0.3:
        return target_side / log_uniform(rng, *_DOT_SIDES)
    return random_step(rng, target_side)


def visible_within(labels: Labels, width: int, height: int) -> Labels:
    """Boxes cut to a picture's edges, less those that are mostly outside it."""
    boxes = labels.boxes
    start = np.clip(boxes[:, :2], 0, (width, height))
    sizes = np.clip(boxes[:, :2] + boxes[:, 2:], 0, (width, height)) - start
    visible = sizes.prod(1) > _MIN_VISIBLE * boxes[:, 2:].prod(1)
    return Labels.of(np.hstack([start, sizes])[visible], labels.classes[visible], labels.mask)


def paste(
    scene: np.ndarray,
    target: Target,
    x: float,
    y: float,
    step: float,
    rng: Generator,
    dim: bool = False,
) -> tuple[Boxes, np.ndarray] | None:
    """Blend a lifted target into a float scene, centred at x, y.

    Returns its box and opacity, or None, with the scene unchanged, where it would not show. A `dim`
    one need only show by its motion.
    """
    assert target.matte is not None
    origin = target.matte.crop
    box = origin.boxes_from_image(as_boxes(target.box))
    centre_x, centre_y = box[0, :2] + box[0, 2:] / 2
    height, width = scene.shape
    view = Crop(round(centre_x - x * step), round(centre_y - y * step), width, height, step)
    opacity = target.matte.opacity
    if step > _RESOLVED_STEP:
        # From further off, the lens blurs it by as many pixels as before, and the gain rises.
        blur = step * rng.uniform(0.4, 0.75)
        rim = math.ceil(2.5 * blur)
        opacity = cv2.GaussianBlur(np.pad(opacity, rim), (0, 0), blur)
        view = replace(view, left=view.left + rim, top=view.top + rim)
        box += np.array([rim - blur, rim - blur, 2 * blur, 2 * blur], np.float32)
        opacity = np.minimum(opacity / opacity.max() * rng.uniform(0.9, 1.5), 1)
    opacity = view.cut(opacity)
    under = scene[opacity > 0.05]
    if under.size == 0:
        return None
    level, clutter = float(under.mean()), float(under.std())
    least, clarity = _DIM if dim else _PLAIN
    contrast = target.matte.contrast * log_uniform(rng, *((0.08, 0.6) if dim else (0.5, 1.3)))
    contrast = math.copysign(max(abs(contrast), least * rng.uniform(1, 2)), contrast)
    # It must stand out from what it lands on, or the label would mark nothing.
    if abs(np.clip(level + contrast, 0, 255) - level) < max(abs(contrast) / 2, clarity * clutter):
        return None
    scene += opacity * (level + contrast - scene)
    return view.boxes_from_image(box), opacity


def add_overlay(scene: np.ndarray, rng: Generator) -> None:
    """Burned-in text or stuck pixels, on every channel of (H, W, C)."""
    height, width = scene.shape[:2]
    if rng.random() < 0.45:
        scene[rng.integers(height, size=3), rng.integers(width, size=3)] = rng.choice([0, 255, 255])
        return
    ink = np.zeros((height, width), np.uint8)
    text = "".join(rng.choice(_OVERLAY_CHARACTERS, rng.integers(2, 12)))
    corner = int(rng.integers(-10, width - 10)), int(rng.integers(8, height))
    cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.25, 0.7), 255)
    level = rng.uniform(190, 255)
    for channel in np.moveaxis(scene, 2, 0):
        channel += ink / np.float32(255) * (level - channel)
        if rng.random() < 0.4:  # a pan carries the background's copy off, and a clock changes
            ink = np.roll(ink, rng.integers(-12, 13, 2), (0, 1))


def through_another_camera(scene: np.ndarray, rng: Generator) -> Image:
    """Random focus, sharpening, gain, level, noise and polarity. A second channel is its past."""
    shape, scene = scene.shape, np.clip(scene, 0, 255)
    optics = rng.random()
    if optics < 0.25:
        blurred = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.4, 0.9 if optics < 0.15 else 2))
        blurred = blurred.reshape(shape)
        scene = blurred if optics < 0.15 else scene + rng.uniform(0.3, 1.2) * (scene - blurred)
    if rng.random() < 0.75:
        mean = float(scene.mean())
        level = float(np.clip(mean + rng.uniform(-45, 55), min(mean, 20), max(mean, 200)))
        scene = (scene - mean) * log_uniform(rng, 0.5, 1.4) + level
    if rng.random() < 0.3:
        noise = rng.standard_normal(shape[:2], np.float32) * log_uniform(rng, 0.4, 2.5)
        if len(shape) == 3:  # only the fixed pattern in it outlasts a mean over time
            noise = noise[..., None] * np.array([1, rng.random()], np.float32)[: shape[2]]
        scene = scene + noise
    if rng.random() < _BLACK_HOT_SHARE:
        scene = 255 - scene
    return np.clip(scene + 0.5, 0, 255).astype(np.uint8)


def compressed(image: Image, rng: Generator) -> Image:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], 0), np.uint8)
