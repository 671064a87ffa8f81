"""Links labels over frames into individual targets, since the label files name none."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sources.labels import Labels, centres

Target = dict[int, np.ndarray]  # its box in each frame that has one, in order


def _expected(target: Target) -> np.ndarray:
    """Its next centre. Keeping its speed holds two targets apart as they cross."""
    last = next(reversed(target))
    return 2 * centres(target[last]) - centres(target.get(last - 1, target[last]))


def link(labels: Sequence[Labels], kind: int) -> list[Target]:
    """As many targets as are ever labelled at once, so neither a gap nor a pan makes another."""
    targets: list[Target] = []
    for frame, each in enumerate(labels):
        boxes = each.boxes[each.classes == kind]
        expected = np.reshape([_expected(target) for target in targets], (-1, 2))
        distances = np.linalg.norm(centres(boxes)[:, None] - expected, axis=2)
        owners = dict(zip(*linear_sum_assignment(distances), strict=True))
        for number, box in enumerate(boxes):
            if number in owners:
                targets[owners[number]][frame] = box
            else:
                targets.append({frame: box})
    return targets
