"""Two clocks of the per-frame path: capture time says what is due, real time what it cost."""

from dataclasses import dataclass
from time import perf_counter

_ROUNDING = 1e-6  # seconds


@dataclass(frozen=True, slots=True)
class Pace:
    time: float  # of a frame's capture
    period: float  # since the frame before, and so probably until the next

    def due(self, last: float, interval: float) -> bool:
        """Whether waiting for the next frame would leave more than `interval` since `last`."""
        return self.time + self.period - last > interval + _ROUNDING

    def frames_within(self, interval: float) -> int:
        return max(1, int((interval + _ROUNDING) / max(self.period, _ROUNDING)))


class Stopwatch:
    """The time that the pipeline's thread gave to one frame, working or waiting, by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.resume()

    def resume(self) -> None:
        """Leave out the time since the last lap, which went on other frames."""
        self._since = perf_counter()

    def lap(self, stage: str) -> None:
        since, self._since = self._since, perf_counter()
        self.seconds[stage] = self.seconds.get(stage, 0.0) + self._since - since
