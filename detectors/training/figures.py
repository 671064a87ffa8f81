"""Made-up flying things, on which a detector's answers are kept when no real ones are at hand.

They need not be lifelike, only varied: what each one is, is left to that detector.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from detectors.crops import Crop
from detectors.training import scenery
from detectors.training.augment import log_uniform
from detectors.training.corpus import Collection, Target, choose
from detectors.training.matting import Matte
from sources.datasets.stills import Still
from sources.labels import UNKNOWN_CLASS, Labels

MADE_UP = "made-up"  # its name as a data set

Point = tuple[float, float, float]  # along, across and up, in spans
Rod = tuple[Point, Point, float, float]  # its ends, thickness and heat

_FIGURES, _SKIES = 3000, 300
_SPANS = (4.5, 44.0)  # px
_CANVAS = 128
_SKY_LEVEL = 50


def _multirotor(rng: Generator) -> Iterator[Rod]:
    body, arm, motor = rng.uniform((0.08, 0.03, 0.06), (0.28, 0.13, 0.17))
    arm_heat, motor_heat, leg_heat, rotor_heat = rng.uniform((0.2, 0.4, 0, 0), (1, 1.2, 0.4, 0.2))
    length, drop = rng.uniform(0, 0.16), rng.uniform(0.1, 0.35)
    yield (-length, 0, 0), (length, 0, 0), body, rng.uniform(0.4, 1)
    yield (0, 0, 0), (length, 0, -drop * rng.random()), body / 2, rng.random()
    count = choose([4, 4, 4, 6], rng)
    for angle in (np.arange(count) + 0.5) * 2 * math.pi / count:
        x, y = 0.42 * math.cos(angle), 0.42 * math.sin(angle)
        yield (0, 0, 0), (x, y, 0), arm, arm_heat
        yield (x, y, 0), (x, y, 0.05), motor, motor_heat * rng.uniform(0.8, 1)
        yield (x - 0.15, y - 0.1, 0.1), (x + 0.15, y + 0.1, 0.1), 0.04, rotor_heat
        yield (x / 3, y / 3, 0), (x / 2, y / 2, -drop), 0.04, leg_heat


def _bird(rng: Generator) -> Iterator[Rod]:
    lift, width, heat = rng.uniform((-0.35, 0.05, 0.2), (0.4, 0.13, 0.8))
    yield (-0.15, 0, 0), (0.15, 0, 0), rng.uniform(0.1, 0.22), 1
    for side in (-1, 1):
        elbow = 0.05, 0.22 * side, 0.7 * lift
        yield (0, 0, 0), elbow, width, heat
        yield elbow, (-0.08, 0.48 * side, lift), 0.6 * width, 0.6 * heat


def _airplane(rng: Generator) -> Iterator[Rod]:
    heat = rng.uniform(0.3, 0.9)
    yield (-0.48, 0, 0), (0.48, 0, 0), rng.uniform(0.07, 0.13), heat
    yield (-0.4, 0, 0), (-0.48, 0, 0.18), 0.05, 0.7 * heat
    for side in (-1, 1):
        yield (0.08, 0, 0), (-0.12, 0.46 * side, 0.04), 0.05, 0.7 * heat
        yield (0.1, 0.16 * side, -0.05), (0, 0.16 * side, -0.05), 0.08, 1


def _helicopter(rng: Generator) -> Iterator[Rod]:
    heat = rng.uniform(0.3, 0.9)
    yield (0.05, 0, 0), (0.3, 0, -0.02), rng.uniform(0.16, 0.26), heat
    yield (0, 0, 0.03), (-0.48, 0, 0.08), 0.06, 0.7 * heat
    yield (0, 0, 0.08), (0.1, 0, 0.08), 0.12, 1
    yield (-0.25, -0.2, 0.2), (0.5, 0.2, 0.2), 0.03, 0.4 * rng.random()


def _opacity(rng: Generator) -> np.ndarray:
    """A figure as seen from some side and from below, with a clear rim."""
    rods = choose([_multirotor] * 8 + [_bird, _bird, _airplane, _helicopter], rng)(rng)
    angles = rng.uniform(0, 360), rng.uniform(-5, 60) * rng.random() ** 2, rng.normal(0, 12)
    seen = Rotation.from_euler("zxy", angles, degrees=True)
    canvas, scale = np.zeros((_CANVAS, _CANVAS), np.uint8), 0.7 * _CANVAS
    for first, last, thickness, heat in sorted(rods, key=lambda rod: rod[3]):
        ends = seen.apply([first, last])[:, ::2] * (scale, -scale) + _CANVAS / 2
        start, end = ends.astype(int).tolist()
        cv2.line(canvas, start, end, int(200 * heat), math.ceil(thickness * scale))
    side = round(log_uniform(rng, *_SPANS) * _CANVAS / scale)
    small = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    blurred = cv2.GaussianBlur(np.pad(small, 3), (0, 0), rng.uniform(0.3, 0.8))
    # Against a cold sky, a camera's gain often saturates all of it.
    return np.minimum(blurred / blurred.max() * max(1, log_uniform(rng, 0.6, 3.5)), 1)


def _figure(rng: Generator) -> Target:
    opacity, contrast = _opacity(rng), rng.uniform(30, 205)
    matte = Matte(Crop(0, 0, *opacity.shape[::-1]), opacity, contrast, clarity=contrast)
    box = matte.tight_box()
    image = (_SKY_LEVEL + contrast * opacity).astype(np.uint8)
    return Target(
        Still(MADE_UP, image, Labels.of(box, UNKNOWN_CLASS)), box[0], UNKNOWN_CLASS, matte
    )


def made_up_collection() -> Collection:
    """The figures, and cloudy skies to show them on."""
    rng = np.random.default_rng(0)
    return Collection(
        stills=[scenery.cloudscape(rng) for _ in range(_SKIES)],
        targets={UNKNOWN_CLASS: {(0, 0): [_figure(rng) for _ in range(_FIGURES)]}},
    )
