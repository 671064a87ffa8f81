"""Image-and-mask folders: `images/`, `masks/` and, optionally, `img_idx/SPLIT.txt`."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sources.datasets.stills import Still
from sources.errors import InputError
from sources.images import list_images, read_image, read_pixels
from sources.labels import UNKNOWN_CLASS, Labels
from sources.text import read_text


def _read_labels(path: Path, shape: tuple[int, ...]) -> Labels:
    pixels = read_pixels(path)
    if pixels.shape != shape:
        pixels = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    mask = pixels > pixels.max() // 2  # masks come as 0 and 1, 0 and 255, or with soft edges
    boxes = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, :4]
    return Labels.of(boxes, [UNKNOWN_CLASS] * len(boxes), mask)


def read_masks(root: Path, split: str) -> Iterator[Still]:
    images = {path.stem: path for path in list_images(root / "images")}
    masks = {path.stem.removesuffix("_pixels0"): path for path in list_images(root / "masks")}
    names = list(images)
    if (root / "img_idx").is_dir():
        lines = read_text(root / "img_idx" / f"{split}.txt").splitlines()
        names = [line.strip() for line in lines if line.strip()]
    for name in names:
        for folder, files in (("images", images), ("masks", masks)):
            if name not in files:
                raise InputError(f"{root / folder}: has nothing named {name}; add it")
        image = read_image(images[name])
        yield Still(name, image, _read_labels(masks[name], image.shape))
