"""Pictures of failures, from frames that are decoded again so that scoring need keep none."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from pipeline.evaluation.failures import Failure
from pipeline.evaluation.matching import on_boxes
from pipeline.messages import TrackRecord
from sources.errors import InputError
from sources.frame import Image
from sources.labels import as_boxes, centres
from sources.recordings import Recording

_LONGEST_SIDE = 640  # px, as embedded
_LEAST_CUT = 48  # px
_LEAST_RANGE = 32  # grey levels, so that an empty cut's noise does not look like a target


@dataclass(frozen=True)
class View:
    uri: str
    box: tuple[int, int, int, int]  # the part of the frame that it shows


@dataclass(frozen=True)
class Picture:
    failure: Failure
    whole: View
    cut: View
    tracks: list[TrackRecord]  # those in the cut


def _uri(image: np.ndarray, encoding: str) -> str:
    scale = _LONGEST_SIDE / max(image.shape)
    if scale < 1:
        size = [max(1, round(side * scale)) for side in image.shape[::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    coded = cv2.imencode(f".{encoding}", image)[1]
    return f"data:image/{encoding};base64,{b64encode(coded.tobytes()).decode()}"


def _cut(image: Image, box: np.ndarray) -> View:
    side = min(*image.shape, max(_LEAST_CUT, round(3 * float(box[2:].max()))))
    corner = np.clip(centres(box) - side / 2, 0, np.subtract(image.shape[::-1], side))
    left, top = corner.round().astype(int).tolist()
    patch = image[top : top + side, left : left + side].astype(np.float32)
    stretched = (patch - patch.min()) * 255 / max(float(np.ptp(patch)), _LEAST_RANGE)
    return View(_uri(stretched.astype(np.uint8), "png"), (left, top, side, side))


def _picture(failure: Failure, image: Image) -> Picture:
    height, width = image.shape
    cut, tracks = _cut(image, failure.box), failure.outcome.lines[failure.frame]["tracks"]
    inside = [track for track in tracks if on_boxes([track], as_boxes(cut.box)).any()]
    return Picture(failure, View(_uri(image, "jpeg"), (0, 0, width, height)), cut, inside)


def take_pictures(
    failures: Sequence[Failure], recordings: Mapping[str, Recording], fps: float
) -> list[Picture]:
    """One for each failure, in order. Each recording is read once, as far as it is needed."""
    pictures: dict[int, Picture] = {}
    for name in {failure.outcome.name for failure in failures}:
        wanted = {n: each for n, each in enumerate(failures) if each.outcome.name == name}
        last = max(each.frame for each in wanted.values())
        for index, frame in enumerate(islice(recordings[name].frames(fps), last + 1)):
            pictures |= {n: _picture(f, frame.image) for n, f in wanted.items() if f.frame == index}
        if not wanted.keys() <= pictures.keys():
            raise InputError(f"{recordings[name].path}: changed during the scoring; run it again")
    return [pictures[n] for n in range(len(failures))]
