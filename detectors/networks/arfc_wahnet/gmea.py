"""GMEA: channel attention that also sees the median, then multi-scale spatial attention."""

import torch
from torch import Tensor, nn

from detectors.networks.layers import channel_shuffle, depthwise, squeeze_mlp


def spatial_median(x: Tensor) -> Tensor:
    """Each channel's lower median, (B, C, 1, 1). Top-k exports, where `median` does not."""
    pixels = x.flatten(2)
    lower_half = pixels.topk((pixels.shape[2] + 1) // 2, largest=False, sorted=False).values
    return lower_half.amax(2)[..., None, None]


class GMEA(nn.Module):
    """Equations 19 to 23."""

    def __init__(self, channels: int, median_stride: int = 1) -> None:
        super().__init__()
        self.median_stride = median_stride
        self.mlp = squeeze_mlp(channels, channels)
        self.square = depthwise(channels, 5)
        self.strips = nn.ModuleList(
            depthwise(channels, kernel) for k in (7, 11, 21) for kernel in ((1, k), (k, 1))
        )
        self.project = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        median = spatial_median(x[:, :, :: self.median_stride, :: self.median_stride])
        pooled = x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True), median
        weights = self.mlp(torch.cat(pooled, dim=2)).sigmoid().sum(2, keepdim=True)
        x = channel_shuffle(x * weights, 4)
        total = square = self.square(x)
        for strip in self.strips:
            total = total + strip(square)
        return self.project(total) * x
