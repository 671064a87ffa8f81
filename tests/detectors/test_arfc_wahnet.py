"""Each block against a slow, literal form of its equations."""

import pytest
import torch
from torch.nn import functional
from torchvision.ops import deform_conv2d

from detectors.networks.arfc_wahnet.gmea import GMEA
from detectors.networks.arfc_wahnet.hlff import HLFF
from detectors.networks.arfc_wahnet.mrffi import (
    DeformableConv,
    DifferenceConv,
    MRFFIConv,
    MultiScaleDilatedConv,
)
from detectors.networks.arfc_wahnet.network import soft_iou_loss
from detectors.networks.arfc_wahnet.wfed import WFED, haar, low_pass

close = torch.testing.assert_close


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(2, 8, 10, 12)


def test_msdc_equations_1_and_2(x):
    block = MultiScaleDilatedConv(8, 4).eval()
    scales = [
        scale.norm(functional.conv2d(x, scale.conv.weight, padding=rate, dilation=rate)).relu()
        for rate, scale in zip((1, 2, 3), block.scales, strict=True)
    ]
    overall = functional.interpolate(block.overall(functional.adaptive_avg_pool2d(x, 1)), (10, 12))
    close(block(x), block.merge(torch.cat([*scales, overall], 1)))


def test_dcn_equation_3_matches_torchvision(x):
    block = DeformableConv(8, 4)
    assert not block.steer(x).any()
    torch.nn.init.normal_(block.steer.weight, std=0.2)
    shift_x, shift_y, modulation = block.steer(x).chunk(3, 1)
    offsets = torch.stack([shift_y, shift_x], 2).flatten(1, 2)
    kernel = block.project.weight.reshape(4, 8, 3, 3)
    close(block(x), deform_conv2d(x, offsets, kernel, padding=1, mask=modulation.sigmoid()))


def test_mddc_equation_4(x):
    block = DifferenceConv(8, 4)
    taps = functional.unfold(x, 3, padding=1).reshape(2, 8, 9, 10, 12)
    differences = taps[:, :, [0, 1, 2, 3, 5, 6, 7, 8]] - x[:, :, None]
    cross, diagonal = (
        torch.einsum("oin,binhw->bohw", block.neighbours[..., part], differences[:, :, part])
        for part in ([1, 3, 4, 6], [0, 2, 5, 7])
    )
    close(block(x), cross + diagonal)


def test_gate_equations_5_and_6(x):
    block = MRFFIConv(8, 4).eval()
    shares = block.gate[0](functional.adaptive_avg_pool2d(x, 1)).exp()
    shares = shares / shares.sum(1, keepdim=True)
    close(block(x), sum(shares[:, i, None] * block.branches[i](x) for i in range(3)))


def test_haar_equation_8_and_no_energy_is_lost(x):
    bands = haar(x)
    close(bands[0], 4 * functional.avg_pool2d(x, 2))
    close(sum(band.square().sum() for band in bands), 4 * x.square().sum())


@pytest.mark.parametrize(("height", "width"), [(4, 4), (15, 22), (48, 64)])
def test_low_pass_is_the_gaussian_in_frequency(x, height, width):
    image = torch.randn(1, 2, height, width)
    u, v = torch.fft.fftfreq(height, 1 / height)[:, None], torch.fft.fftfreq(width, 1 / width)
    response = torch.exp(-(u**2 + v**2) / max(1, max(height, width) // 20) ** 2)
    close(low_pass(image), torch.fft.ifft2(torch.fft.fft2(image) * response).real)


def test_wfed_equations_12_14_and_16(x):
    block = WFED(8).eval()
    low, *details = haar(block.prepare(x))
    low = low_pass(low)
    low = low * block.low_attention(functional.adaptive_avg_pool2d(low, 1)).sigmoid()
    high = [enhance(d - low_pass(d)) for enhance, d in zip(block.details, details, strict=True)]
    enhanced = block.merge(torch.cat([block.low_narrow(low).sigmoid(), *high], 1))
    close(block(x), enhanced + functional.max_pool2d(x, 2))


def test_hlff_equations_17_and_18(x):
    block, deeper = HLFF(8, 16), torch.randn(2, 16, 5, 6)
    high = functional.interpolate(block.match(deeper), (10, 12), mode="bilinear")
    groups = []
    for i, (rate, (_, conv)) in enumerate(zip((1, 2, 5, 7), block.groups, strict=True)):
        pair = torch.cat([high[:, 2 * i : 2 * i + 2], x[:, 2 * i : 2 * i + 2]], 1)
        normal = (pair - pair.mean(1, True)) / (pair.var(1, False, True) + 1e-5).sqrt()
        groups.append(functional.conv2d(normal, conv.weight, conv.bias, 1, rate, rate, groups=4))
    close(block(x, deeper), block.merge(torch.cat(groups, 1)))


def test_gmea_equations_19_to_23(x):
    block, pixels = GMEA(8), x.flatten(2)
    pooled = pixels.mean(2), pixels.max(2).values, pixels.median(2).values
    attention = sum(block.mlp(each[..., None, None]).sigmoid() for each in pooled)
    shuffled = functional.channel_shuffle(attention * x, 4)
    square = block.square(shuffled)
    close(block(x), block.project(square + sum(s(square) for s in block.strips)) * shuffled)
    assert len(block.strips) == 6


def test_soft_iou_equation_24():
    masks = torch.tensor([[1.0, 1, 0], [0, 0, 0]])
    assert soft_iou_loss(torch.zeros(2, 3), masks) == pytest.approx(1 - (1 + 1) / (3 + 2 - 1 + 1))
    assert soft_iou_loss(100 * (2 * masks - 1), masks) == pytest.approx(0)
