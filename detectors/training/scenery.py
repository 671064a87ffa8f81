"""Made-up scenes with no target. The filmed ones are few, and a network soon knows them all."""

import cv2
import numpy as np
from numpy.random import Generator

from detectors.training.augment import log_uniform
from sources.camera_motion import carried
from sources.datasets.stills import Still
from sources.frame import Image
from sources.labels import Labels, centres

SIDE = 192

_CLOUD_MEMORY = np.linspace(0.1, 1, 5) ** 2  # shares of its drift at which the past is sampled


def _grey(levels: np.ndarray) -> Image:
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)


def reshaped(still: Still, rng: Generator) -> Still | None:
    """A busy part of a picture, turned, stretched and enlarged. None if a target is in it."""
    spots = rng.random((12, 2)) * still.image.shape[::-1]
    spot = max(spots, key=lambda at: cv2.getRectSubPix(still.image, (32, 32), tuple(at)).std())
    angle = rng.uniform(0, 360) if rng.random() < 0.5 else rng.choice([0, 180]) + rng.normal(0, 8)
    warp = cv2.getRotationMatrix2D(tuple(spot), angle, log_uniform(rng, 0.6, 3))
    warp[0] *= log_uniform(rng, 0.7, 1.6)
    warp[:, 2] += SIDE / 2 - carried(spot, warp)

    def warped(image: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(image, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)

    taken = np.zeros(still.image.shape, np.uint8)
    for centre, box in zip(centres(still.labels.boxes), still.labels.boxes, strict=True):
        cv2.circle(taken, centre.astype(int).tolist(), int(max(box[2:])) + 2, 255, cv2.FILLED)
    if warped(taken).any():
        return None
    past = None if still.background is None else warped(still.background)
    return Still(still.name, warped(still.image), Labels(), past)


def cloudscape(rng: Generator) -> Still:
    """Broken cloud of any size, edge and contrast, and the smear of its drift."""
    cell, stretch, roughness = log_uniform(rng, 14, 90), rng.uniform(1, 3), rng.uniform(0.35, 0.65)
    field, weight = np.zeros((SIDE, SIDE), np.float32), 1.0
    while cell > 2.5:
        grid = rng.standard_normal((int(SIDE / cell) + 2, int(SIDE / cell / stretch) + 2), "f4")
        field += weight * cv2.resize(grid, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        cell, weight = cell / 2, weight * roughness
    cover = np.maximum(field - rng.uniform(-0.5, 1.3), 0) * log_uniform(rng, 0.6, 3)
    cloud = rng.uniform(30, 110) + log_uniform(rng, 15, 140) * np.tanh(cover ** rng.uniform(1, 1.6))
    drift = np.array([1, 0.25]) * rng.standard_normal(2) * log_uniform(rng, 1, 80)
    shifts = (np.array([[1, 0, x], [0, 1, y]]) for x, y in np.outer(_CLOUD_MEMORY, drift))
    past = [cv2.warpAffine(cloud, s, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT) for s in shifts]
    noise = rng.standard_normal(cloud.shape) * rng.uniform(0.3, 2)
    return Still("cloud", _grey(cloud + noise), Labels(), _grey(np.mean(past, axis=0)))
