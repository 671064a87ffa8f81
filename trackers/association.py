"""Which detection belongs to which track.

A tiny target does not overlap its last box, so pairs are judged by statistical distance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sources.labels import Boxes, centres
from trackers.motion import Motion

_GATE = 13.8  # chi-squared with two degrees of freedom, at 99.9%
_MAX_REACH = 40.0  # px, plus two sizes: a long coast must not capture whatever appears
_SIZE_DEVIATION = 0.3  # of the logarithm of a side
_MAX_SIZE_CHANGE = 1.1  # likewise: a factor of three
_JUMP_SIZE_CHANGE = 0.5
_FORBIDDEN = 1e6

Pairs = list[tuple[int, int]]


def _differences(motions: Sequence[Motion], boxes: Boxes) -> tuple[np.ndarray, ...]:
    """Tables of distance and of change in size, and each track's extent as a column."""
    expected = np.array([motion.box for motion in motions])
    distances = np.linalg.norm(centres(expected)[:, None] - centres(boxes), axis=2)
    extents = expected[:, 2:].max(1, keepdims=True)
    return distances, np.abs(np.log(boxes[:, 2:].max(1) / extents)), extents


def _cheapest(costs: np.ndarray, allowed: np.ndarray) -> Pairs:
    rows, columns = linear_sum_assignment(np.where(allowed, costs, _FORBIDDEN))
    return [(int(r), int(c)) for r, c in zip(rows, columns, strict=True) if allowed[r, c]]


def match_by_likelihood(motions: Sequence[Motion], boxes: Boxes) -> Pairs:
    """The most likely one-to-one pairs among those inside each filter's gate."""
    distances, growth, extents = _differences(motions, boxes)
    variances = np.array([[motion.innovation_variance] for motion in motions])
    mahalanobis = distances**2 / variances
    # The log term stops a vague, coasting track from outbidding a precise one.
    costs = mahalanobis + 2 * np.log(variances) + (growth / _SIZE_DEVIATION) ** 2
    near = (mahalanobis < _GATE) & (distances < _MAX_REACH + 2 * extents)
    return _cheapest(costs, (near | (distances < extents / 2)) & (growth < _MAX_SIZE_CHANGE))


def match_after_jump(motions: Sequence[Motion], boxes: Boxes) -> Pairs:
    """Pairs of like size that are too far apart for the filter, as when a pan-tilt head jerks."""
    distances, growth, extents = _differences(motions, boxes)
    plausible = (distances < _MAX_REACH + 2 * extents) & (growth < _JUMP_SIZE_CHANGE)
    return _cheapest(distances, plausible)
