"""What differs between training the detector and the segmenter: the batch and the loss."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from detectors.anchors import anchor_grid
from detectors.networks.arfc_wahnet.network import soft_iou_loss
from detectors.networks.irwt_yolo.loss import Targets, detection_loss
from detectors.training import scenery
from detectors.training.corpus import Corpus
from detectors.training.mask_samples import search_crop, target_crop
from detectors.training.mosaics import MosaicMaker
from detectors.training.recipe import Recipe
from sources.datasets.stills import Still
from sources.labels import overlap_areas

Forward = Callable[[Tensor], tuple[Tensor, ...]]

_MINED_STILLS, _RESHAPED_STILLS, _CLOUDSCAPES = 80, 450, 100
_MINED_PER_STILL = 2
_MINING_SCORE = 0.2
_MINING_CLEARANCE = 8  # px round a label within which a detection is not a mistake


class Task(Protocol):
    def loss(self, forward: Forward, rng: Generator) -> Tensor:
        """Draw a batch and return its loss."""

    def review(self, network: nn.Module, rng: Generator) -> None:
        """Look for what the network gets wrong, to show it more often."""


def _batch(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """From arrays of (H, W) or (C, H, W)."""
    stacked = np.stack(arrays).reshape(len(arrays), -1, *arrays[0].shape[-2:])
    return torch.from_numpy(stacked).to(device).float()


class DetectionTask:
    def __init__(self, recipe: Recipe, corpus: Corpus, device: torch.device) -> None:
        self._recipe, self._corpus, self._device = recipe, corpus, device
        self._mosaics = MosaicMaker(corpus, recipe.pasted, recipe.shape.channels)
        side = recipe.image_size
        self._anchors = torch.tensor(anchor_grid(side, side), device=device)

    def loss(self, forward: Forward, rng: Generator) -> Tensor:
        made = [self._mosaics.make(self._recipe.image_size, rng) for _ in range(self._recipe.batch)]
        images, labels = zip(*made, strict=True)
        boxes = np.concatenate([each.boxes for each in labels])
        columns = (
            np.repeat(np.arange(len(labels)), [len(each.boxes) for each in labels]),
            np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
            np.concatenate([each.classes for each in labels]),
        )
        targets = Targets(*(torch.from_numpy(column).to(self._device) for column in columns))
        logits, bins = forward(_batch(images, self._device))
        return detection_loss(logits, bins, self._anchors, targets)

    def _make_up_scenes(self, rng: Generator) -> list[Still]:
        stills = (self._corpus.random_still(rng) for _ in range(_RESHAPED_STILLS))
        scenes = [scene for still in stills if (scene := scenery.reshaped(still, rng))]
        return scenes + [scenery.cloudscape(rng) for _ in range(_CLOUDSCAPES)]

    @torch.no_grad()
    def review(self, network: nn.Module, rng: Generator) -> None:
        multiple = self._recipe.shape.multiple
        made_up = self._mosaics.made_up = self._make_up_scenes(rng)
        for still in made_up + [self._corpus.random_still(rng) for _ in range(_MINED_STILLS)]:
            height, width = (side // multiple * multiple for side in still.image.shape)
            if min(height, width) < 2 * multiple:
                continue
            past = still.image if still.background is None else still.background
            planes = np.stack([still.image, past])[: self._recipe.shape.channels, :height, :width]
            logits = network(_batch([planes], self._device))[0][0]
            scores = logits.float().sigmoid().sum(1).cpu().numpy()
            fired = np.flatnonzero(scores > _MINING_SCORE)
            points = anchor_grid(height, width)[fired, :2]
            reach = np.full_like(points, _MINING_CLEARANCE)
            near = overlap_areas(np.hstack([points - reach, 2 * reach]), still.labels.boxes)
            for x, y in rng.permutation(points[~near.any(1)])[:_MINED_PER_STILL]:
                self._mosaics.mistakes.append((still, x, y))


class SegmentationTask:
    def __init__(self, recipe: Recipe, corpus: Corpus, device: torch.device) -> None:
        self._recipe, self._corpus, self._device = recipe, corpus, device

    def loss(self, forward: Forward, rng: Generator) -> Tensor:
        recipe = self._recipe
        made = [
            search_crop(self._corpus, recipe.image_size, rng)
            if recipe.whole_images
            else target_crop(self._corpus, recipe.pasted, rng)
            for _ in range(recipe.batch)
        ]
        images, masks = (_batch(arrays, self._device) for arrays in zip(*made, strict=True))
        logits = forward(images)[0].float()
        # SoftIoU alone is ruled by the largest targets, and has little gradient at the start.
        entropy = nn.functional.binary_cross_entropy_with_logits(logits, masks)
        each = torch.vmap(soft_iou_loss)(logits, masks).mean()
        return (soft_iou_loss(logits, masks) + each) / 2 + entropy

    def review(self, network: nn.Module, rng: Generator) -> None:
        """Every crop is already centred on something worth learning."""
