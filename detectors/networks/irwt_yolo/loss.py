"""Task-aligned assignment and the detection loss, adapted to boxes of a few pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from detectors.anchors import FIRST_BIN, STRIDES
from sources.labels import UNKNOWN_CLASS

TOP_ANCHORS, ALPHA, BETA = 10, 0.5, 6.0
BOX_GAIN, CLASS_GAIN, BIN_GAIN = 7.5, 1.0, 1.5
MIN_CANDIDATE_SIDE = 8.0  # px; a smaller box is widened to this, so it always holds anchors
WASSERSTEIN_SCALE = 12.0  # px
_TAUGHT_SCORE, _TAUGHT_BIN_GAIN = 0.05, 3.0


@dataclass(frozen=True)
class Targets:
    """Every target of a batch."""

    images: Tensor  # (G,) the index of each one's image
    corners: Tensor  # (G, 4) left, top, right, bottom
    classes: Tensor  # (G,)


def decode_corners(bins: Tensor, anchors: Tensor) -> Tensor:
    """Bin logits (N, 4 * bins) at anchors (N, 3) to left, top, right and bottom."""
    shares = bins.unflatten(1, (4, -1)).softmax(2)
    steps = torch.arange(shares.shape[2], device=bins.device) + FIRST_BIN
    reach = (shares * steps).sum(2) * anchors[:, 2:]
    return torch.cat([anchors[:, :2] - reach[:, :2], anchors[:, :2] + reach[:, 2:]], dim=1)


def _centres_and_sizes(corners: Tensor) -> tuple[Tensor, Tensor]:
    return (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]).clamp(min=1e-3)


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    (centre_a, size_a), (centre_b, size_b) = _centres_and_sizes(first), _centres_and_sizes(second)
    inner, outer = torch.minimum(first, second), torch.maximum(first, second)
    overlap = (inner[:, 2:] - outer[:, :2]).clamp(min=0).prod(1)
    iou = overlap / (size_a.prod(1) + size_b.prod(1) - overlap)
    diagonal = (outer[:, 2:] - inner[:, :2]).square().sum(1) + 1e-6
    tilt = torch.atan2(size_a[:, 0], size_a[:, 1]) - torch.atan2(size_b[:, 0], size_b[:, 1])
    aspect = (2 / torch.pi * tilt).square()
    trade_off = (aspect / (1 - iou + aspect + 1e-6)).detach()
    return iou - (centre_a - centre_b).square().sum(1) / diagonal - trade_off * aspect


def similarity(first: Tensor, second: Tensor) -> Tensor:
    """The mean of CIoU and the normalised Wasserstein likeness, which stays smooth at 5 px."""
    (centre_a, size_a), (centre_b, size_b) = _centres_and_sizes(first), _centres_and_sizes(second)
    gap = torch.cat([centre_a - centre_b, (size_a - size_b) / 2], dim=1)
    wasserstein = torch.exp(-(gap.square().sum(1) + 1e-6).sqrt() / WASSERSTEIN_SCALE)
    return (complete_iou(first, second) + wasserstein) / 2


@torch.no_grad()
def assign(
    logits: Tensor, bins: Tensor, anchors: Tensor, targets: Targets
) -> tuple[Tensor, Tensor, Tensor]:
    """For each positive: its target, its anchor and the score that it should predict."""
    centres, sizes = _centres_and_sizes(targets.corners)
    half = sizes.clamp(min=MIN_CANDIDATE_SIDE) / 2
    candidate = anchors[:, 2] <= sizes.amax(1, keepdim=True).clamp(min=STRIDES[0])
    for axis in (0, 1):
        candidate &= (anchors[:, axis] - centres[:, axis, None]).abs() <= half[:, axis, None]
    target, anchor = candidate.nonzero(as_tuple=True)
    image = targets.images[target]
    predicted = decode_corners(bins[image, anchor].float(), anchors[anchor])
    fit = similarity(predicted, targets.corners[target]).clamp(min=0.01)
    # The summed score, since a dot's class is often unknowable though its presence is not.
    score = logits[image, anchor].float().sigmoid().sum(1).clamp(1e-6, 1)
    alignment = score**ALPHA * fit**BETA

    table = torch.zeros(candidate.shape, device=logits.device)
    table[target, anchor] = alignment
    leaders = table.topk(min(TOP_ANCHORS, len(anchors)), dim=1).values
    chosen = alignment >= leaders[target, -1]
    # An anchor that two targets choose goes to the one it fits better.
    cell = image * len(anchors) + anchor
    best_in_cell = table.new_zeros(len(logits) * len(anchors))
    chosen &= fit == best_in_cell.scatter_reduce(0, cell, fit * chosen, "amax")[cell]
    best_fit = table.new_zeros(len(centres)).scatter_reduce(0, target, fit, "amax")
    quality = alignment / leaders[target, 0] * best_fit[target]
    return target[chosen], anchor[chosen], quality[chosen]


def _bin_loss(bins: Tensor, anchors: Tensor, corners: Tensor) -> Tensor:
    """Distribution focal loss: cross-entropy against the two bins beside each true distance."""
    log_shares = bins.unflatten(1, (4, -1)).log_softmax(2)
    count = log_shares.shape[2]
    reach = torch.cat([anchors[:, :2] - corners[:, :2], corners[:, 2:] - anchors[:, :2]], dim=1)
    place = (reach / anchors[:, 2:] - FIRST_BIN).clamp(0, count - 1)
    wanted = (1 - (place[..., None] - torch.arange(count, device=bins.device)).abs()).clamp(min=0)
    return -(wanted * log_shares).sum(2).mean(1)


def detection_loss(logits: Tensor, bins: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
    target, anchor, quality = assign(logits, bins, anchors, targets)
    image, classes, corners = (
        values[target] for values in (targets.images, targets.classes, targets.corners)
    )
    logits = logits.float()
    # A target of unknown class teaches presence only: the network's own guess shares the score.
    guess = functional.logsigmoid(logits[image, anchor].detach()).softmax(1)
    known = functional.one_hot(classes.clamp(min=0), logits.shape[2])
    wanted = torch.zeros_like(logits)
    shares = torch.where(classes[:, None] == UNKNOWN_CLASS, guess, known)
    wanted[image, anchor] = shares * quality[:, None]
    class_loss = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")

    chosen_bins, chosen_anchors = bins[image, anchor].float(), anchors[anchor]
    box_loss = 1 - similarity(decode_corners(chosen_bins, chosen_anchors), corners)
    placement = BOX_GAIN * box_loss + BIN_GAIN * _bin_loss(chosen_bins, chosen_anchors, corners)
    return (CLASS_GAIN * class_loss + (placement * quality).sum()) / quality.sum().clamp(min=1)


def imitation_loss(outputs: tuple[Tensor, ...], taught: tuple[Tensor, ...]) -> Tensor:
    """How far logits and bins are from a teacher's. Its boxes count where it sees a target."""
    logits, wanted = outputs[0].float(), taught[0].float().sigmoid()
    class_loss = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
    scores = wanted.sum(2)
    seen = (scores > _TAUGHT_SCORE).nonzero(as_tuple=True)
    bins, their_bins = (each[1][seen].float().unflatten(1, (4, -1)) for each in (outputs, taught))
    bin_loss = -(their_bins.softmax(2) * bins.log_softmax(2)).sum(2).mean(1)
    total = CLASS_GAIN * class_loss + _TAUGHT_BIN_GAIN * (bin_loss * scores[seen]).sum()
    return total / scores[seen].sum().clamp(min=1)
