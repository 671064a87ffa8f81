"""IRWT-YOLO's backbone, neck and four heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.irwt_yolo.biformer import BiFormerBlock
from detectors.networks.irwt_yolo.csp import SPPF, C2f
from detectors.networks.irwt_yolo.dcppa import DCPPA
from detectors.networks.irwt_yolo.rcscaa import RCSCAA
from detectors.networks.layers import ConvNorm, centred
from detectors.presets import DetectorShape
from sources.labels import CLASSES

BACKGROUND_LOGIT = -7.0  # nearly every cell is background, so training starts by saying so
CHANGE_GAIN = 4.0  # a dim mover differs from its background by only a few grey levels


class Head(nn.Module):
    """Separate towers for the class logits and the four sides' distance bins."""

    def __init__(self, channels: int, shape: DetectorShape) -> None:
        super().__init__()

        def tower(width: int, outputs: int, bias: float) -> nn.Sequential:
            inputs = [channels] + [width] * (shape.tower_depth - 1)
            last = nn.Conv2d(width, outputs, 1)
            assert last.bias is not None
            nn.init.constant_(last.bias, bias)
            return nn.Sequential(*(ConvNorm(count, width, 3) for count in inputs), last)

        self.classes = tower(shape.class_tower, len(CLASSES), BACKGROUND_LOGIT)
        self.box = tower(shape.box_tower, 4 * shape.bins, 0.0)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        classes, box = (t(x).permute(0, 2, 3, 1).flatten(1, 2) for t in (self.classes, self.box))
        return classes, box


def upsample_onto(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], dim=1)


class IrwtYolo(nn.Module):
    def __init__(self, shape: DetectorShape) -> None:
        super().__init__()
        p2, p3, p4, p5 = shape.widths

        def biformer(channels: int, region: int) -> list[nn.Module]:
            return [BiFormerBlock(channels, region, shape) for _ in range(shape.depth)]

        def rcscaa(inputs: int, outputs: int, level: int) -> RCSCAA:
            return RCSCAA(inputs, outputs, level, shape)

        self.motion = shape.motion
        self.stem = ConvNorm(shape.channels, shape.stem, 3, 2)
        with torch.no_grad():
            # A target is a few grey levels above its surroundings: start from contrast filters.
            contrast = self.stem.conv.weight[2:, :1]
            contrast -= contrast.mean((2, 3), keepdim=True)
        self.backbone = nn.ModuleList(
            [
                nn.Sequential(ConvNorm(shape.stem, p2, 3, 2), *biformer(p2, shape.region_cells[0])),
                nn.Sequential(ConvNorm(p2, p3, 3, 2), *biformer(p3, shape.region_cells[1])),
                nn.Sequential(ConvNorm(p3, p4, 3, 2), C2f(p4, p4, shape.depth)),
                nn.Sequential(
                    ConvNorm(p4, p5, 3, 2),
                    C2f(p5, p5, 1),
                    SPPF(p5),
                    DCPPA(p5, shape.context_cells),
                ),
            ]
        )
        self.top_down = nn.ModuleList(
            [
                C2f(p5 + p4, p4, 1),
                C2f(p4 + p3, p3, 1),
                rcscaa(2 * p2, p2, 0),
            ]
        )
        # P2 has the most cells by far, so P3 is narrowed before it is enlarged to meet it.
        self.narrow = nn.ModuleList([nn.Identity(), nn.Identity(), ConvNorm(p3, p2)])
        self.reduce = nn.ModuleList(ConvNorm(width, width, 3, 2) for width in (p2, p3, p4))
        self.bottom_up = nn.ModuleList(
            [rcscaa(p2 + p3, p3, 1), rcscaa(p3 + p4, p4, 2), rcscaa(p4 + p5, p5, 3)]
        )
        self.heads = nn.ModuleList(Head(width, shape) for width in shape.widths)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Grey levels (B, C, H, W) to class logits (B, A, classes) and bins (B, A, 4 * bins).

        The channels are the frame and, with `motion`, its background. The A anchors are in the
        order of `detectors.anchors.anchor_grid`.
        """
        x = centred(images)
        if self.motion:
            frame, background = x[:, :1], x[:, 1:]
            x = torch.cat([frame, ((frame - background) * CHANGE_GAIN).clamp(-2, 2)], dim=1)
        x = self.stem(x)
        levels = []
        for stage in self.backbone:
            x = stage(x)
            levels.append(x)
        for level, narrow, block in zip((2, 1, 0), self.narrow, self.top_down, strict=True):
            levels[level] = block(upsample_onto(narrow(levels[level + 1]), levels[level]))
        for level, reduce, block in zip((1, 2, 3), self.reduce, self.bottom_up, strict=True):
            levels[level] = block(torch.cat([reduce(levels[level - 1]), levels[level]], dim=1))
        outputs = [head(level) for head, level in zip(self.heads, levels, strict=True)]
        return torch.cat([o[0] for o in outputs], 1), torch.cat([o[1] for o in outputs], 1)
