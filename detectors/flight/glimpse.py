"""One look at a target's own pixels: its centre, brightness and shape, to a fraction of a pixel."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from detectors.crops import Crop
from sources.frame import Image

_RIM = 3  # px round the box, of which the outermost gives the background's level
_LARGEST = 32  # px; a larger target is shrunk to this
_MASK_LEVEL = 0.25  # of the peak, where the soft mask starts
_PIXEL_VARIANCE = 1 / 12


class Glimpse(NamedTuple):
    x: float
    y: float
    log_flux: float
    log_width: float  # of the mask's standard deviation
    log_height: float
    slant: float  # the correlation of x and y over the mask
    log_contrast: float
    log_clutter: float


def glimpse(image: Image, box: np.ndarray) -> Glimpse:
    x, y, width, height = map(float, box)
    step = max(1.0, width / _LARGEST, height / _LARGEST)
    columns, rows = (max(1, round(side / step)) + 2 * _RIM for side in (width, height))
    crop = Crop.around(x + width / 2, y + height / 2, columns, rows, step)
    patch = crop.cut(image).astype(np.float32)
    rim = np.sort(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]))
    low, level, high = rim[len(rim) // 4], rim[len(rim) // 2], rim[3 * len(rim) // 4]
    inside = patch[1:-1, 1:-1] - level
    darkest, brightest = cv2.minMaxLoc(inside[1:-1, 1:-1])[:2]
    peak = brightest if brightest >= -darkest else darkest
    contrast = max(abs(peak), 1.0)
    mask = np.maximum(inside / math.copysign(contrast, peak) - _MASK_LEVEL, 1e-6)
    moments = cv2.moments(mask)
    mass = moments["m00"]
    across, down = (moments[name] / mass + _PIXEL_VARIANCE for name in ("mu20", "mu02"))
    return Glimpse(
        crop.left + (moments["m10"] / mass + 1.5) * step,
        crop.top + (moments["m01"] / mass + 1.5) * step,
        math.log(mass * contrast * step**2 + 1),
        math.log(across * step**2) / 2,
        math.log(down * step**2) / 2,
        moments["mu11"] / mass / math.sqrt(across * down),
        math.log(contrast),
        math.log(high - low + 1),
    )
