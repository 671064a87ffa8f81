"""What the still-image formats share: their class names, and their boxes' limits."""

import logging
import re
from dataclasses import dataclass

import numpy as np

from sources.errors import InputError
from sources.frame import Image
from sources.labels import CLASSES, UNKNOWN_CLASS, Labels

_SYNONYMS = {
    "drone": "uav uas quadcopter quadrotor multirotor multicopter hexacopter",
    "airplane": "plane aeroplane airliner",
    "helicopter": "heli",
}
_NUMBERS: dict[str, int | None] = {"target": UNKNOWN_CLASS, "clutter": None} | {
    word: number
    for number, name in enumerate(CLASSES)
    for word in (name, *_SYNONYMS.get(name, "").split())
}

log = logging.getLogger("irwatch")


@dataclass(frozen=True)
class Still:
    name: str
    image: Image
    labels: Labels
    background: Image | None = None  # of a frame from a clip, as the pipeline would have it


def class_number(name: str, where: str) -> int | None:
    """irwatch's number for a data set's class, or None for what is not a target."""
    plain = re.sub(r"[\W_]", "", name.lower())
    for word in (plain, plain.removesuffix("s")):
        if word in _NUMBERS:
            return _NUMBERS[word]
    raise InputError(
        f"{where}: unknown class {name!r}; rename it to {', '.join(CLASSES)}, "
        "target (any of those) or clutter (none of them)"
    )


def box_inside(box: list[float], shape: tuple[int, ...], where: str) -> list[float] | None:
    """The part of a box that is in the image. With none, it is left out, and the user is told."""
    start, end = np.clip([box[:2], np.add(box[:2], box[2:])], 0, shape[::-1])
    if (end > start).all():
        return [*start, *(end - start)]
    log.warning("%s: left out, because the box covers none of the image", where)
    return None
