"""WFED: downsampling through the Haar wavelet, with each band filtered (equations 7 to 16)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ConvNorm, squeeze_mlp


def haar(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The bands LL, LH, HL and HH at half size; LL is the sum of each 2x2 block (equation 8)."""
    even, odd = x[:, :, 0::2], x[:, :, 1::2]
    low, high = even + odd, even - odd
    return (
        low[..., 0::2] + low[..., 1::2],
        high[..., 0::2] + high[..., 1::2],
        low[..., 0::2] - low[..., 1::2],
        high[..., 0::2] - high[..., 1::2],
    )


def gaussian_circulant(size: int, cutoff: Tensor) -> Tensor:
    """The matrix that scales frequency f along one axis by exp(-f^2 / cutoff^2)."""
    index = torch.arange(size, device=cutoff.device).float()
    frequency = torch.minimum(index, size - index)
    gain = torch.exp(-((frequency / cutoff) ** 2)) / size
    phase = index[:, None] * index * (2 * math.pi) / size
    return (phase.cos() * gain) @ phase.cos() + (phase.sin() * gain) @ phase.sin()


def low_pass(x: Tensor) -> Tensor:
    """The Gaussian frequency filter. It is separable, so two matrices replace the FFT."""
    height, width = x.shape[2:]
    positions = torch.cat([torch.arange(side, device=x.device) for side in (height, width)])
    cutoff = ((positions.max() + 1) // 20).clamp(min=1).float()  # D0 = max(H, W) // 20
    with torch.autocast(x.device.type, enabled=False):
        rows, columns = (gaussian_circulant(side, cutoff).to(x.dtype) for side in (height, width))
    return rows @ x @ columns


class DetailBand(nn.Module):
    """Equation 12: channel and pixel attention side by side, narrowed to a quarter."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel_attention = squeeze_mlp(channels, channels)
        self.pixel_attention = nn.Conv2d(channels, channels, 1)
        self.narrow = nn.Conv2d(2 * channels, channels // 4, 1)

    def forward(self, band: Tensor) -> Tensor:
        # A high-passed band has a mean of zero, so its magnitude is what is squeezed.
        energy = band.abs().mean((2, 3), keepdim=True)
        by_channel = band * self.channel_attention(energy).sigmoid()
        by_pixel = band * self.pixel_attention(band).sigmoid()
        return self.narrow(torch.cat([by_channel, by_pixel], dim=1))


class WFED(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.prepare = nn.Conv2d(channels, channels, 1)
        self.low_attention = squeeze_mlp(channels, channels)
        self.low_narrow = nn.Conv2d(channels, channels // 4, 1)
        self.details = nn.ModuleList(DetailBand(channels) for _ in range(3))
        self.merge = ConvNorm(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        bands = haar(self.prepare(x))
        low, *blurred = low_pass(torch.cat(bands, dim=1)).chunk(4, dim=1)
        low = low * self.low_attention(low.mean((2, 3), keepdim=True)).sigmoid()
        enhanced = [self.low_narrow(low).sigmoid()]
        for enhance, band, blur in zip(self.details, bands[1:], blurred, strict=True):
            enhanced.append(enhance(band - blur))
        return self.merge(torch.cat(enhanced, dim=1)) + functional.max_pool2d(x, 2)
