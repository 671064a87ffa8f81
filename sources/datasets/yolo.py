"""YOLO folders: `images/`, and a text file for each image in `labels/`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from sources.datasets.stills import Still, class_numbers
from sources.errors import InputError
from sources.images import list_images, read_image
from sources.labels import CLASSES, Labels
from sources.text import read_text

_SLACK = 1.5  # a box may hang over the edge, but a value past this is in pixels


def _classes(root: Path) -> dict[int, int]:
    """From the data set's numbers to irwatch's; they are the same when no names are listed."""
    for path in (root / "classes.txt", root / "labels" / "classes.txt"):
        if path.exists():
            return dict(enumerate(class_numbers(read_text(path).split(), path)))
    path = root / "data.yaml"
    if not path.exists():
        return dict(enumerate(range(len(CLASSES))))
    try:
        names = yaml.safe_load(read_text(path))["names"]
        names = names if isinstance(names, dict) else dict(enumerate(names))
        return dict(zip(map(int, names), class_numbers(names.values(), path), strict=True))
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: needs `names`, a YAML list of the classes") from error


def _read_labels(path: Path, classes: dict[int, int], width: int, height: int) -> Labels:
    boxes, kinds = [], []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            kind, x, y, w, h = map(float, line.split())
        except ValueError as error:
            raise InputError(f"{path}, line {number}: expected `class x y width height`") from error
        if kind not in classes:
            raise InputError(f"{path}, line {number}: no class {kind:g}; list it in classes.txt")
        if not (np.abs([x, y, w, h]).max() <= _SLACK and min(w, h) >= 0):
            raise InputError(f"{path}, line {number}: give the box as fractions of the image")
        if min(w, h) > 0:
            boxes.append([(x - w / 2) * width, (y - h / 2) * height, w * width, h * height])
            kinds.append(classes[int(kind)])
    return Labels.of(boxes, kinds)


def read_yolo(root: Path, split: str) -> Iterator[Still]:
    """Reads `images/SPLIT` where the folder is divided. An image with no label file is empty."""
    classes = _classes(root)
    parts = [split, "val"] if split == "test" else [split]
    part = next((name for name in parts if (root / "images" / name).is_dir()), "")
    for path in list_images(root / "images" / part):
        image = read_image(path)
        text = root / "labels" / part / f"{path.stem}.txt"
        labels = _read_labels(text, classes, *image.shape[::-1]) if text.exists() else Labels()
        yield Still(path.stem, image, labels)
