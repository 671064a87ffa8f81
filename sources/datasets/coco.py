"""COCO folders: `images/` and one JSON file of boxes and, optionally, polygons."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sources.datasets.stills import Still, class_numbers
from sources.errors import InputError
from sources.images import read_image
from sources.labels import Labels, Mask
from sources.text import read_json

_FRACTION_BITS = 4


def _polygon_mask(annotations: list[dict[str, Any]], shape: tuple[int, ...]) -> Mask | None:
    outlines = [annotation.get("segmentation") for annotation in annotations]
    if not all(outline and isinstance(outline, list) for outline in outlines):
        return None
    mask = np.zeros(shape, np.uint8)
    for polygon in (polygon for outline in outlines for polygon in outline or []):
        # COCO counts from a pixel's corner, OpenCV from its centre.
        points = (np.reshape(polygon, (-1, 2)) - 0.5) * 2**_FRACTION_BITS
        cv2.fillPoly(mask, [np.rint(points).astype(np.int32)], 1, shift=_FRACTION_BITS)
    return mask.astype(bool)


def read_coco(path: Path) -> Iterator[Still]:
    document = read_json(path)
    folder = path.parent / "images" if (path.parent / "images").is_dir() else path.parent
    try:
        names = {category["id"]: category["name"] for category in document["categories"]}
        by_image = defaultdict(list)
        for annotation in document["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        for entry in document["images"]:
            image, annotations = read_image(folder / entry["file_name"]), by_image[entry["id"]]
            labels = Labels.of(
                [np.reshape(annotation["bbox"], 4) for annotation in annotations],
                class_numbers((names[each["category_id"]] for each in annotations), path),
                _polygon_mask(annotations, image.shape),
            )
            yield Still(Path(entry["file_name"]).stem, image, labels)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a COCO annotation file (missing or bad: {error})") from error
