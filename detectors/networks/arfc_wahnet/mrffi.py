"""MRFFIConv: three kinds of convolution, mixed by a gate (equations 1 to 6)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ConvNorm, squeeze_mlp


class MultiScaleDilatedConv(nn.Module):
    """MSDC, equations 1 and 2."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(ConvNorm(inputs, outputs, 3, dilation=d) for d in (1, 2, 3))
        self.overall = nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.ReLU())
        self.merge = ConvNorm(4 * outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        scales = [scale(x) for scale in self.scales]
        overall = self.overall(x.mean((2, 3), keepdim=True)).expand_as(scales[0])
        return self.merge(torch.cat([*scales, overall], dim=1))


class DeformableConv(nn.Module):
    """Modulated deformable 3x3, equation 3, as grid sampling of nine taps and a 1x1."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.steer = nn.Conv2d(inputs, 27, 3, padding=1)  # nine taps' x, y, then modulation
        for parameter in self.steer.parameters():
            nn.init.zeros_(parameter)
        self.project = nn.Conv2d(9 * inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        # Positions stay in full precision: half floats cannot hold a fraction of a pixel.
        shift_x, shift_y, modulation = self.steer(x).float().chunk(3, dim=1)
        tap = torch.arange(9, device=x.device)[:, None, None]
        columns = torch.arange(width, device=x.device) + (tap % 3 - 1) + shift_x
        rows = torch.arange(height, device=x.device)[:, None] + (tap // 3 - 1) + shift_y
        places = [(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1]
        grid = torch.stack(places, dim=2).flatten(0, 1).permute(0, 2, 3, 1)  # (B * 9, H, W, 2)
        shares = modulation.sigmoid().reshape(-1, 1, height, width)
        weights = self.project.weight.reshape(-1, channels, 9).permute(2, 0, 1)  # (9, out, in)
        # Sampling commutes with the 1x1, so it is done on the side that has fewer channels.
        if weights.shape[1] <= weights.shape[2]:
            # A batch of products: matmul would fold the batch, and transpose every plane twice.
            planes = weights.flatten(0, 1).expand(batch, -1, -1) @ x.flatten(2)
            planes = planes.reshape(9 * batch, -1, height, width)
            taps = functional.grid_sample(planes.float(), grid, align_corners=False) * shares
            return taps.reshape(batch, 9, -1, height, width).sum(1).to(x.dtype)
        planes = x.float()[:, None].expand(-1, 9, -1, -1, -1).flatten(0, 1)
        taps = functional.grid_sample(planes, grid, align_corners=False) * shares
        by_pixel = taps.reshape(batch, 9 * channels, height * width).to(x.dtype)
        return (weights.transpose(0, 1).flatten(1) @ by_pixel).reshape(batch, -1, height, width)


class DifferenceConv(nn.Module):
    """MDDC, equation 4: the cross and the diagonal central differences, as one 3x3."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        # The eight neighbours in reading order: the cross and the diagonals share none.
        self.neighbours = nn.Parameter(torch.randn(outputs, inputs, 8) / (16 * inputs) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        before, after = self.neighbours.chunk(2, dim=2)
        centre = -self.neighbours.sum(2, keepdim=True)
        kernel = torch.cat([before, centre, after], dim=2).reshape(*centre.shape[:2], 3, 3)
        return functional.conv2d(x, kernel, padding=1)


class MRFFIConv(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        kinds = MultiScaleDilatedConv, DeformableConv, DifferenceConv
        self.branches = nn.ModuleList(kind(inputs, outputs) for kind in kinds)
        self.gate = nn.Sequential(squeeze_mlp(inputs, len(kinds)), nn.Softmax(dim=1))

    def forward(self, x: Tensor) -> Tensor:
        shares = self.gate(x.mean((2, 3), keepdim=True)).split(1, dim=1)
        msdc, dcn, mddc = (s * branch(x) for s, branch in zip(shares, self.branches, strict=True))
        return msdc + dcn + mddc
