"""What the view looked like over the last seconds, against which a dim mover stands out."""

import math

import cv2
import numpy as np

from sources.camera_motion import STILL, Similarity, compose
from sources.frame import Image
from sources.labels import Boxes

MEMORY_SECONDS = 2.0

_TURNING_MEMORY_SECONDS = 0.4  # each warp blurs the mean a little
_LEARN_SECONDS = 0.1
_ANOTHER_VIEW = 7.0  # mean grey levels of difference: a cut, a change of gain or a lost pan
_SPARED_RIM = 3  # px


def _warped(image: np.ndarray, similarity: Similarity, onto: np.ndarray) -> np.ndarray:
    """What has only now come into view is taken from `onto`, which is overwritten."""
    size = onto.shape[::-1]
    return cv2.warpAffine(image, similarity, size, onto, borderMode=cv2.BORDER_TRANSPARENT)


class Background:
    """A fading mean of the frames, carried along as the camera turns."""

    def __init__(self) -> None:
        self._mean = np.zeros((0, 0), np.float32)
        self._rounded: Image = np.zeros((0, 0), np.uint8)
        self._turned = STILL  # from the mean to the latest frame
        self._learned_at, self._seconds = -math.inf, 0.0

    def behind(self, image: Image, time: float, camera: Similarity | None) -> Image:
        """The background of a new frame. It is the frame itself where nothing earlier is known."""
        if camera is not None and camera is not STILL:
            self._turned = compose(camera, self._turned)
        if self._rounded.shape == image.shape:
            past = self._rounded
            if self._turned is not STILL:
                past = _warped(past, self._turned, image.copy())
            if cv2.absdiff(past[::8, ::8], image[::8, ::8]).mean() < _ANOTHER_VIEW:
                return past
        self._mean, self._rounded, self._turned = image.astype(np.float32), image, STILL
        self._learned_at, self._seconds = time, _LEARN_SECONDS
        return image

    def learn(self, image: Image, time: float, spared: Boxes) -> None:
        """Take in the frame last given to `behind`, except in boxes where a target may hover."""
        waited = time - self._learned_at
        if waited < _LEARN_SECONDS * 0.99:
            return
        memory = MEMORY_SECONDS
        if self._turned is not STILL:
            self._mean = _warped(self._mean, self._turned, image.astype(np.float32))
            self._turned, memory = STILL, _TURNING_MEMORY_SECONDS
        self._learned_at, self._seconds = time, min(self._seconds + waited, memory)
        corners = np.hstack([spared[:, :2] - _SPARED_RIM, spared[:, :2] + spared[:, 2:]])
        places = [
            np.s_[top : bottom + _SPARED_RIM, left : right + _SPARED_RIM]
            for left, top, right, bottom in np.maximum(corners, 0).astype(int)
        ]
        kept = [self._mean[place].copy() for place in places]
        cv2.accumulateWeighted(image, self._mean, min(1.0, waited / self._seconds))
        for place, patch in zip(places, kept, strict=True):
            self._mean[place] = patch
        self._rounded = np.asarray(cv2.convertScaleAbs(self._mean), np.uint8)
