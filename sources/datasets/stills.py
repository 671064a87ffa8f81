"""What the still-image formats share."""

from collections.abc import Iterable
from dataclasses import dataclass

from sources.errors import InputError
from sources.frame import Image
from sources.labels import CLASSES, Labels

_SYNONYMS = {"uav": "drone", "uas": "drone", "plane": "airplane", "aeroplane": "airplane"}


@dataclass(frozen=True)
class Still:
    name: str
    image: Image
    labels: Labels
    background: Image | None = None  # of a frame from a clip, as the pipeline would have it


def class_numbers(names: Iterable[object], source: object) -> list[int]:
    """irwatch's number for each of a data set's class names."""
    numbers = []
    for name in names:
        plain = str(name).strip().lower()
        plain = _SYNONYMS.get(plain, plain)
        if plain not in CLASSES:
            raise InputError(f"{source}: unknown class {name!r}; use {', '.join(CLASSES)}")
        numbers.append(CLASSES.index(plain))
    return numbers
