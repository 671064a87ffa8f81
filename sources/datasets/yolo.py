"""YOLO folders: a text file for each image, in `labels/` or beside it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from sources.datasets.folders import files_in, paired, split_of, warn_of_orphans
from sources.datasets.stills import Still, box_inside, class_number
from sources.errors import InputError
from sources.images import read_image
from sources.labels import CLASSES, Labels
from sources.text import read_lines, read_text

YAML_SUFFIXES = ".yaml", ".yml"

_SLACK = 1.5  # a box may hang over the edge, but a value past this is in pixels
_NAME_LISTS = "classes.txt", "classes.names", "obj.names"

Names = dict[int, tuple[str, str]]  # by the data set's number: where it is named, and the name


def _yaml_names(path: Path) -> Names | None:
    """None for a file that is about something else. Its nodes are read, for their lines."""
    try:
        root = yaml.compose(read_text(path), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{path}{line}: not YAML; indent with spaces, and check its brackets"
        ) from error
    keys = {str(k.value): v for k, v in root.value} if isinstance(root, yaml.MappingNode) else {}
    if "kpt_shape" in keys:  # their lines would be taken for polygons
        raise InputError(f"{path}: is for key points; export the labels as boxes")
    if (listing := keys.get("names")) is None:
        if path.stem.lower() in ("data", "dataset"):
            raise InputError(f"{path}: needs `names`, a YAML list of the classes")
        return None
    entries = [("", listing)]
    if isinstance(listing, yaml.SequenceNode):
        entries = [(str(number), node) for number, node in enumerate(listing.value)]
    elif isinstance(listing, yaml.MappingNode):
        entries = [(str(key.value), node) for key, node in listing.value]
    names: Names = {}
    for number, node in entries:
        where = f"{path}, line {node.start_mark.line + 1}"
        if not number.isdecimal() or int(number) in names or not isinstance(node.value, str):
            raise InputError(f"{where}: give `names` as [drone, bird], or as lines like `0: drone`")
        names[int(number)] = where, node.value
    return names


def _listed_names(path: Path) -> Names:
    if not (names := dict(enumerate(read_lines(path)))):
        raise InputError(f"{path}: is empty; name a class on each line")
    return names


def _names(folders: list[Path]) -> Names:
    """From every file that gives them. With none, the numbers are irwatch's own."""
    found: list[Names] = []
    for folder in folders:
        found += [_listed_names(folder / name) for name in _NAME_LISTS if (folder / name).exists()]
        found += filter(None, map(_yaml_names, files_in(folder, *YAML_SUFFIXES)))
    names: Names = {}
    for number, (where, name) in (entry for each in found for entry in each.items()):
        first, known = names.setdefault(number, (where, name))
        if known.lower() != name.lower():
            raise InputError(
                f"{where}: class {number} is {name!r}, but {known!r} in {first}; make them agree"
            )
    return names or {number: ("", name) for number, name in enumerate(CLASSES)}


def _parse(line: str, where: str) -> tuple[float, np.ndarray]:
    """The class, and the box's left, top, width and height as fractions."""
    try:
        kind, *values = map(float, line.split())
    except ValueError:
        values = []
    if len(values) in (4, 5):  # a fifth is a confidence, or a track's number
        points = np.reshape(values[:4], (2, 2))
        box = np.append(points[0] - points[1] / 2, points[1])
    elif len(values) >= 6 and len(values) % 2 == 0:
        points = np.reshape(values, (-1, 2))
        box = np.append(points.min(0), np.ptp(points, axis=0))
    else:
        raise InputError(f"{where}: expected numbers like `0 0.5 0.5 0.1 0.1`: class x y w h")
    if not (np.abs(points).max() <= _SLACK and box[2:].min() >= 0):
        raise InputError(f"{where}: give the box's centre and size as fractions of the image")
    return kind, box


def _read_labels(path: Path, names: Names, shape: tuple[int, ...]) -> Labels:
    targets: dict[tuple[float, ...], None] = {}  # a repeated line is one target
    for where, line in read_lines(path):
        with np.errstate(invalid="ignore"):
            number, fractions = _parse(line, where)
        if number not in names:
            raise InputError(f"{where}: no class {number:g}; name it in classes.txt or data.yaml")
        named_at, name = names[int(number)]
        kind = class_number(name, f"{named_at} (used in {where})")
        box = (fractions * np.tile(shape[::-1], 2)).tolist()
        if kind is not None and (inside := box_inside(box, shape, where)):
            targets[*inside, kind] = None
    return Labels.of([each[:4] for each in targets], [each[4] for each in targets])


def read_yolo(images: Path, labels: Path, root: Path, split: str) -> Iterator[Still]:
    """An image with no label file is empty."""
    lists = [] if labels == root else files_in(root, ".txt")
    chosen, found, texts = paired(images, labels, [".txt"], lists, split)
    folders = [root, labels, *(path.parent for name, path in texts.items() if name == "classes")]
    if split_of(root.resolve()):  # one split of a data set, whose names are above it
        folders.append(root.resolve().parent)
    names = _names(folders)
    warn_of_orphans({n: p for n, p in texts.items() if p.name not in _NAME_LISTS}, found)
    for name, path in chosen.items():
        image = read_image(path)
        known = _read_labels(texts[name], names, image.shape) if name in texts else Labels()
        yield Still(name, image, known)
