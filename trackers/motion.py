"""One target's position and size, filtered over seconds of capture time.

Points are complex numbers, x + iy: the filters treat both axes alike, so each needs only three
variances, and plain arithmetic is many times quicker than matrices this small.
"""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class _Manner:
    """A way of moving: random acceleration, and a velocity that fades."""

    push: float  # px/s of change in speed within a second, one standard deviation
    push_by_size: float  # a target that looks larger is nearer, so its image moves faster
    velocity_seconds: float
    lasts_seconds: float


_STEADY = _Manner(push=25.0, push_by_size=0.3, velocity_seconds=5.0, lasts_seconds=3.0)
_ABRUPT = _Manner(push=500.0, push_by_size=8.0, velocity_seconds=0.15, lasts_seconds=0.4)
_INITIAL_SPEED = 150.0  # px/s, one standard deviation
_NOISE_PIXELS, _NOISE_SIZES = 0.5, 0.015  # of a detected centre
_SIZE_SECONDS = 0.1
_ABRUPT_SIZE_SECONDS = 0.03
_LEAST_SHARE = 1e-6  # neither filter is ever ruled out


def carried(point: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """Where a point of the scene is in the picture after the camera's move, a 2x3 similarity."""
    return np.asarray(camera[:, :2] @ point + camera[:, 2])


def _centre(box: np.ndarray) -> complex:
    x, y, width, height = box.tolist()
    return complex(x + width / 2, y + height / 2)


def _pair(point: complex) -> np.ndarray:
    return np.array([point.real, point.imag])


@dataclass(slots=True)
class Kalman:
    """A Kalman filter on a point and its velocity. The variances are those along either axis."""

    place: complex
    rate: complex
    place_variance: float
    covariance: float
    rate_variance: float

    def advance(self, seconds: float, push: float, velocity_seconds: float) -> None:
        """Exact for any step, as an integrated Ornstein-Uhlenbeck process."""
        lost = -math.expm1(-seconds / velocity_seconds)
        kept, travel, density = 1 - lost, lost * velocity_seconds, push * push
        self.place += travel * self.rate
        self.rate *= kept
        self.place_variance += travel * (2 * self.covariance + travel * self.rate_variance)
        self.place_variance += density * velocity_seconds**2 * (seconds - travel * (1 + lost / 2))
        self.covariance = kept * (self.covariance + travel * self.rate_variance)
        self.covariance += density * travel * travel / 2
        self.rate_variance = kept * kept * self.rate_variance + density * travel * (1 + kept) / 2

    def observe(self, place: complex, noise: float) -> float:
        """Returns the logarithm of the measurement's likelihood, less a constant."""
        error, variance = place - self.place, self.place_variance + noise
        self.place += error * self.place_variance / variance
        self.rate += error * self.covariance / variance
        self.rate_variance -= self.covariance**2 / variance
        self.covariance *= noise / variance
        self.place_variance *= noise / variance
        return -(abs(error) ** 2) / (2 * variance) - math.log(variance)

    def blended(self, other: "Kalman", share: float) -> "Kalman":
        """The mean and variances of a mixture that is `share` the other."""
        apart, faster, own = other.place - self.place, other.rate - self.rate, 1 - share
        spread = own * share / 2
        together = (apart * faster.conjugate()).real
        return Kalman(
            self.place + share * apart,
            self.rate + share * faster,
            own * self.place_variance + share * other.place_variance + spread * abs(apart) ** 2,
            own * self.covariance + share * other.covariance + spread * together,
            own * self.rate_variance + share * other.rate_variance + spread * abs(faster) ** 2,
        )


class Motion:
    """Two interacting Kalman filters: one for steady flight, one for a jerk of target or camera.

    Their velocity is against the scenery while the camera's motion is known, else in the picture.
    """

    def __init__(self, box: np.ndarray) -> None:
        self._width, self._height = box[2:].tolist()
        self._flow: complex | None = None  # px/s of the scenery behind it, while that is known
        self.restart(box)

    def restart(self, box: np.ndarray) -> None:
        """Forget the velocity: the target, or the camera, has jumped."""
        speed = _INITIAL_SPEED + 4 * self.extent
        start = _centre(box), 0j, self._noise, 0.0, speed**2
        self._steady, self._abrupt = Kalman(*start), Kalman(*start)
        self._abruptness = 0.3  # the probability that the second filter is the right one

    @property
    def extent(self) -> float:
        return float(max(self._width, self._height))

    @property
    def size(self) -> np.ndarray:
        return np.array([self._width, self._height])

    @property
    def _noise(self) -> float:
        return (_NOISE_PIXELS + _NOISE_SIZES * self.extent) ** 2

    @property
    def _place(self) -> complex:
        return self._steady.place + self._abruptness * (self._abrupt.place - self._steady.place)

    @property
    def _rate(self) -> complex:
        return self._steady.rate + self._abruptness * (self._abrupt.rate - self._steady.rate)

    @property
    def centre(self) -> np.ndarray:
        return _pair(self._place)

    @property
    def velocity(self) -> np.ndarray:
        """In the picture, in px/s."""
        return _pair(self._rate + (self._flow or 0))

    @property
    def scene_velocity(self) -> np.ndarray | None:
        """Against the scenery, in px/s, or None while the camera's motion is unknown."""
        return None if self._flow is None else _pair(self._rate)

    @property
    def box(self) -> np.ndarray:
        place, width, height = self._place, self._width, self._height
        return np.array([place.real - width / 2, place.imag - height / 2, width, height])

    @property
    def forecasts(self) -> list[tuple[complex, float, float]]:
        """By each filter: the next measurement, its variance, and the filter's probability."""
        steady, abrupt, noise = self._steady, self._abrupt, self._noise
        return [
            (steady.place, steady.place_variance + noise, 1 - self._abruptness),
            (abrupt.place, abrupt.place_variance + noise, self._abruptness),
        ]

    def advance(self, seconds: float, camera: np.ndarray | None = None) -> None:
        self._follow(camera, seconds)
        if seconds <= 0:
            return
        self._interact(seconds)
        extent = self.extent
        for kalman, manner in ((self._steady, _STEADY), (self._abrupt, _ABRUPT)):
            push = manner.push + manner.push_by_size * extent
            kalman.advance(seconds, push, manner.velocity_seconds)

    def _follow(self, camera: np.ndarray | None, seconds: float) -> None:
        before, flow = self._flow, None
        if camera is not None:
            (cosine, _, right), (sine, _, down) = camera.tolist()
            turn, shift = complex(cosine, sine), complex(right, down)
            flow = ((turn - 1) * self._place + shift) / seconds if seconds > 0 else before
            for kalman in (self._steady, self._abrupt):
                kalman.place, kalman.rate = turn * kalman.place + shift, turn * kalman.rate
            self._width *= abs(turn)
            self._height *= abs(turn)
        self._flow = flow
        if (before is None) != (flow is None):
            # The velocity changes its meaning. The pan may have begun or ended just now, though.
            change = (before or 0) - (flow or 0)
            for kalman in (self._steady, self._abrupt):
                kalman.rate += change
            self._abrupt.rate_variance += abs(change) ** 2

    def _interact(self, seconds: float) -> None:
        """The manner of moving may have changed, so each filter mixes in the other."""
        starts, stops = 1 / _STEADY.lasts_seconds, 1 / _ABRUPT.lasts_seconds
        settled = -math.expm1(-seconds * (starts + stops)) / (starts + stops)
        started = (1 - self._abruptness) * starts * settled
        stopped = self._abruptness * stops * settled
        self._abruptness += started - stopped
        self._steady, self._abrupt = (
            self._steady.blended(self._abrupt, stopped / (1 - self._abruptness)),
            self._abrupt.blended(self._steady, started / self._abruptness),
        )

    def observe(self, box: np.ndarray, seconds_unseen: float) -> None:
        place, noise = _centre(box), self._noise
        surprise = self._abrupt.observe(place, noise) - self._steady.observe(place, noise)
        odds = self._abruptness / (1 - self._abruptness) * math.exp(min(surprise, 50))
        self._abruptness = min(max(odds / (1 + odds), _LEAST_SHARE), 1 - _LEAST_SHARE)
        # Blur stretches a jerking target, and a zoom moves it, so its size is then less settled.
        settling = _SIZE_SECONDS + self._abruptness * (_ABRUPT_SIZE_SECONDS - _SIZE_SECONDS)
        gain, (width, height) = -math.expm1(-seconds_unseen / settling), box[2:].tolist()
        self._width += gain * (width - self._width)
        self._height += gain * (height - self._height)
