"""Anti-UAV's label and result files."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sources.errors import InputError
from sources.labels import DRONE, Labels, as_boxes
from sources.text import read_json


def _frame_labels(exists: object, rectangle: object) -> Labels:
    box = as_boxes(rectangle or [])
    if len(box) > 1 or not np.isfinite(box).all() or exists not in (0, 1):
        raise ValueError
    if not exists:
        return Labels()
    if len(box) == 0 or box[0, 2:].min() <= 0:
        return Labels(complete=False)
    return Labels.of(box, DRONE)


def read_antiuav(path: Path) -> list[Labels] | None:
    """One entry a frame, or None for a challenge test sequence, which has only a first box."""
    document = read_json(path)
    fields = document if isinstance(document, dict) else {}
    exist, rectangles = fields.get("exist"), fields.get("gt_rect", fields.get("res"))
    if _is_one_box(rectangles) and not (isinstance(exist, list) and len(exist) > 1):
        return None
    if not isinstance(exist, list) or not isinstance(rectangles, list):
        raise InputError(f'{path}: needs the lists "exist" and "gt_rect", with an entry a frame')
    if len(exist) != len(rectangles):
        raise InputError(
            f'{path}: "exist" has {len(exist)} entries and "gt_rect" has {len(rectangles)}; '
            "each needs one a frame"
        )
    labels = []
    for index, entry in enumerate(zip(exist, rectangles, strict=True)):
        try:
            labels.append(_frame_labels(*entry))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{path}, frame {index} (counting from 0): "
                '"exist" must be 0 or 1, and "gt_rect" [x, y, w, h] or []'
            ) from error
    return labels


def _is_one_box(values: object) -> bool:
    if not isinstance(values, list):
        return False
    return len(values) == 1 or (len(values) == 4 and all(np.isscalar(each) for each in values))


def write_results(path: Path, answers: Sequence[Sequence[float] | None]) -> None:
    """The benchmark's format, whose scorer takes only `[]` for no answer."""
    path.write_text(json.dumps({"res": [list(box or []) for box in answers]}))
