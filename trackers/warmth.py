"""Whether a target is colder than what is round it, where the picture's polarity is known."""

from statistics import median

import numpy as np

from detectors.crops import Crop
from sources.frame import Image

_RIM = 4  # px
_CLEARLY = 2.0  # times as far below its surroundings as any part of it is above them


def is_cold(image: Image, box: np.ndarray) -> bool:
    """`image` must be white-hot."""
    x, y, width, height = (round(float(value)) for value in box)
    patch = Crop(x - _RIM, y - _RIM, max(1, width) + 2 * _RIM, max(1, height) + 2 * _RIM).cut(image)
    level = median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]).tolist())
    inside = patch[_RIM:-_RIM, _RIM:-_RIM]
    return bool(level - int(inside.min()) > _CLEARLY * max(int(inside.max()) - level, 0))
