"""One target's position and size, filtered over seconds of capture time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trackers import kalman
from trackers.kalman import Block, Kalman


@dataclass(frozen=True, slots=True)
class _Manner:
    """A way of moving: random acceleration, and a velocity that fades."""

    push: float  # px/s of change in speed within a second, one standard deviation
    push_by_size: float  # a target that looks larger is nearer, so its image moves faster
    velocity_seconds: float
    lasts_seconds: float

    def drift(self, seconds: float, extent: float) -> tuple[Block, Block]:
        return kalman.drift(seconds, self.push + self.push_by_size * extent, self.velocity_seconds)


_STEADY = _Manner(push=25.0, push_by_size=0.3, velocity_seconds=5.0, lasts_seconds=3.0)
_ABRUPT = _Manner(push=500.0, push_by_size=8.0, velocity_seconds=0.15, lasts_seconds=0.4)
_INITIAL_SPEED = 150.0  # px/s, one standard deviation
_NOISE_PIXELS, _NOISE_SIZES = 0.5, 0.015  # of a detected centre
_SIZE_SECONDS = 0.1
_ABRUPT_SIZE_SECONDS = 0.03
_LEAST_SHARE = 1e-6  # neither filter is ever ruled out


def _centre(box: np.ndarray) -> complex:
    x, y, width, height = box.tolist()
    return complex(x + width / 2, y + height / 2)


def _pair(point: complex) -> np.ndarray:
    return np.array([point.real, point.imag])


class Motion:
    """Two interacting Kalman filters: one for steady flight, one for a jerk of target or camera.

    Their velocity is against the scenery while the camera's motion is known, else in the picture.
    """

    def __init__(self, box: np.ndarray) -> None:
        self.width, self.height = box[2:].tolist()
        self._flow: complex | None = None  # px/s of the scenery behind it, while that is known
        self.restart(box)

    def restart(self, box: np.ndarray) -> None:
        """Forget the velocity: the target, or the camera, has jumped."""
        speed = _INITIAL_SPEED + 4 * self.extent
        at_rest = _centre(box), 0j, self._noise, 0.0, speed**2
        self._steady, self._abrupt = Kalman(*at_rest), Kalman(*at_rest)
        self._abruptness = 0.3  # the probability that the second filter is the right one

    @property
    def extent(self) -> float:
        return float(max(self.width, self.height))

    @property
    def _noise(self) -> float:
        return (_NOISE_PIXELS + _NOISE_SIZES * self.extent) ** 2

    @property
    def place(self) -> complex:
        return self._steady.place + self._abruptness * (self._abrupt.place - self._steady.place)

    @property
    def centre(self) -> np.ndarray:
        return _pair(self.place)

    @property
    def velocity(self) -> np.ndarray:
        """In the picture, in px/s."""
        steady, abrupt = self._steady.rate, self._abrupt.rate
        return _pair(steady + self._abruptness * (abrupt - steady) + (self._flow or 0))

    @property
    def box(self) -> np.ndarray:
        place, width, height = self.place, self.width, self.height
        return np.array([place.real - width / 2, place.imag - height / 2, width, height])

    @property
    def forecasts(self) -> list[tuple[complex, float, float]]:
        """By each filter: the next measurement, its variance, and the filter's probability."""
        steady, abrupt, noise = self._steady, self._abrupt, self._noise
        return [
            (steady.place, steady.place_variance + noise, 1 - self._abruptness),
            (abrupt.place, abrupt.place_variance + noise, self._abruptness),
        ]

    @staticmethod
    def advance(motions: Sequence["Motion"], seconds: float, camera: np.ndarray | None) -> None:
        for motion in motions:
            motion._follow(camera, seconds)
        if seconds > 0:
            kalman.advance([step for motion in motions for step in motion._steps(seconds)])

    def _follow(self, camera: np.ndarray | None, seconds: float) -> None:
        before, flow = self._flow, None
        if camera is not None:
            (cosine, _, right), (sine, _, down) = camera.tolist()
            turn, shift = complex(cosine, sine), complex(right, down)
            flow = ((turn - 1) * self.place + shift) / seconds if seconds > 0 else before
            for each in (self._steady, self._abrupt):
                each.place, each.rate = each.place * turn + shift, each.rate * turn
            self.width *= abs(turn)
            self.height *= abs(turn)
        self._flow = flow
        if (before is None) != (flow is None):
            # The velocity changes its meaning. The pan may have begun or ended just now, though.
            change = (before or 0) - (flow or 0)
            for each in (self._steady, self._abrupt):
                each.rate += change
            self._abrupt.rate_variance += abs(change) ** 2

    def _steps(self, seconds: float) -> list[tuple[Kalman, Block, Block]]:
        self._interact(seconds)
        return [
            (self._steady, *_STEADY.drift(seconds, self.extent)),
            (self._abrupt, *_ABRUPT.drift(seconds, self.extent)),
        ]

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

    @staticmethod
    def observe(sightings: Sequence[tuple["Motion", np.ndarray, float]]) -> None:
        """Each takes a detected box, with the seconds since its last."""
        kalman.observe([each for motion, box, gap in sightings for each in motion._weigh(box, gap)])

    def _weigh(self, box: np.ndarray, seconds_unseen: float) -> list[tuple[Kalman, complex, float]]:
        """Settle the size and which filter to believe. Returns what the filters have to take in."""
        steady, abrupt, measured = self._steady, self._abrupt, (_centre(box), self._noise)
        surprise = abrupt.log_likelihood(*measured) - steady.log_likelihood(*measured)
        odds = self._abruptness / (1 - self._abruptness) * math.exp(min(surprise, 50))
        self._abruptness = min(max(odds / (1 + odds), _LEAST_SHARE), 1 - _LEAST_SHARE)
        # Blur stretches a jerking target, and a zoom moves it, so its size is then less settled.
        settling = _SIZE_SECONDS + self._abruptness * (_ABRUPT_SIZE_SECONDS - _SIZE_SECONDS)
        gain, (width, height) = -math.expm1(-seconds_unseen / settling), box[2:].tolist()
        self.width += gain * (width - self.width)
        self.height += gain * (height - self.height)
        return [(steady, *measured), (abrupt, *measured)]
