"""Image-and-mask folders: `images/`, `masks/` and, optionally, a list for each split."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sources.datasets.folders import files_in, paired, warn_of_orphans
from sources.datasets.stills import Still
from sources.errors import InputError
from sources.images import IMAGE_SUFFIXES, read_image, read_pixels
from sources.labels import UNKNOWN_CLASS, Labels

_MOST_NUMBERED = 15  # up to this, a mask's levels number its targets, and are not soft edges


def _read_labels(path: Path, shape: tuple[int, ...]) -> Labels:
    pixels = read_pixels(path)
    if pixels.shape != shape:
        pixels = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    mask = pixels > (pixels.max() // 2 if pixels.max() > _MOST_NUMBERED else 0)
    boxes = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, :4]
    return Labels.of(boxes, [UNKNOWN_CLASS] * len(boxes), mask)


def read_masks(root: Path, split: str) -> Iterator[Still]:
    lists = files_in(root / "img_idx", ".txt") or files_in(root, ".txt")
    chosen, images, files = paired(root / "images", root / "masks", IMAGE_SUFFIXES, lists, split)
    masks = {
        name if name in images else re.sub("_(pixels0|mask)$", "", name): path
        for name, path in files.items()
    }
    warn_of_orphans(masks, images)
    for name, path in chosen.items():
        if name not in masks:
            raise InputError(f"{root / 'masks'}: has nothing named {name}, for {path}; add it")
        image = read_image(path)
        yield Still(name, image, _read_labels(masks[name], image.shape))
