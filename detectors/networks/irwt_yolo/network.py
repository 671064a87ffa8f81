"""IRWT-YOLO's backbone, neck and four heads."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.irwt_yolo.biformer import BiFormerBlock
from detectors.networks.irwt_yolo.csp import SPPF, C2f
from detectors.networks.irwt_yolo.dcppa import DCPPA
from detectors.networks.irwt_yolo.rcscaa import RCSCAA, RepVGG
from detectors.networks.irwt_yolo.stem import Stem
from detectors.networks.layers import ConvNorm
from detectors.presets import DetectorShape
from sources.labels import CLASSES

BACKGROUND_LOGIT = -7.0  # nearly every cell is background, so training starts by saying so


class Head(nn.Module):
    """Separate towers for the class logits and the four sides' distance bins."""

    def __init__(self, channels: int, shape: DetectorShape) -> None:
        super().__init__()

        def tower(width: int, outputs: int, bias: float) -> nn.Sequential:
            inputs = [channels] + [width] * (shape.tower_depth - 1)
            last = nn.Conv2d(width, outputs, 1)
            assert last.bias is not None
            nn.init.constant_(last.bias, bias)
            layers = (ConvNorm(count, width, shape.tower_kernel) for count in inputs)
            return nn.Sequential(*layers, last)

        self.classes = tower(shape.class_tower, len(CLASSES), BACKGROUND_LOGIT)
        self.box = tower(shape.box_tower, 4 * shape.bins, 0.0)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        classes, box = (t(x).permute(0, 2, 3, 1).flatten(1, 2) for t in (self.classes, self.box))
        return classes, box


class IrwtYolo(nn.Module):
    def __init__(self, shape: DetectorShape) -> None:
        super().__init__()
        p2, p3, p4, p5 = widths = shape.widths
        self.adds = shape.fusion == "add"

        def attention(level: int) -> list[nn.Module]:
            width, blocks = widths[level], range(shape.depth)
            if shape.plain:
                return [C2f(width, width, shape.depth)]
            if level == 0 and not shape.attention_at_p2:
                return [RepVGG(width, width) for _ in blocks]
            return [BiFormerBlock(width, shape.region_cells[level], shape) for _ in blocks]

        def fused(level: int, other: int) -> int:
            return widths[level] + (0 if self.adds else other)

        def rcscaa(level: int, other: int) -> nn.Module:
            sizes = fused(level, other), widths[level]
            return C2f(*sizes, 1) if shape.plain else RCSCAA(*sizes, level, shape)

        self.stem = Stem(shape)
        self.backbone = nn.ModuleList(
            [
                nn.Sequential(ConvNorm(shape.stem, p2, 3, 2), *attention(0)),
                nn.Sequential(ConvNorm(p2, p3, 3, 2), *attention(1)),
                nn.Sequential(ConvNorm(p3, p4, 3, 2), C2f(p4, p4, shape.depth)),
                nn.Sequential(
                    ConvNorm(p4, p5, 3, 2),
                    C2f(p5, p5, 1),
                    SPPF(p5),
                    nn.Identity() if shape.plain else DCPPA(p5, shape.context_cells),
                ),
            ]
        )
        self.top_down = nn.ModuleList(
            [C2f(fused(2, p5), p4, 1), C2f(fused(1, p4), p3, 1), rcscaa(0, p2)]
        )
        # P2 has the most cells by far, so P3 is always narrowed before it is enlarged to meet it.
        self.narrow = nn.ModuleList(
            ConvNorm(widths[level + 1], widths[level]) if self.adds or not level else nn.Identity()
            for level in (2, 1, 0)
        )
        self.reduce = nn.ModuleList(
            ConvNorm(fine, coarse if self.adds else fine, 3, 2) for fine, coarse in pairwise(widths)
        )
        self.bottom_up = nn.ModuleList(rcscaa(level, widths[level - 1]) for level in (1, 2, 3))
        self.heads = nn.ModuleList(Head(width, shape) for width in widths)

    def _fuse(self, arriving: Tensor, own: Tensor) -> Tensor:
        return arriving + own if self.adds else torch.cat([arriving, own], dim=1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Grey levels (B, C, H, W) to class logits (B, A, classes) and bins (B, A, 4 * bins).

        The channels are the frame and, with `motion`, its background. The A anchors are in the
        order of `detectors.anchors.anchor_grid`.
        """
        x = self.stem(images)
        levels = []
        for stage in self.backbone:
            x = stage(x)
            levels.append(x)
        for level, narrow, block in zip((2, 1, 0), self.narrow, self.top_down, strict=True):
            enlarged = functional.interpolate(narrow(levels[level + 1]), scale_factor=2.0)
            levels[level] = block(self._fuse(enlarged, levels[level]))
        for level, reduce, block in zip((1, 2, 3), self.reduce, self.bottom_up, strict=True):
            levels[level] = block(self._fuse(reduce(levels[level - 1]), levels[level]))
        outputs = [head(level) for head, level in zip(self.heads, levels, strict=True)]
        return torch.cat([o[0] for o in outputs], 1), torch.cat([o[1] for o in outputs], 1)
