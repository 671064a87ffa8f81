"""Square cuts of an image, made the same way in training and in use."""

from dataclasses import dataclass

import cv2
import numpy as np

from sources.labels import Boxes

MASK_CROP = 32  # the side of the crops that masks are refined on
_MASK_CONTEXT = 1.4  # a crop is at least this many times its target's longer side


@dataclass(frozen=True, slots=True)
class Crop:
    """A view of `width` by `height` pixels, each covering `step` pixels of the image."""

    left: float
    top: float
    width: int
    height: int
    step: float = 1.0

    @classmethod
    def around(cls, x: float, y: float, width: int, height: int, step: float = 1.0) -> "Crop":
        """Starts on a whole pixel, so that a step of 1 copies pixels without blurring them."""
        return cls(round(x - width * step / 2), round(y - height * step / 2), width, height, step)

    @classmethod
    def whole(cls, shape: tuple[int, ...], multiple: int, least: int = 0) -> "Crop":
        """All of an image, and more to the right and below, up to a multiple."""
        height, width = (max(least, side + -side % multiple) for side in shape)
        return cls(0, 0, width, height)

    @property
    def right(self) -> float:
        return self.left + self.width * self.step

    @property
    def bottom(self) -> float:
        return self.top + self.height * self.step

    def cut(self, image: np.ndarray) -> np.ndarray:
        """Parts beyond the image repeat its edge."""
        shift = (self.step - 1) / 2
        to_image = np.array([[self.step, 0, self.left + shift], [0, self.step, self.top + shift]])
        return cv2.warpAffine(
            image,
            to_image,
            (self.width, self.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def cut_into(self, image: np.ndarray, room: np.ndarray) -> None:
        """`cut` into a contiguous array, by a plain copy where that gives the same."""
        left, top = max(0, int(self.left)), max(0, int(self.top))
        inside = image[top : top + self.height, left : left + self.width]
        if (left, top, 1) == (self.left, self.top, self.step) and inside.size:
            below, right = self.height - inside.shape[0], self.width - inside.shape[1]
            cv2.copyMakeBorder(inside, 0, below, 0, right, cv2.BORDER_REPLICATE, dst=room)
        else:
            room[:] = self.cut(image)

    def boxes_from_image(self, boxes: Boxes) -> Boxes:
        return (boxes - np.array([self.left, self.top, 0, 0], np.float32)) / np.float32(self.step)

    def points_to_image(self, points: np.ndarray) -> np.ndarray:
        return points * self.step + (self.left, self.top)


def mask_crop(box: np.ndarray) -> Crop:
    """Native scale for a small target; a large one is shrunk to fit."""
    x, y, width, height = map(float, box)
    step = max(1.0, _MASK_CONTEXT * max(width, height) / MASK_CROP)
    return Crop.around(x + width / 2, y + height / 2, MASK_CROP, MASK_CROP, step)
