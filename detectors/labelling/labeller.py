"""Gives each published box to SAM or ARFC-WAHNet, and keeps the first plausible mask."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np

from detectors.backends import Backend
from detectors.crops import Crop, mask_crop
from detectors.labelling.patches import Patch
from detectors.labelling.plausibility import Implausible, checked_arfc, checked_sam
from sources.datasets.refined import Entry, Method, Target
from sources.datasets.stills import Still
from sources.frame import Image
from sources.labels import Mask

if TYPE_CHECKING:
    from detectors.labelling.sam import TiledSam

_MAX_POINT_SIDE = 5  # SAM finds no shape in a target this small
_BLUR = 1  # pixels between a mask and its box, as Anti-UAV draws them


@dataclass
class Job:
    """One still's targets. Each is rejected until a mask is found for it."""

    entry: Entry
    patches: list[Patch | None]
    # The targets that SAM has yet to see, with ARFC-WAHNet's masks of them.
    waiting: dict[int, Mask | None] = field(default_factory=dict)

    def offer(
        self, n: int, method: Method, masks: Sequence[Mask], check: Callable[[Mask, Patch], Mask]
    ) -> Mask | None:
        """Takes the first mask that passes the check."""
        target, patch, reasons = self.entry.targets[n], self.patches[n], []
        assert patch
        for mask in masks:
            try:
                mask = check(mask, patch)
            except Implausible as reason:
                reasons.append(str(reason))
            else:
                _adopt(target, method, mask, patch.crop)
                return mask
        target.refusals[method] = reasons[0]
        return None


def _adopt(target: Target, method: Method, mask: Mask, crop: Crop) -> None:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    x, y = int(crop.left) + left, int(crop.top) + top
    digits = mask[top : top + height, left : left + width].astype(np.uint8) + ord("0")
    target.method, target.corner = method, (x, y)
    target.mask = [row.tobytes().decode() for row in digits]
    target.box = (x - _BLUR, y - _BLUR, width + 2 * _BLUR, height + 2 * _BLUR)


def _point_like(target: Target) -> bool:
    return target.mask is not None and max(len(target.mask), len(target.mask[0])) <= _MAX_POINT_SIDE


def patches_of(still: Still) -> list[Patch | None]:
    return [Patch.around(still.image, box) for box in still.labels.boxes]


class Labeller:
    """Targets wait until they fill a pass of SAM, so stills do not finish in order."""

    def __init__(self, arfc: Backend, sam: "TiledSam | None") -> None:
        self._arfc, self._sam = arfc, sam
        self._queues: dict[int, list[tuple[Job, int, Patch]]] = defaultdict(list)  # by grid

    def add(self, still: Still, use_sam: bool) -> Iterator[Job]:
        """The jobs that are finished now."""
        boxes = [tuple(round(value, 2) for value in box) for box in still.labels.boxes.tolist()]
        targets = [Target(method="rejected", published=box, box=box) for box in boxes]
        job = Job(Entry(name=still.name, targets=targets), patches_of(still))
        for n, patch in enumerate(job.patches):
            if patch is None:
                continue
            # ARFC-WAHNet goes first, as it is cheap and tells which targets are points.
            mask = job.offer(n, "arfc-wahnet", [self._arfc_mask(still.image, patch)], checked_arfc)
            if self._sam and use_sam and not _point_like(targets[n]):
                job.waiting[n] = mask
                self._queues[self._sam.grid(patch)].append((job, n, patch))
        if not job.waiting:
            yield job
        for grid, queue in self._queues.items():
            while len(queue) >= grid**2:
                yield from self._run_sam(grid)

    def finish(self) -> Iterator[Job]:
        for grid, queue in self._queues.items():
            if queue:
                yield from self._run_sam(grid)

    def _arfc_mask(self, image: Image, patch: Patch) -> Mask:
        here = patch.crop
        seen = mask_crop(patch.box + np.array([here.left, here.top, 0, 0]))
        logits = self._arfc(seen.cut(image)[None, None])[0][0, 0]
        left, top = (here.left - seen.left) / seen.step, (here.top - seen.top) / seen.step
        return Crop(left, top, patch.side, patch.side, 1 / seen.step).cut(logits) > 0

    def _run_sam(self, grid: int) -> Iterator[Job]:
        assert self._sam
        batch = self._queues[grid][: grid**2]
        del self._queues[grid][: grid**2]
        answers = self._sam.masks([patch for _, _, patch in batch], grid)
        for (job, n, _), masks in zip(batch, answers, strict=True):
            job.offer(n, "sam", masks, partial(checked_sam, arfc=job.waiting.pop(n)))
            if not job.waiting:
                yield job
