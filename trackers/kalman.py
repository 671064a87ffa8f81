"""Kalman filters on a point and its velocity.

Points are complex numbers, x + iy. A filter treats both axes alike, so they share a covariance.
A call to filterpy costs far more than its sums, so several filters take each step as one system,
whose matrices are block diagonal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from trackers.libraries import predict, update

_TOGETHER = 12  # filters in one system, whose sums grow with the cube of this

Block = tuple[float, float, float, float]  # a 2x2 matrix, row by row


@dataclass(slots=True)
class Kalman:
    place: complex
    rate: complex
    place_variance: float  # along either axis, as are the next two
    covariance: float
    rate_variance: float

    def blended(self, other: "Kalman", share: float) -> "Kalman":
        """The mean and covariance of a mixture that is `share` the other."""
        apart, faster, own = other.place - self.place, other.rate - self.rate, 1 - share
        half = own / 2  # of the spread between the two, for each axis
        return Kalman(
            self.place + share * apart,
            self.rate + share * faster,
            own * self.place_variance + share * (other.place_variance + half * abs(apart) ** 2),
            own * self.covariance
            + share * (other.covariance + half * (apart * faster.conjugate()).real),
            own * self.rate_variance + share * (other.rate_variance + half * abs(faster) ** 2),
        )

    def log_likelihood(self, place: complex, noise: float) -> float:
        """Of a measurement, less a constant."""
        variance = self.place_variance + noise
        return -(abs(place - self.place) ** 2) / (2 * variance) - math.log(variance)


def drift(seconds: float, push: float, velocity_seconds: float) -> tuple[Block, Block]:
    """Transition and noise. Exact for any step, as an integrated Ornstein-Uhlenbeck process."""
    lost = -math.expm1(-seconds / velocity_seconds)
    kept, travel, power = 1 - lost, lost * velocity_seconds, push**2
    spread = power * velocity_seconds**2 * (seconds - travel * (1 + lost / 2))
    both = power * travel**2 / 2
    return (1, travel, 0, kept), (spread, both, both, power * travel * (1 + kept) / 2)


@cache
def _block_places(count: int) -> np.ndarray:
    return np.flatnonzero(np.kron(np.eye(count), np.ones((2, 2))))


@cache
def _observed(count: int) -> np.ndarray:
    return np.eye(2 * count)[::2].copy()


def _block_diagonal(blocks: Sequence[Block]) -> np.ndarray:
    matrix = np.zeros((2 * len(blocks),) * 2)
    matrix.put(_block_places(len(blocks)), [value for block in blocks for value in block])
    return matrix


def _joined(filters: Sequence[Kalman]) -> tuple[np.ndarray, np.ndarray]:
    state = np.array([part for each in filters for part in (each.place, each.rate)], complex)
    blocks = [(f.place_variance, f.covariance, f.covariance, f.rate_variance) for f in filters]
    return state, _block_diagonal(blocks)


def _share_out(filters: Sequence[Kalman], state: np.ndarray, covariance: np.ndarray) -> None:
    states = state.reshape(-1, 2).tolist()
    blocks = covariance.take(_block_places(len(filters))).reshape(-1, 4).tolist()
    for each, point, block in zip(filters, states, blocks, strict=True):
        each.place, each.rate = point
        each.place_variance, each.covariance, _, each.rate_variance = block


def advance(steps: Sequence[tuple[Kalman, Block, Block]]) -> None:
    """Each filter, by its own `drift`."""
    for first in range(0, len(steps), _TOGETHER):
        filters, transitions, noises = zip(*steps[first : first + _TOGETHER], strict=True)
        system = *_joined(filters), _block_diagonal(transitions), _block_diagonal(noises)
        _share_out(filters, *predict(*system))


def observe(measurements: Sequence[tuple[Kalman, complex, float]]) -> None:
    """Each filter takes a measured place, with its variance."""
    for first in range(0, len(measurements), _TOGETHER):
        filters, places, noises = zip(*measurements[first : first + _TOGETHER], strict=True)
        system = *_joined(filters), np.array(places), np.diag(noises), _observed(len(filters))
        _share_out(filters, *update(*system))
