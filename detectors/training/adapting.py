"""Fine-tunes a detector to a site, without the data that it was first trained on.

The starting weights are the teacher. Their answers are the labels, except on a target that has a
verdict, so nothing changes but what must.
"""

from pathlib import Path

import torch
from torch import Tensor

from detectors.networks.irwt_yolo.loss import Targets, imitation_loss
from detectors.presets import DetectorShape
from detectors.training.corpus import Corpus
from detectors.training.loop import Run
from detectors.training.recipe import Recipe
from detectors.training.site_corpus import VERDICT_CLASSES
from detectors.training.tasks import Batch, DetectionTask, Forward, Task
from detectors.weights import SHIPPED_DETECTOR, Weights, load_weights
from sources.errors import InputError
from sources.labels import CLASSES, DRONE, UNKNOWN_CLASS

_MEANINGS = {"drone": ["drone"], "bird": ["bird"], "aircraft": ["airplane", "helicopter"]}
_REACH = 4.0  # px beyond a box, and half a stride more, within which anchors answer for its target
_SURE = 1 - 1e-4
_SHORTFALL_WEIGHT = 4.0  # losing a drone costs this many times what overrating it does


def _anchors_on(targets: Targets, which: Tensor, anchors: Tensor, images: int) -> Tensor:
    """(B, A, 1): whether each anchor is on one of the targets chosen."""
    corners, reach = targets.corners[which, None], _REACH + anchors[:, 2:] / 2
    places = anchors[:, :2]
    near = ((places >= corners[..., :2] - reach) & (places <= corners[..., 2:] + reach)).all(2)
    counts = anchors.new_zeros(images, len(anchors))
    return counts.index_add(0, targets.images[which], near.float())[..., None] > 0


@torch.no_grad()
def corrected(taught: Tensor, logits: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
    """The scores to learn: the teacher's logits, put right by the verdicts."""
    scores, answers = taught.float().sigmoid(), logits[..., DRONE].float().sigmoid()
    wanted, kept = scores.clone(), scores.clone()
    # What has no label may be like the false targets, so it may come to look less like a drone.
    wanted[..., DRONE] = scores[..., DRONE].minimum(answers)
    for verdict, kind in VERDICT_CLASSES.items():
        meant = scores.new_tensor([name in _MEANINGS.get(verdict, []) for name in CLASSES])
        shares = scores * meant / (scores * meant).sum(2, keepdim=True).clamp(min=1e-20)
        on = _anchors_on(targets, targets.classes == kind, anchors, len(scores))
        wanted = torch.where(on, shares * scores.sum(2, keepdim=True).clamp(max=_SURE), wanted)
    rehearsed = _anchors_on(targets, targets.classes >= UNKNOWN_CLASS, anchors, len(scores))
    # Not on a bird, which would drift towards being a drone.
    shortfall = (scores[..., DRONE] - answers).relu() * (scores.argmax(2) == DRONE)
    kept[..., DRONE] += (_SHORTFALL_WEIGHT - 1) * shortfall
    return torch.where(rehearsed, kept.clamp(max=_SURE), wanted)


class AdaptationTask(DetectionTask):
    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        assert self._teacher is not None
        images, *labels = batch
        with torch.no_grad():
            taught, their_bins = self._teacher(images)
        outputs = forward(images)
        wanted = corrected(taught, outputs[0], self._anchors, Targets(*labels))
        return imitation_loss(outputs, (wanted.logit(), their_bins))


class AdaptingRun(Run):
    """Its network is whatever the starting weights' is."""

    def __init__(
        self,
        recipe: Recipe,
        folder: Path,
        device: torch.device,
        start: Weights | None = None,
        teacher: Weights | None = None,
    ) -> None:
        start = start or load_weights(SHIPPED_DETECTOR)
        shape = start.header.shape
        if not isinstance(shape, DetectorShape):
            raise InputError(f"{start.path}: not a detector; only that can be adapted")
        # Every figure is pasted, and nothing is mined: the verdicts say what the mistakes are.
        adapting = recipe.model_copy(update={"pasted": 1, "mine_every": 0}).shaped_like(shape)
        super().__init__(adapting, folder, device, start, teacher or start)

    def _task(self, corpus: Corpus) -> Task:
        assert self._teacher is not None
        self._network.eval()  # the batch norms keep the statistics of the original data
        return AdaptationTask(self.recipe, corpus, self._device, self._forward(self._teacher))
