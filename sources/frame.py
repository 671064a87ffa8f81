"""One picture from a camera."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sources import MAX_SIDE
from sources.errors import InputError

if TYPE_CHECKING:
    from sources.packets import Coded

Image = NDArray[np.uint8]
Counts = NDArray[np.uint16]


@dataclass(frozen=True, slots=True)
class Frame:
    index: int  # from 0; frames that were dropped leave gaps
    time: float  # of capture: Unix seconds live, seconds from the start in replay
    image: Image  # (H, W), full-range grey
    decoded_at: float = field(default_factory=perf_counter)
    bits: int = 8  # as the source delivered it
    coloured: bool = False  # it came in a colour palette
    keyframe: bool = True  # it was coded without reference to other frames
    coded: "tuple[Coded, ...] | None" = None  # the packets since the last frame, if they are kept


def check_size(name: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{name}: {width}x{height} is too large; scale it to at most {MAX_SIDE} px a side"
        )
