"""The training data, held in memory and indexed for balanced sampling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from detectors.training.matting import Matte, lift, lift_by_mask
from detectors.training.recipe import DataSet
from sources.datasets import clip_stills, open_stills
from sources.datasets.refined import read_refined
from sources.datasets.stills import Still
from sources.errors import InputError
from sources.labels import as_boxes
from sources.simulator import CYCLE_SECONDS, SIMULATOR, SimulatedCamera

Item = TypeVar("Item")

_SIMULATED_SEEDS = range(1000, 1060)  # the demo and the tests use seeds below these
_SIMULATED_PAST = (3, 9, 18, 30, 45)  # frames back, whose mean stands for the background
_RARE_VIEW_POWER = 0.5
_MAX_MATTE_SIDE = 160
_CLEAN_CLARITY = 14  # below this, a matte would carry pieces of its background with it


@dataclass(frozen=True)
class Target:
    still: Still
    box: np.ndarray
    kind: int
    matte: Matte | None


def _view(box: np.ndarray) -> tuple[int, int]:
    """Its size and its shape, coarsely."""
    width, height = np.log(np.maximum(box[2:], 1))
    return round(2.5 * width), round(3 * (width - height))


def _matte(still: Still, box: np.ndarray) -> Matte | None:
    if not 0 < min(box[2:]) <= max(box[2:]) <= _MAX_MATTE_SIDE:
        return None
    plain = lift(still.image, box)  # where it works, it keeps the faint parts that a mask drops
    if still.labels.mask is None or (plain and plain.clarity > _CLEAN_CLARITY):
        return plain
    return lift_by_mask(still.image, box, still.labels.mask) or plain


def _refined(stills: Iterator[Still], folder: Path) -> Iterator[Still]:
    """Those whose every target has a model-labelled box and mask, with these as their labels."""
    by_name = read_refined(folder)
    for still in stills:
        outlines = by_name.get(still.name, [])
        masks = [(each.corner, each.mask) for each in outlines if each.mask is not None]
        if len(masks) != len(still.labels.boxes):
            continue
        whole = np.zeros(still.image.shape, bool)
        for (x, y), mask in masks:
            place = whole[y : y + mask.shape[0], x : x + mask.shape[1]]
            if place.shape != mask.shape:
                raise InputError(f"{folder}: does not fit {still.name}; refine these images")
            place |= mask
        boxes = as_boxes([each.box for each in outlines])
        yield replace(still, labels=replace(still.labels, boxes=boxes, mask=whole))


@dataclass
class Collection:
    """One data set. Targets are listed by class and view, so that rare ones can be favoured."""

    stills: list[Still] = field(default_factory=list)
    held_out: list[Still] = field(default_factory=list)
    targets: dict[int, dict[tuple[int, int], list[Target]]] = field(default_factory=dict)

    def add(self, still: Still, loose_boxes: bool) -> None:
        mattes = [_matte(still, box) for box in still.labels.boxes]
        if loose_boxes:
            if not all(mattes):
                return
            tight = as_boxes([matte.tight_box() for matte in mattes if matte])
            still = replace(still, labels=replace(still.labels, boxes=tight))
        self.stills.append(still)
        for box, kind, matte in zip(still.labels.boxes, still.labels.classes, mattes, strict=True):
            clean = matte if matte and matte.clarity > _CLEAN_CLARITY else None
            views = self.targets.setdefault(int(kind), defaultdict(list))
            views[_view(box)].append(Target(still, box, int(kind), clean))


def choose(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _choose_by(shares: np.ndarray, items: Sequence[Item], rng: np.random.Generator) -> Item:
    bounds = shares.cumsum()
    return items[np.searchsorted(bounds, rng.random() * bounds[-1], "right")]


def _simulated_stills() -> Iterator[Still]:
    for seed in _SIMULATED_SEEDS:
        camera = SimulatedCamera(seed, 384, 320, drones=2, birds=3)
        for cycle in range(8):
            index = round((cycle * CYCLE_SECONDS + 2 + cycle / 2) * camera.fps)
            past = [camera.render(index - back)[0] for back in _SIMULATED_PAST]
            background = np.rint(np.mean(past, axis=0)).astype(np.uint8)
            yield Still(f"{seed}/{index}", *camera.render(index), background)


def read_collection(data_set: DataSet, root: Path, backgrounds: bool) -> Collection:
    path = root / data_set.path
    if data_set.path == SIMULATOR:
        stills = _simulated_stills()
    else:
        stills = open_stills(path, "train") or clip_stills(path, data_set.every, backgrounds)
    if data_set.refined:
        stills = _refined(stills, root / data_set.refined)
    collection = Collection()
    for count, still in enumerate(stills, 1):
        if len(collection.held_out) < int(count * data_set.held_out):
            collection.held_out.append(still)
        else:
            collection.add(still, data_set.loose_boxes and not data_set.refined)
    if not collection.stills:
        raise InputError(f"{path}: holds no labelled images; see docs/datasets.md for the layouts")
    return collection


class Corpus:
    read = staticmethod(read_collection)

    def __init__(self, data_sets: Sequence[DataSet], root: Path, backgrounds: bool = False) -> None:
        self._collections = [self.read(data_set, root, backgrounds) for data_set in data_sets]
        self.held_out = [still for each in self._collections for still in each.held_out]
        self._shares = np.array([data_set.share for data_set in data_sets])
        self._target_shares = self._shares * [bool(each.targets) for each in self._collections]
        if not self._target_shares.any():
            raise InputError(f"{root}: the recipe's data has no labelled targets; add some")

    def random_still(self, rng: np.random.Generator) -> Still:
        return choose(_choose_by(self._shares, self._collections, rng).stills, rng)

    def random_target(self, rng: np.random.Generator) -> Target:
        by_class = _choose_by(self._target_shares, self._collections, rng).targets
        views = list(choose(list(by_class.values()), rng).values())
        # An airliner side-on, or a gull close up, was seldom filmed, yet must be known as well.
        shares = np.array([len(view) ** _RARE_VIEW_POWER for view in views])
        return choose(_choose_by(shares, views, rng), rng)
