"""RCSCAA: shuffled RepVGG units, aggregated once, under context anchor attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ConvNorm, Foldable, channel_shuffle, depthwise
from detectors.presets import DetectorShape


class RepVGG(Foldable):
    """3x3, 1x1 and identity branches in training; one 3x3 afterwards."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.square = ConvNorm(inputs, outputs, 3, linear=True)
        self.point = ConvNorm(inputs, outputs, 1, linear=True)
        self.has_identity = inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        total = self.square(x) + self.point(x)
        return functional.relu(total + x if self.has_identity else total)

    def merged_conv(self) -> nn.Conv2d:
        square, point = self.square.merged_conv(), self.point.merged_conv()
        assert square.bias is not None and point.bias is not None
        square.weight[:, :, 1, 1] += point.weight[:, :, 0, 0]
        square.bias += point.bias
        if self.has_identity:
            square.weight[:, :, 1, 1].diagonal().add_(1)
        return square

    def folded(self) -> nn.Module:
        return nn.Sequential(self.merged_conv(), nn.ReLU())


class ShuffleUnit(Foldable):
    """Equation 10: RepVGG on half of the channels, then a shuffle."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.transform = RepVGG(channels // 2, channels // 2)

    def forward(self, x: Tensor) -> Tensor:
        changed, kept = x.chunk(2, dim=1)
        return channel_shuffle(torch.cat([self.transform(changed), kept], dim=1), 2)

    def folded(self) -> nn.Module:
        """One dense 3x3, which beats moving the channels. Exact, as inputs follow a ReLU."""
        half = self.transform.merged_conv()
        assert half.bias is not None
        count = half.out_channels
        whole = nn.Conv2d(2 * count, 2 * count, 3, padding=1, device=half.weight.device)
        assert whole.bias is not None
        whole.weight.zero_()[0::2, :count] = half.weight
        whole.weight[1::2, count:, 1, 1].diagonal().fill_(1)
        whole.bias.zero_()[0::2] = half.bias
        return nn.Sequential(whole, nn.ReLU())


class ContextAnchorAttention(nn.Module):
    def __init__(self, channels: int, strip: int, stride: int) -> None:
        super().__init__()
        strips = depthwise(channels, (1, strip)), depthwise(channels, (strip, 1))
        for conv in strips:
            # Taps that reach past a training crop get no gradient, so they must start at zero.
            nn.init.dirac_(conv.weight, groups=channels)
        self.attention = nn.Sequential(
            nn.AvgPool2d(7, stride, 3),
            ConvNorm(channels, channels),
            *strips,
            nn.Conv2d(channels, channels, 1),
            nn.Sigmoid(),
        )
        self.enlarge = nn.Upsample(scale_factor=stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.enlarge(1 + self.attention(x))


class RCSCAA(nn.Module):
    def __init__(self, inputs: int, outputs: int, level: int, shape: DetectorShape) -> None:
        super().__init__()
        self.enter = RepVGG(inputs, outputs)
        self.stacks = nn.ModuleList(
            nn.Sequential(*(ShuffleUnit(outputs) for _ in range(shape.shuffle_units)))
            for _ in range(shape.stacks[level])
        )
        merge = RepVGG if shape.aggregate_kernel == 3 else ConvNorm
        taps = 1 + len(self.stacks)
        self.aggregate = merge(taps * outputs, outputs) if self.stacks else nn.Identity()
        strip = shape.strip + 2 * level
        self.attention = ContextAnchorAttention(outputs, strip, shape.anchor_strides[level])

    def forward(self, x: Tensor) -> Tensor:
        taps = [self.enter(x)]
        for stack in self.stacks:
            taps.append(stack(taps[-1]))
        return self.attention(self.aggregate(torch.cat(taps, dim=1)))
