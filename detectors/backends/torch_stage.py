"""What the torch back end does on the device, from 8-bit pixels to a small result.

All of it is recorded in CUDA graphs, so none of it may read a value on the host, make a tensor
from host data, or have a shape that depends on the pixels.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from detectors.anchors import anchor_grid
from detectors.candidates import MAX_CANDIDATES
from detectors.networks.irwt_yolo.loss import decode_corners

_ANCHORS_A_CANDIDATE = 4  # keeps a window's download small, and still holds 30 targets


class Place(NamedTuple):
    """A crop of a picture whose planes lie one after another in a flat buffer."""

    offset: int = 0
    width: int = 1
    height: int = 1
    left: float = 0
    top: float = 0
    step: float = 1


def gather(pixels: Tensor, places: Tensor, shape: tuple[int, int, int], resample: bool) -> Tensor:
    """`Crop.cut` for each row of `places` (B, 6), as grey levels (B, *shape).

    Without `resample`, crops must start on whole pixels and have a step of 1.
    """
    offset, width, height, left, top, step = places[:, :, None, None, None].unbind(1)
    planes, rows, columns = (torch.arange(count, device=pixels.device) for count in shape)
    x = left + (columns + 0.5) * step - 0.5
    y = top + (rows[:, None] + 0.5) * step - 0.5
    first = offset + planes[:, None, None] * width * height

    def at(x: Tensor, y: Tensor) -> Tensor:
        row = first + y.clamp(min=0).minimum(height - 1) * width
        return pixels.take(row.long() + x.clamp(min=0).minimum(width - 1).long())

    if not resample:
        return at(x, y)
    x0, y0 = x.floor(), y.floor()
    across, down = (x - x0).float(), (y - y0).float()
    upper, lower = (at(x0, row) * (1 - across) + at(x0 + 1, row) * across for row in (y0, y0 + 1))
    return (upper * (1 - down) + lower * down).round()


class Stage:
    """One network at one size of crop."""

    def __init__(self, network: nn.Module, pixels: Tensor, shape: tuple[int, int, int]) -> None:
        self._network, self._pixels, self._shape = network, pixels, shape
        self._dtype = next(network.parameters()).dtype

    def _outputs(self, places: Tensor, resample: bool) -> tuple[Tensor, ...]:
        crops = gather(self._pixels, places, self._shape, resample)
        return self._network(crops.to(self._dtype))

    def __call__(self, places: Tensor) -> Tensor:
        raise NotImplementedError


class MaskStage(Stage):
    def __call__(self, places: Tensor) -> Tensor:
        """Mask logits (B, H, W)."""
        return self._outputs(places, resample=True)[0][:, 0].float().contiguous()


class BoxStage(Stage):
    def __init__(self, network: nn.Module, pixels: Tensor, shape: tuple[int, int, int]) -> None:
        super().__init__(network, pixels, shape)
        self._anchors = torch.tensor(anchor_grid(*shape[1:]), device=pixels.device)
        self._kept = min(MAX_CANDIDATES, len(self._anchors) // _ANCHORS_A_CANDIDATE)

    def __call__(self, places: Tensor) -> Tensor:
        """The best anchors in order (B, K, 5 + classes): score, corners and scores by class."""
        logits, bins = self._outputs(places, resample=False)
        by_class = logits.float().sigmoid()
        totals, best = by_class.sum(2).topk(self._kept, dim=1)

        def of_best(values: Tensor) -> Tensor:
            return values.gather(1, best[..., None].expand(-1, -1, values.shape[2]))

        anchors = self._anchors.index_select(0, best.flatten())
        corners = decode_corners(of_best(bins).flatten(0, 1).float(), anchors)
        return torch.cat(
            [totals[..., None], corners.unflatten(0, best.shape), of_best(by_class)], 2
        )
