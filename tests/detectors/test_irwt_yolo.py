"""Each block against a slow, literal form of its equations."""

from itertools import product

import pytest
import torch
from torch.nn import functional
from torchvision.ops import complete_box_iou

from detectors.anchors import anchor_grid
from detectors.candidates import decode
from detectors.networks.irwt_yolo import loss
from detectors.networks.irwt_yolo.biformer import RoutingAttention
from detectors.networks.irwt_yolo.dcppa import DCPPA, LocalGlobalAttention
from detectors.networks.irwt_yolo.rcscaa import ContextAnchorAttention, ShuffleUnit
from detectors.presets import PRESETS

close = torch.testing.assert_close
ANCHORS = torch.tensor(anchor_grid(64, 64))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [PRESETS["irwt-yolo"][size] for size in ("paper", "small")])
def test_routing_attention(shape):
    block, x = RoutingAttention(16, 8, shape), torch.randn(2, 16, 24, 32)
    regions = list(product(range(3), range(4)))

    def part(tensor, region):
        return tensor[:, region[0] * 8 : region[0] * 8 + 8, region[1] * 8 : region[1] * 8 + 8]

    def tokens(tensor, chosen):
        pooled = [
            functional.adaptive_avg_pool2d(part(tensor, r), shape.pooled_cells) for r in chosen
        ]
        return by_head(torch.cat(pooled, 1))

    def by_head(tensor):
        return tensor.reshape(shape.attention_heads, 16 // shape.attention_heads, -1).mT

    attended = torch.zeros_like(x)
    with torch.no_grad():
        for image, region in product(range(2), regions):
            q, k, v = (layer(x[image]) for layer in (block.query, block.key, block.value))
            reach = shape.routing_reach or 9
            near = [
                r for r in regions if max(abs(r[0] - region[0]), abs(r[1] - region[1])) <= reach
            ]
            likeness = {r: part(q, region).mean((1, 2)) @ part(k, r).mean((1, 2)) for r in near}
            chosen = sorted(near, key=likeness.get)[-4:]
            answer = functional.scaled_dot_product_attention(
                by_head(part(q, region)), tokens(k, chosen), tokens(v, chosen)
            )
            part(attended[image], region)[:] = answer.mT.reshape(16, 8, 8)
        close(block(x), block.project(attended + block.local_context(block.value(x))))


def test_local_global_attention():
    block, x = LocalGlobalAttention(8, 2), torch.randn(1, 8, 4, 6)
    first, norm, second = block.describe
    patches = functional.unfold(x.mean(1, keepdim=True), 2, stride=2)[0].T
    hidden = functional.linear(patches, first.weight.flatten(1), first.bias)
    hidden = functional.layer_norm(hidden, [4], norm.weight, norm.bias)
    tokens = functional.linear(hidden, second.weight.flatten(1), second.bias)
    tokens = tokens * tokens.softmax(1)
    tokens = tokens * torch.cosine_similarity(tokens, block.prompt.view(1, 8)).clamp(0, 1)[:, None]
    enlarged = functional.interpolate(tokens.T.reshape(1, 8, 2, 3), (4, 6), mode="bilinear")
    close(block(x), block.project(enlarged))


def test_dcppa_equations_7_to_9_on_sides_that_do_not_divide():
    block, x = DCPPA(8, None).eval(), torch.randn(2, 8, 5, 7)
    skip = block.skip(x)
    fused = (
        skip + sum(b(skip) for b in block.patch_branches) + sum(b(x) for b in block.conv_branches)
    )
    by_channel = fused * block.channel_attention(functional.adaptive_avg_pool2d(fused, 1)).sigmoid()
    summary = torch.stack([by_channel.mean(1), by_channel.max(1).values], 1)
    by_place = by_channel * block.spatial_attention(summary).sigmoid()
    close(block(x), block.finish[1](by_place).relu())


def test_shuffle_unit_equation_10():
    unit, x = ShuffleUnit(8).eval(), torch.rand(2, 8, 6, 6)
    a, b = x[:, :4], x[:, 4:]
    changed = (a + unit.transform.point(a) + unit.transform.square(a)).relu()
    close(unit(x), functional.channel_shuffle(torch.cat([changed, b], 1), 2))


def test_context_anchor_attention_adds_a_gated_copy():
    block, x = ContextAnchorAttention(4, 11, 1).eval(), torch.randn(1, 4, 9, 9)
    _, enter, across, down, leave, _ = block.attention
    gate = leave(down(across(enter(functional.avg_pool2d(x, 7, 1, 3))))).sigmoid()
    close(block(x), x + gate * x)
    assert (across.kernel_size, down.kernel_size) == ((1, 11), (11, 1))


def test_complete_iou_matches_torchvision():
    starts = torch.rand(2, 50, 2) * 20
    first, second = torch.cat([starts, starts + 1 + torch.rand(2, 50, 2) * 20], 2)
    close(loss.complete_iou(first, second), complete_box_iou(first, second).diagonal())


def test_training_and_inference_decode_boxes_alike():
    bins = torch.randn(len(ANCHORS), 32)
    logits = torch.linspace(-1.2, -3, len(ANCHORS))[:, None].repeat(1, 4)
    boxes = torch.tensor(decode(logits.numpy(), bins.numpy(), ANCHORS.numpy(), 0.01).boxes)
    corners = torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1)
    close(corners, loss.decode_corners(bins, ANCHORS), atol=1e-3, rtol=0)


@pytest.mark.parametrize("side", [1, 3, 9, 40])
def test_a_box_of_any_size_and_place_gets_anchors(side):
    starts = torch.rand(30, 2) * (64 - side)
    corners = torch.cat([starts, starts + side], 1)
    targets = loss.Targets(torch.arange(30), corners, torch.zeros(30, dtype=torch.long))
    outputs = torch.randn(30, len(ANCHORS), 4) - 6, torch.randn(30, len(ANCHORS), 32)
    target, _, quality = loss.assign(*outputs, ANCHORS, targets)
    counts = torch.bincount(target, minlength=30)
    assert counts.min() >= 1 and counts.max() <= loss.TOP_ANCHORS
    assert quality.min() >= 0 and quality.max() <= 1


def test_descending_the_loss_finds_a_tiny_box_and_its_class():
    logits = torch.full((1, len(ANCHORS), 4), -4.0, requires_grad=True)
    bins = torch.zeros(1, len(ANCHORS), 32, requires_grad=True)
    targets = loss.Targets(torch.tensor([0]), torch.tensor([[23.0, 31, 26, 33]]), torch.tensor([2]))
    optimiser = torch.optim.Adam([logits, bins], lr=0.1)
    for _ in range(200):
        optimiser.zero_grad()
        loss.detection_loss(logits, bins, ANCHORS, targets).backward()
        optimiser.step()
    found = decode(
        logits[0].detach().numpy(), bins[0].detach().numpy(), ANCHORS.numpy(), 0.5
    ).merged()
    assert found.boxes.tolist() == [pytest.approx([23, 31, 3, 2], abs=0.3)]
    assert found.class_shares.argmax() == 2


def test_a_batch_without_targets_has_a_finite_loss():
    nothing = torch.zeros(0, dtype=torch.long)
    outputs = torch.zeros(1, len(ANCHORS), 4), torch.zeros(1, len(ANCHORS), 32)
    value = loss.detection_loss(
        *outputs, ANCHORS, loss.Targets(nothing, torch.zeros(0, 4), nothing)
    )
    assert 0 < value < torch.inf
