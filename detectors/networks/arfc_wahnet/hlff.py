"""HLFF: a skip connection that fuses its level with the next deeper one (equations 17, 18)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ChannelNorm, depthwise


class HLFF(nn.Module):
    def __init__(self, low_channels: int, high_channels: int) -> None:
        super().__init__()
        pair = low_channels // 2
        self.match = nn.Conv2d(high_channels, low_channels, 1)
        self.groups = nn.ModuleList(
            nn.Sequential(ChannelNorm(pair), depthwise(pair, 3, dilation))
            for dilation in (1, 2, 5, 7)
        )
        self.merge = nn.Sequential(ChannelNorm(4 * pair), nn.Conv2d(4 * pair, low_channels, 1))

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        high = functional.interpolate(self.match(high), scale_factor=2.0, mode="bilinear")
        quarters = zip(self.groups, high.chunk(4, dim=1), low.chunk(4, dim=1), strict=True)
        return self.merge(torch.cat([fuse(torch.cat(pair, 1)) for fuse, *pair in quarters], 1))
