"""One target's position and size, filtered over seconds of capture time."""

import math

import numpy as np
from filterpy.kalman import predict, update

from sources.labels import centres

_OBSERVED = np.eye(2, 4)
_INITIAL_SPEED = 150.0  # px/s, one standard deviation
_SIZE_SECONDS = 0.08


def carried(point: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """Where a point of the scene is in the picture after the camera's move, a 2x3 similarity."""
    return np.asarray(camera[:, :2] @ point + camera[:, 2])


def zoom_of(camera: np.ndarray) -> float:
    return math.hypot(camera[0, 0], camera[1, 0])


class Motion:
    """A constant-velocity Kalman filter on the centre. The state is x, y and their rates."""

    def __init__(self, box: np.ndarray) -> None:
        self.size = box[2:].astype(float)
        self._flow: np.ndarray | None = None  # px/s of the scenery behind it, while that is known
        self.restart(box)

    def restart(self, box: np.ndarray) -> None:
        """Forget the velocity: the target, or the camera, has jumped."""
        self.state = np.array([*centres(box), 0.0, 0.0])
        speed = _INITIAL_SPEED + 4 * self.extent
        self.covariance = np.diag([self.measurement_variance] * 2 + [speed**2] * 2)

    @property
    def extent(self) -> float:
        return float(max(self.size))

    @property
    def centre(self) -> np.ndarray:
        return self.state[:2]

    @property
    def velocity(self) -> np.ndarray:
        """In the picture, in px/s."""
        return self.state[2:] if self._flow is None else self.state[2:] + self._flow

    @property
    def scene_velocity(self) -> np.ndarray | None:
        """Against the scenery, in px/s, or None while the camera's motion is unknown."""
        return None if self._flow is None else self.state[2:]

    @property
    def box(self) -> np.ndarray:
        return np.concatenate([self.centre - self.size / 2, self.size])

    @property
    def measurement_variance(self) -> float:
        return (0.7 + 0.03 * self.extent) ** 2

    @property
    def innovation_variance(self) -> float:
        """Of the next measurement, along either axis: the filter treats the two alike."""
        return float(self.covariance[0, 0]) + self.measurement_variance

    def _follow(self, camera: np.ndarray | None, seconds: float) -> None:
        if camera is None:
            self.state, self._flow = np.array([*self.centre, *self.velocity]), None
            return
        centre = carried(self.centre, camera)
        flow = (centre - self.centre) / seconds if seconds > 0 else np.zeros(2)
        rate = self.state[2:] - (flow if self._flow is None else 0)
        self.state, self._flow = np.array([*centre, *camera[:, :2] @ rate]), flow
        self.size *= zoom_of(camera)

    def advance(self, seconds: float, camera: np.ndarray | None = None) -> None:
        self._follow(camera, seconds)
        # A target that looks larger is nearer, so it can change its image speed faster.
        density = (60 + 8 * self.extent) ** 2
        transition, noise = np.eye(4), np.zeros((4, 4))
        for position, rate in ((0, 2), (1, 3)):
            transition[position, rate] = seconds
            noise[position, position] = density * seconds**3 / 3
            noise[position, rate] = noise[rate, position] = density * seconds**2 / 2
            noise[rate, rate] = density * seconds
        self.state, self.covariance = predict(self.state, self.covariance, transition, noise)

    def observe(self, box: np.ndarray, seconds_unseen: float) -> None:
        noise = np.eye(2) * self.measurement_variance
        self.state, self.covariance = update(
            self.state, self.covariance, centres(box), noise, _OBSERVED
        )
        self.size += (box[2:] - self.size) * -math.expm1(-seconds_unseen / _SIZE_SECONDS)
