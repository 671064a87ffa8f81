"""From a place in the picture to a direction, by a pinhole model."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.messages import Bearing
from sources.settings import Settings

_STEP_SECONDS = 1e-3  # over which a rate is taken


class Pose(Settings):
    """Where a camera is, and where it points. Without a heading, it waits to be sent one."""

    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None
    altitude_m: Annotated[float, Field(ge=-1000, le=20_000)] | None = None
    heading_deg: Annotated[float, Field(ge=-360, le=360)] | None = None
    tilt_deg: Annotated[float, Field(ge=-90, le=90)] = 0.0
    roll_deg: Annotated[float, Field(ge=-180, le=180)] = 0.0
    hfov_deg: Annotated[float, Field(gt=0, lt=180)]
    rigid: bool = False  # it cannot move, so a changed view is not taken for a move

    @model_validator(mode="after")
    def _has_a_whole_place_or_none(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        return self

    @property
    def angles(self) -> np.ndarray:
        return np.array([self.heading_deg, self.tilt_deg, self.roll_deg, self.hfov_deg], float)


def turn(degrees: np.ndarray) -> np.ndarray:
    """The shorter way round, so that crossing north is a small turn."""
    return np.asarray((degrees + 180) % 360 - 180)


def vertical_fov(hfov_deg: float, shape: tuple[int, ...]) -> float:
    return math.degrees(2 * math.atan(math.tan(math.radians(hfov_deg) / 2) * shape[0] / shape[1]))


def direction(angles: np.ndarray, shape: tuple[int, ...], point: np.ndarray) -> np.ndarray:
    """Azimuth and elevation in degrees, for `Pose.angles` and a point in pixels."""
    heading, tilt, roll, hfov = np.radians(angles).tolist()
    x, y = point[0] - shape[1] / 2, shape[0] / 2 - point[1]
    focal = shape[1] / 2 / math.tan(hfov / 2)
    right, high = x * math.cos(roll) + y * math.sin(roll), y * math.cos(roll) - x * math.sin(roll)
    ahead = focal * math.cos(tilt) - high * math.sin(tilt)
    up = focal * math.sin(tilt) + high * math.cos(tilt)
    return np.degrees(
        [heading + math.atan2(right, ahead), math.atan2(up, math.hypot(right, ahead))]
    )


def bearing(
    angles: np.ndarray,
    slew: np.ndarray,
    shape: tuple[int, ...],
    point: np.ndarray,
    velocity: np.ndarray,
) -> Bearing:
    """`slew` is the camera's own change of `angles` a second, which the rates include."""
    point = point.astype(float)
    now = direction(angles, shape, point)
    soon = direction(angles + slew * _STEP_SECONDS, shape, point + velocity * _STEP_SECONDS)
    rates = turn(soon - now) / _STEP_SECONDS
    return {
        "azimuth_deg": round(float(now[0]) % 360, 3) % 360,
        "elevation_deg": round(float(now[1]), 3),
        "azimuth_rate_deg_s": round(float(rates[0]), 3),
        "elevation_rate_deg_s": round(float(rates[1]), 3),
    }
