"""Finds where a network sees targets that are not there, so that it is shown them more often."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from detectors.crops import Crop
from detectors.training import augment, scenery
from detectors.training.corpus import Corpus, choose
from sources.datasets.stills import Still
from sources.frame import Image
from sources.labels import overlap_areas

# From pictures and their backgrounds, (B, 2, H, W), to the x and y of what it sees in each.
Finder = Callable[[np.ndarray], list[np.ndarray]]

_MAX_MISTAKES = 4000
_MADE_UP_SHARE = 0.3  # of the places that are not mistakes
_FILMED_VIEWS, _RESHAPED_STILLS, _CLOUDSCAPES = 400, 450, 100
_BATCH = 16
_PER_VIEW = 2
_CLEARANCE = 8  # px round a label within which a detection is not a mistake


def view_inside(still: Still, x: float, y: float, size: tuple[int, int], step: float) -> Crop:
    """A crop near x, y that stays within the image where it fits."""
    half = np.multiply(size, step / 2)
    far = np.maximum(still.image.shape[::-1] - half, half)
    x, y = np.clip((x, y), half, far)
    return Crop.around(x, y, *size, step)


def _busy_point(image: Image, rng: Generator) -> tuple[float, float]:
    """The most spot-like of some random pixels, since flat sky teaches little."""
    count = int(augment.log_uniform(rng, 1, 300))
    rows, columns = (rng.integers(side, size=count) for side in image.shape)
    above, left = np.maximum(rows - 4, 0), np.maximum(columns - 4, 0)
    ring = np.maximum(image[above, columns], image[rows, left])
    best = np.argmax(image[rows, columns].astype(np.int16) - ring)
    return float(columns[best]), float(rows[best])


def _planes(still: Still, view: Crop) -> list[np.ndarray]:
    past = still.image if still.background is None else still.background
    return [view.cut(still.image), view.cut(past)]


class Mistakes:
    def __init__(self, corpus: Corpus, side: int, makes_up_scenes: bool) -> None:
        self._corpus, self._size, self._makes_up_scenes = corpus, (side, side), makes_up_scenes
        self.found: deque[tuple[Still, float, float]] = deque(maxlen=_MAX_MISTAKES)
        self._made_up: list[Still] = []  # scenes without targets

    def place(self, rng: Generator) -> tuple[Still, float, float]:
        """Somewhere that is worth showing as background."""
        if self.found and rng.random() < min(0.3, len(self.found) / 1000):
            return choose(self.found, rng)
        made_up = self._made_up and rng.random() < _MADE_UP_SHARE
        still = choose(self._made_up, rng) if made_up else self._corpus.random_still(rng)
        return still, *_busy_point(still.image, rng)

    def _make_up_scenes(self, rng: Generator) -> list[Still]:
        stills = (self._corpus.random_still(rng) for _ in range(_RESHAPED_STILLS))
        scenes = [scene for still in stills if (scene := scenery.reshaped(still, rng))]
        return scenes + [scenery.cloudscape(rng) for _ in range(_CLOUDSCAPES)]

    def search(self, find: Finder, rng: Generator) -> None:
        self._made_up = self._make_up_scenes(rng) if self._makes_up_scenes else []
        stills = self._made_up + [self._corpus.random_still(rng) for _ in range(_FILMED_VIEWS)]
        for first in range(0, len(stills) - _BATCH + 1, _BATCH):  # one size, which a GPU prefers
            batch = stills[first : first + _BATCH]
            views = [view_inside(s, *_busy_point(s.image, rng), self._size, 1) for s in batch]
            seen = find(np.array(list(map(_planes, batch, views))))
            for still, view, within in zip(batch, views, seen, strict=True):
                points = view.points_to_image(within)
                reach = np.full_like(points, _CLEARANCE)
                near = overlap_areas(np.hstack([points - reach, 2 * reach]), still.labels.boxes)
                for x, y in rng.permutation(points[~near.any(1)])[:_PER_VIEW]:
                    self.found.append((still, x, y))
