"""Turns true boxes into a plausible detector's output: noise, misses and clutter."""

import numpy as np

from detectors.detections import Detections
from sources.labels import CLASSES, as_boxes, centres

PICTURE = np.array([640, 512])
RATE = 25

MISS_SHARE = 0.08  # of single frames
CENTRE_NOISE = (0.4, 0.02)  # px, plus a share of the side
SIZE_NOISE = 0.07  # of the logarithm of a side
NOISE_MEMORY = 0.6  # a detector makes much the same error in the next frame
WEAK_SHARE = 0.12

_SURE = 0.85  # the share of a detection's score that goes to its class


def noisy(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`truth` has a frame on its first axis, and x, y, width and height on its last."""
    noise = rng.normal(size=truth.shape)
    for frame in range(1, len(noise)):
        noise[frame] = NOISE_MEMORY * noise[frame - 1] + np.sqrt(1 - NOISE_MEMORY**2) * noise[frame]
    sizes = truth[..., 2:] * np.exp(SIZE_NOISE * noise[..., 2:])
    errors = noise[..., :2] * (CENTRE_NOISE[0] + CENTRE_NOISE[1] * truth[..., 2:])
    return np.concatenate([centres(truth) + errors - sizes / 2, sizes], axis=-1)


def target_scores(
    frames: int, rng: np.random.Generator, burst_every: float, longest_burst: float
) -> np.ndarray:
    """One target's score in each frame, or 0 for a miss. The last two arguments are seconds."""
    weak = rng.random(frames) < WEAK_SHARE
    scores = np.where(weak, rng.uniform(0.1, 0.3, frames), rng.uniform(0.35, 0.85, frames))
    scores[rng.random(frames) < MISS_SHARE] = 0
    for start in np.flatnonzero(rng.random(frames) < 1 / (burst_every * RATE)):
        seconds = np.exp(rng.uniform(np.log(0.1), np.log(longest_burst)))
        scores[start : start + round(seconds * RATE)] = 0
    return scores


def detections(boxes: object, scores: np.ndarray, kinds: np.ndarray | int = 0) -> Detections:
    """Those with a score. `kinds` index `CLASSES`."""
    shares = np.full((len(scores), len(CLASSES)), (1 - _SURE) / (len(CLASSES) - 1), np.float32)
    shares[np.arange(len(scores)), kinds] = _SURE
    return Detections(as_boxes(boxes), scores.astype(np.float32), shares)[scores > 0]


def specks(rng: np.random.Generator, mean_count: float, side: float) -> Detections:
    """Clutter that lasts one frame. It is mostly weak, and half of it looks like a drone."""
    count = rng.poisson(mean_count)
    sizes = side * np.exp(rng.normal(0, 0.5, (count, 1)) + rng.normal(0, 0.15, (count, 2)))
    boxes = np.hstack([rng.uniform(0, PICTURE, (count, 2)) - sizes / 2, sizes])
    scores = np.minimum(0.08 + rng.exponential(0.1, count), 0.7)
    return detections(boxes, scores, rng.integers(0, 2, count))
