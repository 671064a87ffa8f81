"""BiFormer: attention that looks only at the few regions most like the query's own."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detectors.networks.layers import ChannelNorm, depthwise
from detectors.presets import DetectorShape


def to_regions(x: Tensor, side: int) -> Tensor:
    """(B, C, H, W) to (B, regions, side * side, C), regions in reading order."""
    batch, channels, _, width = x.shape
    cells = x.permute(0, 2, 3, 1).reshape(-1, side, width // side, side * channels)
    return cells.transpose(1, 2).reshape(batch, -1, side * side, channels)


def from_regions(regions: Tensor, side: int, height: int, width: int) -> Tensor:
    """The inverse of `to_regions`."""
    channels = regions.shape[-1]
    cells = regions.reshape(-1, width // side, side, side * channels).transpose(1, 2)
    return cells.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


class RoutingAttention(nn.Module):
    """Bi-level routing attention, with regions of a fixed size so that crops act like frames."""

    def __init__(self, channels: int, region: int, shape: DetectorShape) -> None:
        super().__init__()
        self.region = region
        self.pooled = shape.pooled_cells
        self.heads = shape.attention_heads
        self.routed = shape.routed_regions
        self.reach = shape.routing_reach
        self.query = nn.Conv2d(channels, channels, 1)
        self.key = nn.Conv2d(channels, channels, 1)
        self.value = nn.Conv2d(channels, channels, 1)
        self.local_context = depthwise(channels, 5)
        self.project = nn.Conv2d(channels, channels, 1)

    def route(self, queries: Tensor, keys: Tensor, columns: int) -> Tensor:
        """From region means (B, regions, C), the regions each attends to: (B, regions, routed)."""
        if self.reach is None:
            return (queries @ keys.transpose(1, 2)).topk(self.routed, dim=2).indices
        batch, count, channels = queries.shape
        side = 2 * self.reach + 1
        own = torch.arange(count, device=keys.device)[:, None]
        steps = torch.arange(side * side, device=keys.device)
        column = own % columns + (steps % side - self.reach)
        near = (own // columns + (steps // side - self.reach)) * columns + column
        exists = (column >= 0) & (column < columns) & (near >= 0) & (near < count)
        near = torch.where(exists, near, own)
        near_keys = keys.index_select(1, near.flatten()).reshape(batch, count, -1, channels)
        affinity = (near_keys * queries[:, :, None]).sum(3) - 1e4 * (~exists).to(keys.dtype)
        return near.expand(batch, -1, -1).gather(2, affinity.topk(self.routed, dim=2).indices)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        values = self.value(x)
        # Averaging commutes with a 1x1 convolution, so keys are never needed at full size.
        pooled = functional.avg_pool2d(x, self.region // self.pooled)
        queries = to_regions(self.query(x), self.region)
        keys = to_regions(self.key(pooled), self.pooled)
        pairs = torch.cat([keys, to_regions(self.value(pooled), self.pooled)], dim=3)
        with torch.no_grad():
            means = self.query(functional.avg_pool2d(pooled, self.pooled)).flatten(2)
            routes = self.route(means.transpose(1, 2), keys.mean(2), width // self.region)
            first = torch.arange(batch, device=x.device) * routes.shape[1]
            routes = (routes + first[:, None, None]).flatten()
        gathered = pairs.flatten(0, 1).index_select(0, routes)
        gathered = gathered.reshape(-1, self.routed * self.pooled**2, 2 * channels)

        def by_head(tokens: Tensor) -> Tensor:
            return tokens.reshape(*tokens.shape[:2], self.heads, -1).transpose(1, 2)

        keys, routed_values = (by_head(half) for half in gathered.chunk(2, dim=2))
        scale = (channels // self.heads) ** -0.5
        weights = (by_head(queries.flatten(0, 1)) @ (keys * scale).transpose(2, 3)).softmax(3)
        attended = (weights @ routed_values).transpose(1, 2).flatten(2)
        attended = from_regions(attended, self.region, height, width)
        return self.project(attended + self.local_context(values))


class BiFormerBlock(nn.Module):
    def __init__(self, channels: int, region: int, shape: DetectorShape) -> None:
        super().__init__()
        hidden = channels * shape.mlp_ratio
        self.position = depthwise(channels, 3)
        norm = ChannelNorm if shape.token_norm == "layer" else nn.BatchNorm2d
        self.attention = nn.Sequential(norm(channels), RoutingAttention(channels, region, shape))
        self.mlp = nn.Sequential(
            norm(channels),
            nn.Conv2d(channels, hidden, 1),
            nn.GELU(),
            nn.Conv2d(hidden, channels, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.position(x)
        x = x + self.attention(x)
        return x + self.mlp(x)
