"""Layers that both networks use, and the folding of training-time branches."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


class Foldable(nn.Module):
    """A block with a cheaper equivalent once training is over."""

    def folded(self) -> nn.Module:
        raise NotImplementedError


def fold(network: nn.Module) -> nn.Module:
    """Return an evaluation-only copy with batch norms and parallel branches merged."""

    def visit(module: nn.Module) -> nn.Module:
        if isinstance(module, Foldable):
            return module.folded()
        for name, child in module.named_children():
            setattr(module, name, visit(child))
        return module

    with torch.no_grad():
        return visit(copy.deepcopy(network).eval()).eval().requires_grad_(False)


class ConvNorm(Foldable):
    """Convolution, batch norm and, unless `linear`, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        dilation: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        padding = dilation * (kernel // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)
        self.activation = nn.Identity() if linear else nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))

    def merged_conv(self) -> nn.Conv2d:
        return fuse_conv_bn_eval(self.conv, self.norm)

    def folded(self) -> nn.Module:
        return nn.Sequential(self.merged_conv(), self.activation)


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of a (B, C, H, W) map."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def depthwise(channels: int, kernel: int | tuple[int, int], dilation: int = 1) -> nn.Conv2d:
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (dilation * (rows // 2), dilation * (columns // 2))
    return nn.Conv2d(channels, channels, (rows, columns), 1, padding, dilation, groups=channels)


def squeeze_mlp(channels: int, outputs: int, reduction: int = 4) -> nn.Sequential:
    """The narrow two-layer perceptron of gates and channel attention, applied at each position."""
    hidden = max(1, channels // reduction)
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, outputs, 1))


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Interleave the channels of `groups` equal groups."""
    # Channels last, as in memory: the shuffle is then one short copy a pixel.
    batch, channels, height, width = x.shape
    pixels = x.permute(0, 2, 3, 1).reshape(-1, groups, channels // groups).transpose(1, 2)
    return pixels.reshape(batch, height, width, channels).permute(0, 3, 1, 2)
