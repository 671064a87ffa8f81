"""IRWT-YOLO's raw outputs as candidate boxes, duplicates included."""

import math

import numpy as np

from detectors.anchors import FIRST_BIN
from detectors.detections import Detections
from sources.labels import CLASSES

MAX_CANDIDATES = 2000


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """scipy has one, but takes longer to load than a search takes to compile."""
    return 1 / (1 + np.exp(np.minimum(-logits, 80)))


def likely_anchors(logits: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray]:
    """From class logits (A, classes), the best anchors in order, and their scores by class."""
    # A summed score can reach the threshold only if some class has its even share of it.
    share = min_score / len(CLASSES)
    least = math.log(share / (1 - share)) if share > 0 else -math.inf
    hits = np.flatnonzero(logits > least) // len(CLASSES)
    rows = np.concatenate([hits[:1], hits[1:][hits[1:] != hits[:-1]]])
    by_class = sigmoid(logits[rows])
    totals = by_class.sum(1)
    best = np.argsort(-totals, kind="stable")[:MAX_CANDIDATES]
    best = best[totals[best] >= min_score]
    return rows[best], by_class[best]


def candidates(corners: np.ndarray, by_class: np.ndarray) -> Detections:
    totals = by_class.sum(1)
    boxes = np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], axis=1)
    return Detections(boxes, np.minimum(totals, 1), by_class / totals[:, None])


def corners_from_bins(bins: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Bin logits (N, 4 * bins) at anchors (N, 3) to left, top, right and bottom."""
    sides = bins.reshape(len(bins), 4, bins.shape[1] // 4)
    shares = np.exp(sides - sides.max(2, keepdims=True))
    steps = np.arange(FIRST_BIN, FIRST_BIN + shares.shape[2], dtype=np.float32)
    reach = shares @ steps / shares.sum(2) * anchors[:, 2:]
    return np.concatenate([anchors[:, :2] - reach[:, :2], anchors[:, :2] + reach[:, 2:]], axis=1)


def decode(
    logits: np.ndarray, bins: np.ndarray, anchors: np.ndarray, min_score: float
) -> Detections:
    """One image's outputs."""
    rows, by_class = likely_anchors(logits, min_score)
    return candidates(corners_from_bins(bins[rows], anchors[rows]), by_class)
