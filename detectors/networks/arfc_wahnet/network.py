"""ARFC-WAHNet's encoder and decoder, and its loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.arfc_wahnet.gmea import GMEA
from detectors.networks.arfc_wahnet.hlff import HLFF
from detectors.networks.arfc_wahnet.mrffi import MRFFIConv
from detectors.networks.arfc_wahnet.wfed import WFED
from detectors.presets import SegmenterShape

NOISE_FLOOR = 2.0  # grey levels; keeps the noise of an empty sky from being stretched to a target


def stage(inputs: int, outputs: int, rounds: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for count in [inputs] + [outputs] * (rounds - 1):
        layers += [MRFFIConv(count, outputs), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


def standardised(images: Tensor) -> Tensor:
    """Remove each image's level and gain: an outline depends on neither."""
    spread = images.float() - images.float().mean((2, 3), keepdim=True)
    deviation = (spread * spread).mean((2, 3), keepdim=True).sqrt()
    return (spread / (deviation + NOISE_FLOOR)).to(images.dtype)


class ArfcWahnet(nn.Module):
    def __init__(self, shape: SegmenterShape) -> None:
        super().__init__()
        steps = list(pairwise(shape.widths))
        self.encoders = nn.ModuleList(
            stage(inputs, outputs, shape.rounds) for inputs, outputs in pairwise((1, *shape.widths))
        )
        self.downsamplers = nn.ModuleList(WFED(width) for width, _ in steps)
        self.skips = nn.ModuleList(HLFF(width, deeper) for width, deeper in steps)
        self.decoders = nn.ModuleList(
            nn.Sequential(stage(width + deeper, width, shape.rounds), GMEA(width))
            for width, deeper in steps
        )
        self.output = nn.Conv2d(shape.widths[0], 1, 1)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """Grey levels (B, 1, H, W) to mask logits of the same shape."""
        levels = [self.encoders[0](standardised(images))]
        for level, downsample in enumerate(self.downsamplers):
            levels.append(self.encoders[level + 1](downsample(levels[level])))
        x = levels[-1]
        for level in reversed(range(len(self.decoders))):
            skip = self.skips[level](levels[level], levels[level + 1])
            enlarged = functional.interpolate(x, scale_factor=2.0, mode="bilinear")
            x = self.decoders[level](torch.cat([skip, enlarged], dim=1))
        return (self.output(x),)


def soft_iou_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """One minus equation 24, pooled over the batch."""
    probabilities = logits.float().sigmoid()
    overlap = (probabilities * masks).sum()
    return 1 - (overlap + 1) / (probabilities.sum() + masks.sum() - overlap + 1)
