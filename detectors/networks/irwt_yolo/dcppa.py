"""DCPPA: dual convolutions in parallel with patch-aware attention (equations 5 to 9)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ChannelNorm, ConvNorm, squeeze_mlp


class LocalGlobalAttention(nn.Module):
    """Describes each patch, and keeps the descriptions that resemble a learned prompt."""

    def __init__(self, channels: int, patch: int) -> None:
        super().__init__()
        self.patch = patch
        self.describe = nn.Sequential(
            nn.Conv2d(1, channels // 2, patch, stride=patch),
            ChannelNorm(channels // 2),
            nn.Conv2d(channels // 2, channels, 1),
        )
        self.prompt = nn.Parameter(torch.randn(1, channels, 1, 1))
        self.project = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        spare = self.patch - 1  # completes the last patch of a side that does not divide
        patches = self.describe(functional.pad(x.mean(1, keepdim=True), (0, spare, 0, spare)))
        patches = patches * patches.softmax(1)
        unit = functional.normalize(patches, dim=1, eps=1e-4)
        cosine = (unit * functional.normalize(self.prompt, dim=1)).sum(1, keepdim=True)
        kept = self.project(patches * cosine.clamp(0, 1))
        enlarged = functional.interpolate(kept, scale_factor=self.patch, mode="bilinear")
        return enlarged.narrow(2, 0, x.shape[2]).narrow(3, 0, x.shape[3])


class DCPPA(nn.Module):
    def __init__(self, channels: int, context_cells: int | None) -> None:
        super().__init__()
        self.context_cells = context_cells
        self.skip = ConvNorm(channels, channels, linear=True)
        self.patch_branches = nn.ModuleList(LocalGlobalAttention(channels, p) for p in (2, 4))
        self.conv_branches = nn.ModuleList(
            nn.Sequential(*(ConvNorm(channels, channels, 3) for _ in range(depth)))
            for depth in (1, 2, 2)
        )
        self.channel_attention = squeeze_mlp(channels, channels)
        self.spatial_attention = nn.Conv2d(2, 1, 7, padding=3)
        self.finish = nn.Sequential(nn.Dropout2d(0.1), nn.BatchNorm2d(channels), nn.ReLU())

    def context(self, x: Tensor) -> Tensor:
        if self.context_cells is None:
            return x.mean((2, 3), keepdim=True)
        side = self.context_cells
        return functional.avg_pool2d(x, side, 1, side // 2, count_include_pad=False)

    def forward(self, x: Tensor) -> Tensor:
        total = skip = self.skip(x)
        for branch in self.patch_branches:
            total = total + branch(skip)
        for branch in self.conv_branches:
            total = total + branch(x)
        total = total * self.channel_attention(self.context(total)).sigmoid()
        summary = torch.cat([total.mean(1, keepdim=True), total.amax(1, keepdim=True)], dim=1)
        return self.finish(total * self.spatial_attention(summary).sigmoid())
