"""The sizes of the networks. A weights file records the one it was trained at."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class DetectorShape(BaseModel):
    """IRWT-YOLO's widths and depths. Pairs are for levels P2 and P3."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    network: Literal["irwt-yolo"] = "irwt-yolo"
    stem: int
    widths: tuple[int, int, int, int]
    depth: int  # blocks in each backbone level
    shuffle_units: int  # in each of RCSCAA's two stacks
    attention_heads: int
    region_cells: tuple[int, int]  # the side of a routing region
    pooled_cells: int  # the side that a region's keys and values are averaged to
    routed_regions: int = 4
    routing_reach: int | None  # in regions; None routes across the whole image
    mlp_ratio: int
    token_norm: Literal["layer", "batch"]
    context_cells: int | None  # what DCPPA's channel attention averages over; None is the image
    strip: int  # context anchor attention has kernels of strip + 2 * level
    anchor_strides: tuple[int, int, int, int]  # of that attention's pooling, by level
    aggregate_kernel: Literal[1, 3]  # of the convolution that merges RCSCAA's three taps
    box_tower: int
    class_tower: int
    tower_depth: int
    bins: int
    motion: bool = False  # it takes the frame's background as a second channel
    clipped_change: bool = True  # otherwise the difference from it folds into the stem
    attention_at_p2: bool = True  # otherwise RepVGG stands in for BiFormer there
    stacks: tuple[int, int, int, int] = (2, 2, 2, 2)  # of RCSCAA, by level
    fusion: Literal["concatenate", "add"] = "concatenate"  # of two levels in the neck
    tower_kernel: Literal[1, 3] = 3
    plain: bool = False  # the baseline: C2f in place of BiFormer and RCSCAA, and no DCPPA

    @property
    def multiple(self) -> int:
        """Input sides must be multiples of this."""
        return max(32, 4 * self.region_cells[0], 8 * self.region_cells[1])

    @property
    def channels(self) -> int:
        return 1 + self.motion


class SegmenterShape(BaseModel):
    """ARFC-WAHNet's widths and depths."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    network: Literal["arfc-wahnet"] = "arfc-wahnet"
    widths: tuple[int, ...]  # one for each encoder stage, then the bottleneck
    rounds: int  # of MRFFIConv in each stage
    narrowed: bool = False  # a 1x1 brings each decoder's input to its width
    median_stride: int = 1  # of the pixels that GMEA takes the median of
    plain: bool = False  # the baseline: a U-Net of 3x3 convolutions and max-pooling

    @property
    def multiple(self) -> int:
        """Input sides must be multiples of this."""
        return 2 ** (len(self.widths) - 1)

    @property
    def channels(self) -> int:
        return 1


class FlightShape(BaseModel):
    """The flight classifier's width."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    network: Literal["flight"] = "flight"
    hidden: int = 96


Shape = DetectorShape | SegmenterShape  # of a network that takes pictures

_SMALL = DetectorShape(
    stem=16,
    widths=(16, 32, 48, 64),
    depth=1,
    shuffle_units=1,
    attention_heads=1,
    region_cells=(8, 4),
    pooled_cells=2,
    routing_reach=1,
    mlp_ratio=2,
    token_norm="batch",
    context_cells=3,
    strip=3,
    anchor_strides=(4, 2, 1, 1),
    aggregate_kernel=1,
    box_tower=16,
    class_tower=32,
    tower_depth=1,
    bins=8,
)

PRESETS: dict[str, dict[str, Shape]] = {
    "irwt-yolo": {
        "paper": DetectorShape(
            stem=32,
            widths=(64, 128, 256, 512),
            depth=2,
            shuffle_units=1,
            attention_heads=8,
            region_cells=(16, 16),
            pooled_cells=4,
            routing_reach=None,
            mlp_ratio=4,
            token_norm="layer",
            context_cells=None,
            strip=11,
            anchor_strides=(1, 1, 1, 1),
            aggregate_kernel=3,
            box_tower=64,
            class_tower=64,
            tower_depth=2,
            bins=16,
        ),
        "medium": _SMALL.model_copy(
            update={"widths": (32, 48, 64, 64), "box_tower": 32, "attention_heads": 2}
        ),
        "small": _SMALL,
        "lean": _SMALL.model_copy(
            update={
                "widths": (16, 32, 48, 48),
                "clipped_change": False,
                "attention_at_p2": False,
                "stacks": (0, 1, 1, 1),
                "fusion": "add",
                "tower_kernel": 1,
            }
        ),
    },
    "arfc-wahnet": {
        "paper": SegmenterShape(widths=(8, 16, 32, 64, 128), rounds=2),
        "medium": SegmenterShape(widths=(8, 16, 32, 64), rounds=1),
        "small": SegmenterShape(widths=(8, 16, 16), rounds=1),
        "lean": SegmenterShape(widths=(8, 16), rounds=1, narrowed=True, median_stride=4),
    },
}
