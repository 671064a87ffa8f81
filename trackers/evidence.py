"""What a track is, judged from all its recent detections and its flight, not from one frame."""

import math
from collections.abc import Sequence

from sources.labels import CLASSES

UNKNOWN = "unknown"

_PRESENCE_SECONDS = 3.0
_CLASS_SECONDS = 6.0  # longer, since a target can leave but cannot change its kind
_DOUBT_SECONDS = 0.2  # every track starts with this much evidence that it is nothing
_CERTAIN_SCORE = 0.6  # scores also measure a box's fit, so they seldom near 1
_WORTHLESS_SCORE = 0.15
_LARGE_SIZES, _LARGE_SCORE = (10.0, 18.0), 0.2  # a real target this large scores this much higher
_LONGEST_LOOK = 0.15  # seconds that one detection can vouch for
_MISS_WEIGHT = 0.5
# The detector learns both polarities, so it takes cold specks on warm ground for black-hot drones.
# A target that is known to be cold counts fully only at the second of these scores.
_COLD_SCORES = (0.5, 0.8)
# The looks and the flight are multiplied, each raised to a power. A dot has no shape to go by;
# a near target has, and is often followed by a camera whose turning cannot be seen.
_SIZES = (5.5, 12.0)  # px
_LOOKS_POWERS, _FLIGHT_POWERS = (0.6, 1.5), (1.0, 0.7)
_UNSURE_SECONDS = (1.0, 0.1)  # of flight, after which a class has half of its certainty
_FLIGHT_SECONDS = 1.5  # over which the flight classifier's answers are averaged
_PRIOR = (0.7, 1, 1, 1)  # the detector was shown more drones than anything else
_CALIBRATION_ODDS, _CALIBRATION_POWER = 5.0, 1.8  # fitted to benchmarks/sensitivity.py's table
_LEAST_SHARE = 0.02  # neither may rule a class out alone


def ramp(value: float, low: float, high: float) -> float:
    """0 up to `low`, rising to 1 at `high`."""
    return 0.0 if value <= low else 1.0 if value >= high else (value - low) / (high - low)


def calibrated(support: float) -> float:
    """About the share of tracks with this much support, from 0 to 1, that are what they seem."""
    odds_for = _CALIBRATION_ODDS * support**_CALIBRATION_POWER
    return float(odds_for / (odds_for + max(0, 1 - support) ** _CALIBRATION_POWER))


class Evidence:
    """Seconds of fading evidence, out of all the seconds watched."""

    def __init__(self) -> None:
        self._looks = [0.0] * len(CLASSES)
        self._flight = [1 / len(CLASSES)] * len(CLASSES)
        self._watched = self._seen = self._age = 0.0
        self._trusted = 0.0  # as `_seen`, but stricter, since alerts rest on it
        self.label = UNKNOWN
        self.usual_score = 0.0
        self._certainty = 0.0  # of the label, if it is a target at all

    def _watch(self, seconds: float, weight: float) -> float:
        kept = math.exp(-seconds / _PRESENCE_SECONDS)
        look = weight * min(seconds, _LONGEST_LOOK)
        self._seen *= kept
        self._trusted *= kept
        self._watched = self._watched * kept + look
        return look

    def seen(
        self, seconds: float, score: float, class_shares: Sequence[float], extent: float, cold: bool
    ) -> None:
        look = max(self._watch(seconds, 1.0), 1e-9)
        gained = look * min(1.0, score / _CERTAIN_SCORE)
        self._seen += gained
        certain = _CERTAIN_SCORE + _LARGE_SCORE * ramp(extent, *_LARGE_SIZES)
        worthless, certain = _COLD_SCORES if cold else (_WORTHLESS_SCORE, certain)
        self._trusted += look * ramp(score, worthless, certain)
        kept = math.exp(-seconds / _CLASS_SECONDS)
        self._looks = [
            kept * old + gained * new for old, new in zip(self._looks, class_shares, strict=True)
        ]
        self._age += look
        self.usual_score += (score - self.usual_score) * look / min(self._age, _PRESENCE_SECONDS)
        self._decide(extent)

    def _decide(self, extent: float) -> None:
        """Weigh the looks and the flight of a target that is this many pixels across."""
        if not (total := sum(self._looks)):
            return
        near = ramp(extent, *_SIZES)
        looks_power, flight_power, unsure = (
            far + near * (close - far)
            for far, close in (_LOOKS_POWERS, _FLIGHT_POWERS, _UNSURE_SECONDS)
        )
        odds = [
            prior
            * (looks / total + _LEAST_SHARE) ** looks_power
            * (flight + _LEAST_SHARE) ** flight_power
            for prior, looks, flight in zip(_PRIOR, self._looks, self._flight, strict=True)
        ]
        self.label = CLASSES[odds.index(max(odds))]
        self._certainty = max(odds) / sum(odds) * self._age / (self._age + unsure)

    def missed(self, seconds: float) -> None:
        self._watch(seconds, _MISS_WEIGHT)

    def flew(self, seconds: float, class_shares: Sequence[float]) -> None:
        """The flight classifier's answer, `seconds` after its last."""
        gain = -math.expm1(-seconds / _FLIGHT_SECONDS)
        self._flight = [
            old + gain * (new - old) for old, new in zip(self._flight, class_shares, strict=True)
        ]

    @property
    def support(self) -> float:
        """From 0 to 1, that the track is a real target and that `label` is its class."""
        return self._certainty * self._trusted / (self._watched + _DOUBT_SECONDS)

    @property
    def presence(self) -> float:
        """That the track is a real target of any class."""
        return self._seen / (self._watched + _DOUBT_SECONDS)
