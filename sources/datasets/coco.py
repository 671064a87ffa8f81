"""COCO's JSON file of boxes and, optionally, polygons."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, TypeVar

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sources.datasets.folders import split_of, subfolders
from sources.datasets.stills import Still, box_inside, class_number
from sources.errors import InputError
from sources.images import read_image
from sources.labels import Labels, Mask
from sources.text import read_json

_FRACTION_BITS = 4

_Place = Annotated[float, Field(gt=-1e6, lt=1e6, allow_inf_nan=False)]
_Size = Annotated[float, Field(ge=0, lt=1e6, allow_inf_nan=False)]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # so that id 7 and id "7" are one


class _Category(_Entry):
    id: str
    name: str


class _Image(_Entry):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(_Entry):
    image_id: str
    category_id: str
    bbox: tuple[_Place, _Place, _Size, _Size]
    segmentation: list[list[_Place]] | list[_Place] | dict[str, object] | None = None


class _Document(_Entry):
    images: Annotated[list[_Image], Field(min_length=1)]
    annotations: list[_Annotation]
    categories: list[_Category]


Named = TypeVar("Named", _Category, _Image)


def _read_document(path: Path) -> _Document:
    document = read_json(path)
    remedy = "correct it, or give a COCO annotation file"
    if not isinstance(document, dict):
        raise InputError(f"{path}: needs images, annotations and categories; {remedy}")
    try:
        return _Document.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        entry = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"][:3])
        raise InputError(f"{path}, {entry[1:]}: {fault['msg'].lower()}; {remedy}") from error


def _by_id(entries: Sequence[Named], where: str) -> dict[str, tuple[str, Named]]:
    found = {}
    for index, entry in enumerate(entries):
        if entry.id in found:
            raise InputError(f"{where}[{index}]: id {entry.id} is used twice; give it another")
        found[entry.id] = f"{where}[{index}]", entry
    return found


def _image_folders(path: Path) -> list[Path]:
    """Where the images of a file may be, likeliest first."""
    root = path.parent
    if root.resolve().name.lower() == "annotations":
        root = root.resolve().parent
    folders = [folder for folder in (root / "images", root) if folder.is_dir()]
    parts = [part for folder in folders for part in subfolders(folder)]
    split = split_of(path)
    own = [p for p in parts if (split_of(p) == split if split else path.stem.endswith(p.name))]
    return own + folders


def _find_image(name: str, folders: list[Path], where: str) -> Path:
    """The name may be a path on the machine where it was labelled."""
    path = PureWindowsPath(name)  # it takes both kinds of slash
    parts = path.parts[bool(path.anchor) :]
    endings = (folder.joinpath(*parts[n:]) for n in range(len(parts)) for folder in folders)
    for found in (*(folder / name for folder in folders), *endings):
        if os.path.isfile(found):  # noqa: PTH113 - Path's raises for a name that is too long
            return found
    raise InputError(f"{where}: {folders[0]} has no image {name!r}; add it, or delete the entry")


def _polygon_mask(targets: dict[str, _Annotation], shape: tuple[int, ...]) -> Mask | None:
    mask = np.zeros(shape, np.uint8)
    for where, target in targets.items():
        outline = target.segmentation
        if not outline or not isinstance(outline, list):
            return None
        for polygon in outline if isinstance(outline[0], list) else [outline]:
            if np.size(polygon) % 2:
                raise InputError(f"{where}.segmentation: give an x and a y for each corner")
            if not polygon:
                return None
            # COCO counts from a pixel's corner, OpenCV from its centre.
            points = (np.reshape(polygon, (-1, 2)) - 0.5) * 2**_FRACTION_BITS
            cv2.fillPoly(mask, [np.rint(points).astype(np.int32)], 1, shift=_FRACTION_BITS)
    return mask.astype(bool)


def _labels(annotations: list[tuple[str, _Annotation, int]], shape: tuple[int, ...]) -> Labels:
    boxes, kinds, targets = [], [], {}
    for where, annotation, kind in annotations:
        if box := box_inside(list(annotation.bbox), shape, where):
            boxes.append(box)
            kinds.append(kind)
            targets[where] = annotation
    return Labels.of(boxes, kinds, _polygon_mask(targets, shape))


def read_coco(path: Path) -> Iterator[Still]:
    document, folders = _read_document(path), _image_folders(path)
    categories = _by_id(document.categories, f"{path}, categories")
    images = _by_id(document.images, f"{path}, images")
    by_image = defaultdict(list)
    for index, each in enumerate(document.annotations):
        where = f"{path}, annotations[{index}]"
        if each.image_id not in images:
            raise InputError(f"{where}: no image has the id {each.image_id}; add it to images")
        if each.category_id not in categories:
            raise InputError(f"{where}: no class has id {each.category_id}; add it to categories")
        if 0 < max(each.bbox[2:]) < 1 and max(each.bbox[:2]) <= 1:
            raise InputError(f"{where}: give bbox in pixels, not as fractions of the image")
        named_at, category = categories[each.category_id]
        if (kind := class_number(category.name, named_at)) is not None:
            by_image[each.image_id].append((where, each, kind))
    files = [_find_image(entry.file_name, folders, where) for where, entry in images.values()]
    for file, (where, entry) in zip(files, images.values(), strict=True):
        image = read_image(file)
        if entry.width and entry.height and (entry.height, entry.width) != image.shape:
            raise InputError(
                f"{where}: is for {entry.width:g}x{entry.height:g} px, but {file} has "
                f"{image.shape[1]}x{image.shape[0]}; use the image that was labelled"
            )
        yield Still(file.stem, image, _labels(by_image[entry.id], image.shape))
