"""What differs between training the detector and the segmenter: the batch and the loss."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from detectors.anchors import anchor_grid
from detectors.crops import Crop
from detectors.networks.arfc_wahnet.network import soft_iou_loss
from detectors.networks.irwt_yolo.loss import Targets, detection_loss, imitation_loss
from detectors.training import scenery
from detectors.training.corpus import Corpus
from detectors.training.mask_samples import search_crop, target_crop
from detectors.training.mining import Mistakes
from detectors.training.mosaics import MosaicMaker
from detectors.training.recipe import Recipe
from detectors.training.same_camera import same_camera_cut
from sources.errors import InputError
from sources.frame import Image
from sources.labels import Labels, Mask

Forward = Callable[[Tensor], tuple[Tensor, ...]]  # takes 8-bit pictures, from any device
Batch = Sequence[Tensor]  # 8-bit pictures (B, C, H, W), then their labels

_MINING_SCORE = 0.2


class Task(Protocol):
    def draw(self, rng: Generator) -> Batch:
        """May run in another process, so it changes nothing."""

    def loss(self, forward: Forward, batch: Batch) -> Tensor: ...

    def review(self, forward: Forward, rng: Generator) -> None:
        """Look for what the network gets wrong, to show it more often."""


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    """From arrays of (H, W) or (C, H, W)."""
    return torch.from_numpy(np.stack(arrays).reshape(len(arrays), -1, *arrays[0].shape[-2:]))


def _mistakes(recipe: Recipe, corpus: Corpus) -> Mistakes:
    multiple = recipe.shape.multiple
    side = Crop.whole((scenery.SIDE,) * 2, multiple, least=2 * multiple).width
    return Mistakes(corpus, side, makes_up_scenes=recipe.cameras == "any")


class DetectionTask:
    def __init__(
        self, recipe: Recipe, corpus: Corpus, device: torch.device, teacher: Forward | None = None
    ) -> None:
        self._recipe, self._corpus, self._teacher = recipe, corpus, teacher
        self._mistakes = _mistakes(recipe, corpus)
        self._mosaics = MosaicMaker(corpus, self._mistakes, recipe.pasted, recipe.shape.channels)
        side = recipe.image_size
        self._anchors = torch.tensor(anchor_grid(side, side), device=device)

    def _picture(self, rng: Generator) -> tuple[Image, Labels]:
        side, pasted = self._recipe.image_size, self._recipe.pasted
        if self._recipe.cameras == "same":
            return same_camera_cut(self._corpus, self._mistakes, side, pasted, rng)
        return self._mosaics.make(side, rng)

    def draw(self, rng: Generator) -> Batch:
        images, labels = zip(*(self._picture(rng) for _ in range(self._recipe.batch)), strict=True)
        boxes = np.concatenate([each.boxes for each in labels])
        columns = (
            np.repeat(np.arange(len(labels)), [len(each.boxes) for each in labels]),
            np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
            np.concatenate([each.classes for each in labels]),
        )
        return _stacked(images), *map(torch.from_numpy, columns)

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        images, *labels = batch
        taught = self._teacher(images) if self._teacher else None
        logits, bins = outputs = forward(images)
        loss = detection_loss(logits, bins, self._anchors, Targets(*labels))
        return (
            loss.lerp(imitation_loss(outputs, taught), self._recipe.imitation) if taught else loss
        )

    def review(self, forward: Forward, rng: Generator) -> None:
        def find(planes: np.ndarray) -> list[np.ndarray]:
            logits = forward(torch.from_numpy(planes[:, : self._recipe.shape.channels]))[0]
            fired = logits.float().sigmoid().sum(2) > _MINING_SCORE
            return [anchor_grid(*planes.shape[2:])[each, :2] for each in fired.cpu().numpy()]

        self._mistakes.search(find, rng)


class SegmentationTask:
    def __init__(self, recipe: Recipe, corpus: Corpus) -> None:
        self._recipe, self._corpus, self._mistakes = recipe, corpus, _mistakes(recipe, corpus)

    def _picture(self, rng: Generator) -> tuple[Image, Mask]:
        recipe = self._recipe
        if not recipe.whole_images:
            return target_crop(self._corpus, recipe.pasted, rng)
        if recipe.cameras == "any":
            return search_crop(self._corpus, recipe.image_size, rng)
        image, labels = same_camera_cut(
            self._corpus, self._mistakes, recipe.image_size, recipe.pasted, rng
        )
        if labels.mask is None:
            raise InputError("`cameras: same` needs masks for every image; add them, or remove it")
        return image, labels.mask

    def draw(self, rng: Generator) -> Batch:
        made = [self._picture(rng) for _ in range(self._recipe.batch)]
        return [_stacked(arrays) for arrays in zip(*made, strict=True)]

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        logits, masks = forward(batch[0])[0].float(), batch[1].float()
        # SoftIoU alone is ruled by the largest targets, and has little gradient at the start.
        entropy = nn.functional.binary_cross_entropy_with_logits(logits, masks)
        each = torch.vmap(soft_iou_loss)(logits, masks).mean()
        return (soft_iou_loss(logits, masks) + each) / 2 + entropy

    def review(self, forward: Forward, rng: Generator) -> None:
        """Every crop is already on something worth learning."""
