"""Lifts a target off its background, to tighten its box and to move it to other scenes."""

from dataclasses import dataclass

import cv2
import numpy as np

from detectors.crops import Crop
from sources.frame import Image
from sources.labels import Boxes, Mask, as_boxes

MASK_LEVEL = 0.3  # of a target's peak contrast: where its outline is drawn
_RIM = 4  # pixels of background kept round the box
_MIN_CONTRAST = 6.0  # grey levels
_MIN_CLARITY = 4.0
_MASKED_CLUTTER = 0.4
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Matte:
    crop: Crop  # where `opacity` lies in the image
    opacity: np.ndarray  # 0 to 1
    contrast: float  # of its peak against the background; negative for a dark target
    clarity: float  # that contrast over the clutter round it

    def tight_box(self) -> Boxes:
        """The outline's box plus a pixel of blur on each side, as Anti-UAV draws them."""
        x, y, width, height = cv2.boundingRect((self.opacity > MASK_LEVEL).astype(np.uint8))
        return as_boxes([self.crop.left + x - 1, self.crop.top + y - 1, width + 2, height + 2])


def lift_by_mask(image: Image, box: np.ndarray, mask: Mask) -> Matte | None:
    """For a target in clutter, whose background is filled in from round its mask."""
    x, y, width, height = (round(float(value)) for value in box)
    crop = Crop(x - _RIM, y - _RIM, width + 2 * _RIM, height + 2 * _RIM)
    patch, solid = crop.cut(image), crop.cut(mask.view(np.uint8))
    halo = cv2.dilate(solid, _SQUARE, iterations=2)
    if not solid.any() or halo.all():
        return None
    excess = patch.astype(np.float32) - cv2.inpaint(patch, halo, 2, cv2.INPAINT_TELEA)
    within = excess[solid > 0]
    contrast = float(within.max() if within.mean() > 0 else within.min())
    if abs(contrast) < _MIN_CONTRAST:
        return None
    feathered = cv2.blur(cv2.dilate(solid, _SQUARE).astype(np.float32), (3, 3))
    opacity = np.clip(excess / contrast, 0, 1) * feathered
    # The mask keeps most of the clutter out.
    clutter = float(patch[halo == 0].std()) * _MASKED_CLUTTER
    return Matte(crop, opacity, contrast, abs(contrast) / max(clutter, 0.5))


def lift(image: Image, box: np.ndarray) -> Matte | None:
    """None when the target does not stand clear of what is round it."""
    x, y, width, height = (round(float(value)) for value in box)
    margin = _RIM + 1
    crop = Crop(x - margin, y - margin, width + 2 * margin, height + 2 * margin)
    patch = crop.cut(image)
    inside = np.zeros(patch.shape, np.uint8)
    inside[_RIM:-_RIM, _RIM:-_RIM] = 1
    # Sky varies mostly with height, so each row's background runs from its left to its right rim.
    left, right = (np.median(rim, axis=1) for rim in (patch[:, :_RIM], patch[:, -_RIM:]))
    background = np.linspace(left, right, patch.shape[1], axis=1)
    excess = (patch - cv2.blur(background, (1, 3))).astype(np.float32)
    clutter = float(np.sqrt(np.mean(excess[inside == 0] ** 2)))
    brightest, darkest = float(excess[inside == 1].max()), float(excess[inside == 1].min())
    contrast = brightest if brightest > -0.7 * darkest else darkest
    if abs(contrast) < max(_MIN_CONTRAST, _MIN_CLARITY * clutter):
        return None
    opacity = np.clip(excess / contrast, 0, 1) * inside
    solid = opacity > max(MASK_LEVEL, 2.5 * clutter / abs(contrast))
    parts = cv2.connectedComponents(solid.astype(np.uint8))[1]
    target = np.isin(parts, parts[opacity > 0.8]).astype(np.uint8)
    halo = cv2.dilate(target, _SQUARE, iterations=2 + min(width, height) // 20)
    feathered = cv2.blur(halo.astype(np.float32), (3, 3))
    return Matte(crop, opacity * feathered, contrast, abs(contrast) / max(clutter, 0.5))
