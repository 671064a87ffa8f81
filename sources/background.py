"""What the view looked like over the last seconds, against which a dim mover stands out."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from sources.camera_motion import STILL, Similarity, compose
from sources.frame import Image
from sources.labels import Boxes, as_boxes

MEMORY_SECONDS = 2.0
LAG_SECONDS = 0.295  # before a frame is learned: time for a tracker to say what is in it

_TURNING_MEMORY_SECONDS = 0.4  # each warp blurs the mean a little
_LEARN_SECONDS = 0.1
_ANOTHER_VIEW = 7.0  # mean grey levels of difference: a cut, a change of gain or a lost pan
_SPARED_RIM = 3  # px


def _warped(image: np.ndarray, similarity: Similarity, onto: np.ndarray) -> np.ndarray:
    """What has only now come into view is taken from `onto`, which is overwritten."""
    size = onto.shape[::-1]
    return cv2.warpAffine(image, similarity, size, onto, borderMode=cv2.BORDER_TRANSPARENT)


def _with_rim(x: float, y: float, width: float, height: float) -> tuple[slice, ...]:
    return tuple(
        slice(max(0, int(start - _SPARED_RIM)), max(0, int(start + side)) + _SPARED_RIM)
        for start, side in ((y, height), (x, width))
    )


def is_past(earlier: float, time: float) -> bool:
    """Whether what a tracker made of a frame at the earlier time is needed by now."""
    return time - earlier >= LAG_SECONDS


@dataclass(slots=True)
class _Lesson:
    time: float
    image: Image
    turned: Similarity  # from the lesson before to this one
    spared: Boxes


class Background:
    """A fading mean of the frames, carried along as the camera turns."""

    def __init__(self) -> None:
        self._start(np.zeros((0, 0), np.uint8), -math.inf)

    def _start(self, image: Image, time: float) -> None:
        self._mean, self._rounded = image.astype(np.float32), image
        self._lessons: deque[_Lesson] = deque()
        self._turned = STILL  # from the last lesson, learned or not, to the latest frame
        self._learned_at, self._seconds = time, _LEARN_SECONDS

    def behind(self, image: Image, time: float, camera: Similarity | None) -> Image:
        """The background of a new frame. It is the frame itself where nothing earlier is known."""
        if camera is not None:
            self._turned = compose(camera, self._turned)
        while self._lessons and is_past(self._lessons[0].time, time):
            self._learn(self._lessons.popleft())
        past = self._past(image)
        if past is None:
            self._start(image, time)
            return image
        last = self._lessons[-1].time if self._lessons else self._learned_at
        if time - last >= _LEARN_SECONDS * 0.99:
            self._lessons.append(_Lesson(time, image, self._turned, as_boxes([])))
            self._turned = STILL
        return past

    def spare(self, time: float, boxes: Boxes) -> None:
        """Learn nothing in these boxes, where a target may hover, from the frame of that time."""
        for lesson in self._lessons:
            if lesson.time == time:
                lesson.spared = boxes

    def _past(self, image: Image) -> Image | None:
        """The mean as the camera now sees it, unless this is another view."""
        past, turned = self._rounded, self._turned
        if past.shape != image.shape:
            return None
        for lesson in reversed(self._lessons):
            turned = compose(turned, lesson.turned)
        if turned is not STILL:
            past = _warped(past, turned, image.copy())
        difference = cv2.norm(past[::8], image[::8], cv2.NORM_L1) / image[::8].size
        return past if difference < _ANOTHER_VIEW else None

    def _learn(self, lesson: _Lesson) -> None:
        image, waited, memory = lesson.image, lesson.time - self._learned_at, MEMORY_SECONDS
        if lesson.turned is not STILL:
            self._mean = _warped(self._mean, lesson.turned, image.astype(np.float32))
            memory = _TURNING_MEMORY_SECONDS
        self._learned_at, self._seconds = lesson.time, min(self._seconds + waited, memory)
        places = [_with_rim(*box) for box in lesson.spared.tolist()]
        kept = [self._mean[place].copy() for place in places]
        cv2.accumulateWeighted(image, self._mean, min(1.0, waited / self._seconds))
        for place, patch in zip(places, kept, strict=True):
            self._mean[place] = patch
        self._rounded = np.asarray(cv2.convertScaleAbs(self._mean), np.uint8)
