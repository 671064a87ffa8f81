"""IRWT-YOLO's first layer, which takes grey levels: a frame and, with motion, its background."""

import torch
from torch import Tensor, nn

from detectors.networks.layers import ConvNorm
from detectors.presets import DetectorShape

CHANGE_GAIN = 4.0  # a dim mover differs from its background by only a few grey levels


class Centred(nn.Module):
    """Scales grey levels of 0 to 255 to about -2 to 2, without rounding error in bfloat16."""

    def forward(self, levels: Tensor) -> Tensor:
        return (levels - 128) / 64


class FrameAndChange(Centred):
    def __init__(self, clipped: bool) -> None:
        super().__init__()
        self.clipped = clipped

    def forward(self, levels: Tensor) -> Tensor:
        both = super().forward(levels)
        frame, change = both[:, :1], (both[:, :1] - both[:, 1:]) * CHANGE_GAIN
        return torch.cat([frame, change.clamp(-2, 2) if self.clipped else change], dim=1)


class Stem(ConvNorm):
    def __init__(self, shape: DetectorShape) -> None:
        super().__init__(shape.channels, shape.stem, 3, 2)
        self.prepare = FrameAndChange(shape.clipped_change) if shape.motion else Centred()
        with torch.no_grad():
            # A target is a few grey levels above its surroundings: start from contrast filters.
            contrast = self.conv.weight[2:, :1]
            contrast -= contrast.mean((2, 3), keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.prepare(x))

    def folded(self) -> nn.Module:
        conv, prepare = self.merged_conv(), self.prepare
        if isinstance(prepare, FrameAndChange) and not prepare.clipped:
            change = conv.weight[:, 1] * CHANGE_GAIN
            conv.weight[:, 0] += change
            conv.weight[:, 1], prepare = -change, Centred()
        return nn.Sequential(prepare, conv, self.activation)
