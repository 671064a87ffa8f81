"""The two blocks that IRWT-YOLO keeps from its baseline: C2f and SPPF."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ConvNorm


class C2f(nn.Module):
    """Half of the channels pass through residual bottlenecks; every step's output is merged."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        half = outputs // 2
        self.bypass = ConvNorm(inputs, half)
        self.enter = ConvNorm(inputs, half)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(ConvNorm(half, half, 3), ConvNorm(half, half, 3)) for _ in range(depth)
        )
        self.merge = ConvNorm((2 + depth) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        taps = [self.bypass(x), self.enter(x)]
        for bottleneck in self.bottlenecks:
            taps.append(taps[-1] + bottleneck(taps[-1]))
        return self.merge(torch.cat(taps, dim=1))


class SPPF(nn.Module):
    """A pyramid of three successive 5x5 max-pools."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = ConvNorm(channels, channels // 2)
        self.merge = ConvNorm(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        taps = [self.enter(x)]
        for _ in range(3):
            taps.append(functional.max_pool2d(taps[-1], 5, 1, 2))
        return self.merge(torch.cat(taps, dim=1))
