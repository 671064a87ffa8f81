"""One picture from a camera."""

from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from sources.errors import InputError

Image = NDArray[np.uint8]

MAX_SIDE = 4096


@dataclass(frozen=True, slots=True)
class Frame:
    index: int  # from 0; frames that were dropped leave gaps
    time: float  # of capture: Unix seconds live, seconds from the start in replay
    image: Image  # (H, W), full-range grey
    decoded_at: float = field(default_factory=perf_counter)


def check_size(name: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{name}: {width}x{height} is too large; scale it to at most {MAX_SIDE} px a side"
        )
