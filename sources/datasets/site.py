"""A site's own data set, from `irwatch make-dataset`. docs/adapting.md has the fields.

Its verdicts are the operator's, and its boxes are model-labelled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from sources.datasets.folders import files_in
from sources.errors import InputError
from sources.frame import Frame
from sources.text import read_json
from sources.video import read_video

CLIPS, LABELS = "clips", "excerpts"

Verdict = Literal["drone", "bird", "aircraft", "clutter"]
Sighting = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]  # time, then box

_ROUNDING, _SAME_FRAME = 0.001, 0.02  # seconds
_LONGEST_GAP = 0.35  # seconds between sightings; a busy irwatch skips frames that its clips keep


class Alert(BaseModel):
    alert_id: str
    verdict: Verdict | None
    started: FiniteFloat  # in seconds into the clip, as all times here are
    path: Annotated[list[Sighting], Field(min_length=1)]

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.array(sorted(self.path)).T.copy()

    def box_at(self, time: float) -> np.ndarray | None:
        times, *sides = self._columns
        after = int(np.searchsorted(times, time))
        around = times[max(0, after - 1) : after + 1]
        between = len(around) == 2 and around[1] - around[0] <= _LONGEST_GAP
        if not between and np.abs(around - time).min() > _SAME_FRAME:
            return None
        return np.array([np.interp(time, times, side) for side in sides], np.float32)


class Description(BaseModel):
    format: Literal["irwatch-site-excerpt"] = "irwatch-site-excerpt"
    version: Literal[1] = 1
    boxes_labelled_by: Literal["model"] = "model"
    split: Literal["train", "test"]
    camera: str
    clip: Annotated[str, Field(pattern=r"^[^/\\]+$")]
    start: FiniteFloat
    end: FiniteFloat
    watch: dict[str, Any] = {}  # the camera's alert settings, zones and masks
    alerts: list[Alert]


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a clip. None overlaps another, so what is held out was never trained on."""

    path: Path
    about: Description

    def frames(self) -> Iterator[Frame]:
        clip = self.path.parent.parent / CLIPS / self.about.clip
        if not clip.is_file():
            raise InputError(f"{self.path}: clip: {clip} is missing; restore it, or delete this")
        for frame in read_video(clip):
            time = frame.time + _ROUNDING
            if time >= self.about.end:
                return
            if time >= self.about.start:
                yield frame


def is_site_data(path: Path) -> bool:
    return (path / LABELS).is_dir() and (path / CLIPS).is_dir()


def _read(path: Path) -> Excerpt:
    try:
        return Excerpt(path, Description.model_validate(read_json(path)))
    except ValidationError as error:
        fault = error.errors()[0]
        entry = ".".join(map(str, fault["loc"])) or "its content"
        raise InputError(
            f"{path}, {entry}: {fault['msg'].lower()}; correct it, or make the data set again"
        ) from error


def read_excerpts(folder: Path, split: str) -> list[Excerpt]:
    excerpts = map(_read, files_in(folder / LABELS, ".json"))
    return [excerpt for excerpt in excerpts if excerpt.about.split == split]
