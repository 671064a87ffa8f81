"""The square of a frame round one published box, which is all that labelling keeps of the frame."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from detectors.crops import Crop
from sources.frame import Image
from sources.labels import Mask

_CONTEXT = 1.5  # a patch is this many times its box's longer side,
_MIN_MARGIN = 6  # and has at least this many pixels on each side of the box


@dataclass(frozen=True)
class Patch:
    crop: Crop
    pixels: Image
    in_frame: Mask  # False where `pixels` only repeats the frame's edge
    box: np.ndarray  # the published one, cut to the frame, in the patch's pixels

    @classmethod
    def around(cls, image: Image, box: np.ndarray) -> Self | None:
        """None for a box that has no area within the image."""
        start, end = np.clip([box[:2], box[:2] + box[2:]], 0, image.shape[::-1])
        if not (end > start).all():
            return None
        longer = float(max(end - start))
        side = math.ceil(max(_CONTEXT * longer, longer + 2 * _MIN_MARGIN))
        x, y = map(float, (start + end) / 2)
        crop = Crop.around(x, y, side, side)
        left, top = int(crop.left), int(crop.top)
        in_frame = np.zeros((side, side), bool)
        in_frame[max(0, -top) : image.shape[0] - top, max(0, -left) : image.shape[1] - left] = True
        return cls(
            crop, crop.cut(image), in_frame, crop.boxes_from_image(np.r_[start, end - start])
        )

    @property
    def side(self) -> int:
        return self.crop.width

    def boxed(self, margin: float = 0) -> Mask:
        """The pixels that the published box touches, once grown by a margin."""
        left, top = np.maximum(np.floor(self.box[:2] - margin), 0).astype(int)
        right, bottom = np.ceil(self.box[:2] + self.box[2:] + margin).astype(int)
        inside = np.zeros_like(self.in_frame)
        inside[top:bottom, left:right] = True
        return inside

    def stretched(self) -> Image:
        """To the whole grey range: a far target has only a few levels."""
        levels = self.pixels - self.pixels.min()
        return cv2.convertScaleAbs(levels, alpha=255 / max(1, int(levels.max()))).astype(np.uint8)
