"""The before-and-after sheet: a sample of each method's targets, enlarged."""

import hashlib
from typing import get_args

import cv2
import numpy as np

from detectors.labelling.patches import Patch
from sources.datasets.refined import Method, Target

_SIDE = 120
_COLUMNS = 6
_SAMPLES = 24  # of each method
_WIDTH = _COLUMNS * (2 * _SIDE + 8)
_RED, _GREEN, _BLUE, _WHITE = (60, 60, 255), (60, 255, 60), (255, 170, 0), (255, 255, 255)


def _caption(text: str, width: int, height: int) -> np.ndarray:
    strip = np.zeros((height, width, 3), np.uint8)
    cv2.putText(strip, text, (2, height - 5), cv2.FONT_HERSHEY_SIMPLEX, height / 50, _WHITE)
    return strip


def _enlarged(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST_EXACT)


def _draw_box(view: np.ndarray, patch: Patch, box: object, colour: tuple[int, ...]) -> None:
    scaled = patch.crop.boxes_from_image(np.array(box)) * _SIDE / patch.side
    cv2.rectangle(view, np.rint(scaled.clip(-_SIDE, 3 * _SIDE)).astype(int).tolist(), colour)


def _pair(name: str, patch: Patch, target: Target) -> np.ndarray:
    before = cv2.cvtColor(_enlarged(patch.stretched()), cv2.COLOR_GRAY2BGR)
    after, outline = before.copy(), target.outline()
    _draw_box(before, patch, target.published, _RED)
    if outline.mask is None:
        after[-16:] = _caption(target.refusals.get("arfc-wahnet", ""), _SIDE, 16)
    else:
        x, y = outline.corner
        placed = np.array([[1, 0, x - patch.crop.left], [0, 1, y - patch.crop.top]], float)
        mask = cv2.warpAffine(outline.mask.astype(np.uint8), placed, (patch.side, patch.side))
        edges = cv2.findContours(_enlarged(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(after, edges, -1, _BLUE)
        _draw_box(after, patch, target.box, _GREEN)
    return np.vstack([np.hstack([before, after]), _caption(name[-36:], 2 * _SIDE, 18)])


class Sheet:
    def __init__(self) -> None:
        self._samples: dict[str, dict[bytes, tuple[str, Patch, Target]]] = {
            method: {} for method in get_args(Method)
        }

    def offer(self, name: str, n: int, patch: Patch, target: Target) -> None:
        """The lowest hashes stay, so that the sample is the same however a run was interrupted."""
        samples = self._samples[target.method]
        samples[hashlib.sha256(f"{name}/{n}".encode()).digest()] = name, patch, target
        if len(samples) > _SAMPLES:
            del samples[max(samples)]

    def png(self) -> bytes:
        key = "Left: the published box. Right: the model-labelled box and mask."
        rows = [_caption(key, _WIDTH, 28)]
        for method, samples in self._samples.items():
            pairs = [_pair(*each) for each in sorted(samples.values(), key=lambda each: each[0])]
            if pairs:
                rows.append(_caption(method, _WIDTH, 28))
            for start in range(0, len(pairs), _COLUMNS):
                rows.append(np.zeros((len(pairs[0]), _WIDTH, 3), np.uint8))
                for column, pair in enumerate(pairs[start : start + _COLUMNS]):
                    rows[-1][:, column * _WIDTH // _COLUMNS :][:, : 2 * _SIDE] = pair
        return cv2.imencode(".png", np.vstack(rows))[1].tobytes()
