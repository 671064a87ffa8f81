"""Whether a picture is in false colour."""

import math
from collections.abc import Callable

import numpy as np

_CHECK_SECONDS = 2.0
_SATURATED = 30  # between a pixel's strongest and weakest channels
_COLOURED_SHARE = 0.25  # more than a logo or a caption covers


class PaletteCheck:
    """Looks now and then, since decoding colour costs more than decoding brightness."""

    def __init__(self) -> None:
        self._coloured = False
        self._checked_at = -math.inf

    def __call__(self, time: float, channels: Callable[[], np.ndarray]) -> bool:
        if time - self._checked_at >= _CHECK_SECONDS:
            saturated = np.ptp(channels()[::8, ::8].T.copy(), axis=0) > _SATURATED
            self._coloured, self._checked_at = bool(saturated.mean() > _COLOURED_SHARE), time
        return self._coloured
