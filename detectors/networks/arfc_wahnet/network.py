"""ARFC-WAHNet's encoder and decoder, and its loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.arfc_wahnet.gmea import GMEA
from detectors.networks.arfc_wahnet.hlff import HLFF
from detectors.networks.arfc_wahnet.mrffi import MRFFIConv
from detectors.networks.arfc_wahnet.wfed import WFED
from detectors.networks.layers import ConvNorm
from detectors.presets import SegmenterShape

NOISE_FLOOR = 2.0  # grey levels; keeps the noise of an empty sky from being stretched to a target


def stage(inputs: int, outputs: int, shape: SegmenterShape) -> nn.Sequential:
    layers: list[nn.Module] = []
    for count in [inputs] + [outputs] * (shape.rounds - 1):
        conv = nn.Conv2d(count, outputs, 3, padding=1) if shape.plain else MRFFIConv(count, outputs)
        layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


def decoder(width: int, deeper: int, shape: SegmenterShape) -> nn.Sequential:
    if shape.narrowed:
        layers = [ConvNorm(width + deeper, width, linear=True), stage(width, width, shape)]
    else:
        layers = [stage(width + deeper, width, shape)]
    return nn.Sequential(*layers, *[] if shape.plain else [GMEA(width, shape.median_stride)])


def standardised(images: Tensor) -> Tensor:
    """Remove each image's level and gain: an outline depends on neither."""
    spread = images.float() - images.float().mean((2, 3), keepdim=True)
    deviation = (spread * spread).mean((2, 3), keepdim=True).sqrt()
    return (spread / (deviation + NOISE_FLOOR)).to(images.dtype)


class ArfcWahnet(nn.Module):
    def __init__(self, shape: SegmenterShape) -> None:
        super().__init__()
        steps, plain = list(pairwise(shape.widths)), shape.plain
        self.encoders = nn.ModuleList(
            stage(inputs, outputs, shape) for inputs, outputs in pairwise((1, *shape.widths))
        )
        self.downsamplers = nn.ModuleList(
            nn.MaxPool2d(2) if plain else WFED(width) for width, _ in steps
        )
        self.skips = nn.ModuleList(HLFF(*step) for step in steps if not plain)
        self.decoders = nn.ModuleList(decoder(*step, shape) for step in steps)
        self.output = nn.Conv2d(shape.widths[0], 1, 1)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """Grey levels (B, 1, H, W) to mask logits of the same shape."""
        levels = [self.encoders[0](standardised(images))]
        for level, downsample in enumerate(self.downsamplers):
            levels.append(self.encoders[level + 1](downsample(levels[level])))
        x = levels[-1]
        for level in reversed(range(len(self.decoders))):
            skip = self.skips[level](*levels[level : level + 2]) if self.skips else levels[level]
            enlarged = functional.interpolate(x, scale_factor=2.0, mode="bilinear")
            x = self.decoders[level](torch.cat([skip, enlarged], dim=1))
        return (self.output(x),)


def soft_iou_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """One minus equation 24, pooled over the batch."""
    probabilities = logits.float().sigmoid()
    overlap = (probabilities * masks).sum()
    return 1 - (overlap + 1) / (probabilities.sum() + masks.sum() - overlap + 1)
