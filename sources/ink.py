"""Finds burned-in text, which stays in place however the camera turns."""

import cv2
import numpy as np

from sources.frame import Image
from sources.labels import Mask

_CONTRAST, _LEVEL = 90, 225  # grey levels of a stroke
_STROKE = np.ones((4, 4), np.uint8)  # wider than one


def ink(image: Image) -> Mask:
    """Thin, nearly white strokes."""
    strokes = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, _STROKE) > _CONTRAST
    return np.asarray(strokes & (image > _LEVEL))
