"""Which detection belongs to which track.

A tiny target does not overlap its last box, so a pair is judged by its log odds: how much likelier
the detection is to be the track's target than to be a stray, that is, clutter or a new target.
"""

import math
from collections.abc import Sequence

import numpy as np

from detectors.detections import Detections
from trackers.evidence import ramp
from trackers.libraries import linear_sum_assignment
from trackers.track import Track

# The logarithm of the strays in a square pixel. Weak ones are common, so must lie closer to count.
_STRAY_SCORES = (0.1, 0.5)
_WEAK_STRAYS, _STRONG_STRAYS = -8.0, -12.5
_STRAY_SIDES = 30.0  # px of width plus height, above which strays grow rarer
_SIZE_DEVIATION = 0.17  # of the logarithm of the size
_SIZE_ODDS = 1.0  # that the very same size adds
_SIZE_TAIL = 3.0  # a heavy one: a zoom or a partial detection can change the size a lot
_TENTATIVE_CLAIM = 0.6  # of its odds, so that a confirmed track wins a close contest
_UNSEEN_ODDS = -3.0  # a second: a long coast must not capture whatever appears
_JUMP_PIXELS, _JUMP_SIZES = 40.0, 2.0
_JUMP_SIZE_CHANGE = 0.4

Pairs = list[tuple[int, int]]


def _places_and_sizes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres as complex numbers, and the logarithms of the widths plus heights."""
    x, y, width, height = boxes.T
    return x + width / 2 + 1j * (y + height / 2), np.log(width + height)


def _best(gains: np.ndarray) -> Pairs:
    """The one-to-one pairs with the most gain in all. A pair without gain is left apart."""
    rows, columns = linear_sum_assignment(np.fmax(gains, 0), maximize=True)
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if gains[pair] > 0]


def _track_terms(track: Track, time: float) -> list[float]:
    motion = track.motion
    terms = [math.log(motion.width + motion.height), 1 if track.confirmed else _TENTATIVE_CLAIM]
    prior = _SIZE_ODDS + _UNSEEN_ODDS * (time - track.seen_at)
    for place, variance, share in motion.forecasts:
        terms += place.real, place.imag, 2 * variance, prior + math.log(share / math.tau / variance)
    return terms


def _detection_terms(box: list[float], score: float) -> tuple[float, ...]:
    x, y, width, height = box
    size = math.log(width + height)
    strays = _WEAK_STRAYS + (_STRONG_STRAYS - _WEAK_STRAYS) * ramp(score, *_STRAY_SCORES)
    return x + width / 2, y + height / 2, size, strays - max(size - math.log(_STRAY_SIDES), 0)


def match_by_odds(tracks: Sequence[Track], found: Detections, time: float) -> Pairs:
    """The likeliest pairs among those that the tracks' filters can explain."""
    if not tracks or not len(found):
        return []
    # Arrays are kept for what depends on the pair: there are usually too few of either to pay.
    own = np.array([_track_terms(track, time) for track in tracks]).T[..., None]
    seen = np.array([*map(_detection_terms, found.boxes.tolist(), found.scores.tolist())]).T
    x, y, sizes, strays = seen
    own_sizes, claims = own[:2]
    own_x, own_y, spreads, peaks = (own[first::4] for first in range(2, 6))  # by filter
    nearness = np.logaddexp(*(peaks - ((x - own_x) ** 2 + (y - own_y) ** 2) / spreads))
    unlike = _SIZE_TAIL * np.log1p((sizes - own_sizes) ** 2 / (_SIZE_DEVIATION**2 * _SIZE_TAIL))
    return _best((nearness - unlike - strays) * claims)


def match_after_jump(tracks: Sequence[Track], boxes: np.ndarray, slack: np.ndarray) -> Pairs:
    """Pairs of like size that are too far apart for the filter, as when a pan-tilt head jerks.

    `slack` is a further reach in px, by track and box.
    """
    own = np.array([track.motion.box for track in tracks])
    (expected, own_sizes), (places, sizes) = _places_and_sizes(own), _places_and_sizes(boxes)
    reach = _JUMP_PIXELS + _JUMP_SIZES * own[:, 2:].max(1, keepdims=True) + slack
    alike = np.abs(sizes - own_sizes[:, None]) < _JUMP_SIZE_CHANGE
    return _best(alike * (1 - np.abs(places - expected[:, None]) / reach))
