"""A Kalman filter on a point and its velocity.

Points are complex numbers, x + iy. The filter treats both axes alike, so they share a covariance.
"""

import math
from dataclasses import dataclass

import numpy as np
from filterpy.kalman import predict, update

_OBSERVED = np.eye(1, 2)


@dataclass(slots=True)
class Kalman:
    state: np.ndarray  # place and rate
    covariance: np.ndarray  # (2, 2), along either axis

    @classmethod
    def at_rest(cls, place: complex, variance: float, rate_variance: float) -> "Kalman":
        return cls(np.array([place, 0], complex), np.diag([variance, rate_variance]))

    def advance(self, seconds: float, push: float, velocity_seconds: float) -> None:
        """Exact for any step, as an integrated Ornstein-Uhlenbeck process."""
        lost = -math.expm1(-seconds / velocity_seconds)
        kept, travel = 1 - lost, lost * velocity_seconds
        spread, both = velocity_seconds**2 * (seconds - travel * (1 + lost / 2)), travel**2 / 2
        noise = push**2 * np.array([[spread, both], [both, travel * (1 + kept) / 2]])
        transition = np.array([[1, travel], [0, kept]])
        self.state, self.covariance = predict(self.state, self.covariance, transition, noise)

    def observe(self, place: complex, noise: float) -> float:
        """Returns the logarithm of the measurement's likelihood, less a constant."""
        error, variance = place - self.state.item(0), self.covariance.item(0) + noise
        self.state, self.covariance = update(self.state, self.covariance, place, noise, _OBSERVED)
        return float(-(abs(error) ** 2) / (2 * variance) - math.log(variance))

    def blended(self, other: "Kalman", share: float) -> "Kalman":
        """The mean and covariance of a mixture that is `share` the other."""
        apart, own = other.state - self.state, 1 - share
        spread = (apart[:, None] * apart.conj()).real * (own / 2)
        return Kalman(
            self.state + share * apart, own * self.covariance + share * (other.covariance + spread)
        )
