"""What a track is, judged from all its recent detections and not from one frame."""

import math

import numpy as np

from sources.labels import CLASSES

UNKNOWN = "unknown"

_MEMORY_SECONDS = 3.0
_DOUBT_SECONDS = 0.2  # every track starts with this much evidence that it is nothing
_CERTAIN_SCORE = 0.6  # scores also measure a box's fit, so they seldom near 1
_LONGEST_LOOK = 0.15  # seconds that one detection can vouch for
_MISS_WEIGHT = 0.5
# The detector learns both polarities, so it takes cold specks on warm ground for black-hot drones.
# A target that is known to be cold counts fully only at the second of these scores.
_COLD_SCORES = (0.5, 0.8)


class Evidence:
    """Seconds of fading evidence for each class, out of all the seconds watched."""

    def __init__(self) -> None:
        self._by_class = np.zeros(len(CLASSES))
        self._watched = 0.0
        self._trusted = 0.0  # the part of the evidence that coldness has not put in doubt

    def _watch(self, seconds: float, weight: float) -> float:
        kept = math.exp(-seconds / _MEMORY_SECONDS)
        look = weight * min(seconds, _LONGEST_LOOK)
        self._by_class *= kept
        self._trusted *= kept
        self._watched = self._watched * kept + look
        return look

    def seen(
        self, seconds: float, score: float, class_shares: np.ndarray, cold: bool = False
    ) -> None:
        gained = self._watch(seconds, 1.0) * min(1.0, score / _CERTAIN_SCORE)
        self._by_class += gained * class_shares
        self._trusted += gained * (float(np.interp(score, _COLD_SCORES, (0, 1))) if cold else 1)

    def missed(self, seconds: float) -> None:
        self._watch(seconds, _MISS_WEIGHT)

    @property
    def label(self) -> str:
        return CLASSES[self._by_class.argmax()] if self._by_class.any() else UNKNOWN

    @property
    def confidence(self) -> float:
        """That the track is a real target and that `label` is its class."""
        share = self._by_class.max() / self._by_class.sum() if self._by_class.any() else 0
        return float(share * self._trusted / (self._watched + _DOUBT_SECONDS))

    @property
    def presence(self) -> float:
        """That the track is a real target of any class."""
        return float(self._by_class.sum() / (self._watched + _DOUBT_SECONDS))
