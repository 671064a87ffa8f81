"""The overlay that `irwatch refine-labels` writes: model-labelled boxes and masks, by still.

It is JSON Lines: a `Heading`, then an `Entry` for each still. docs/labels.md has the fields.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError, model_validator

from sources.errors import InputError

OVERLAY = "refined.jsonl"

Method = Literal["sam", "arfc-wahnet", "rejected"]
Line = TypeVar("Line", bound=BaseModel)
_Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
_Rows = Annotated[list[Annotated[str, Field(pattern="^[01]+$")]], Field(min_length=1)]


@dataclass(frozen=True)
class Outline:
    box: np.ndarray  # x, y, w, h
    mask: np.ndarray | None  # bool, the size of the mask's bounding rectangle; None if rejected
    corner: tuple[int, int]  # x, y of the mask in the image
    method: str  # "sam" | "arfc-wahnet" | "rejected"


class Heading(BaseModel):
    format: Literal["irwatch-refined-labels"]
    version: Literal[1]
    labelled_by: Literal["model"]
    settings: dict[str, str | int]  # what a resumed run must repeat


class Target(BaseModel):
    method: Method
    published: _Box
    box: _Box
    corner: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    mask: _Rows | None = None
    refusals: dict[Method, str] = {}  # why each model's mask was not taken

    @model_validator(mode="after")
    def _check_mask(self) -> Self:
        if (self.mask is None) != (self.method == "rejected"):
            raise ValueError("a target has a mask unless it is rejected")
        if self.mask and len(set(map(len, self.mask))) > 1:
            raise ValueError("the mask's rows differ in length")
        return self

    def outline(self) -> Outline:
        mask = None
        if self.mask:
            digits = np.frombuffer("".join(self.mask).encode(), np.uint8)
            mask = digits.reshape(len(self.mask), -1) == ord("1")
        return Outline(np.array(self.box, np.float32), mask, self.corner, self.method)


class Entry(BaseModel):
    name: str
    targets: list[Target]


def _parse(kind: type[Line], line: bytes, path: Path, number: int) -> Line:
    try:
        return kind.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
        if kind is Heading:
            fault = f"not version 1 of irwatch's refined labels ({fault})"
            remedy = "run `irwatch refine-labels` with a new --out"
        else:
            fault = f"damaged ({fault})"
            remedy = "delete the line, and run `irwatch refine-labels` again"
        raise InputError(f"{path}, line {number}: {fault}; {remedy}") from error


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from file
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}; give a folder that `irwatch refine-labels` wrote"
        ) from error


def read_heading(folder: Path) -> Heading:
    return _parse(Heading, next(_lines(folder / OVERLAY), b""), folder / OVERLAY, 1)


def read_entries(folder: Path) -> Iterator[Entry]:
    read_heading(folder)
    for number, line in enumerate(_lines(folder / OVERLAY), start=1):
        if number > 1 and line.strip():
            yield _parse(Entry, line, folder / OVERLAY, number)


def read_refined(folder: Path) -> dict[str, list[Outline]]:
    """By `Still.name`: an outline for each of that still's published boxes, in their order."""
    return {
        entry.name: [target.outline() for target in entry.targets] for entry in read_entries(folder)
    }
