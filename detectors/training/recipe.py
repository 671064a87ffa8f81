"""What to train, on which data, for how long."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from detectors.presets import PRESETS, DetectorShape, Shape
from detectors.weights import Header
from sources.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class DataSet(Settings):
    path: str  # under the data folder, or `sim`
    share: PositiveFloat = 1.0  # of the samples, relative to the other sets
    every: PositiveInt = 10  # of a clip's frames
    loose_boxes: bool = False  # tighten them to the target's own pixels
    refined: str | None = None  # the folder from `irwatch refine-labels`, under the data folder
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0  # of its stills, to choose a checkpoint on


class Recipe(Settings):
    network: Literal["irwt-yolo", "arfc-wahnet", "flight"]
    preset: Literal["lean", "small", "medium", "paper"] = "small"
    plain: bool = False  # the backbone alone, without the paper's modules
    adapt: bool = False  # fine-tune a detector to a site; the weights give the network's shape
    data: Annotated[list[DataSet], Field(min_length=1)]
    steps: PositiveInt = 10_000
    minutes: PositiveFloat | None = None  # the run is shortened to end within these
    batch: Annotated[int, Field(ge=2, le=4096)] = 8
    image_size: Annotated[int, Field(ge=64, le=2048, multiple_of=32)] = 256
    whole_images: bool = False  # arfc-wahnet: learn to search `image_size` crops
    mirrored: bool = False  # the weights search a still in its three mirror images too
    sure_logit: Annotated[float, Field(ge=0, le=100)] = 0  # a weaker blob is found, not outlined
    motion: bool = False  # irwt-yolo: also take each frame's background
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.002
    pasted: Share = 0.5  # of the targets shown, those moved onto another background
    cameras: Literal["any", "same"] = "any"  # that the weights are for, beside the data's
    imitation: Share = 0.35  # of the loss, that is for agreeing with a teacher if there is one
    mine_every: Annotated[int, Field(ge=0)] = 500  # steps between searches for false positives
    seed: Annotated[int, Field(ge=0)] = 0
    _shape: Shape | None = None

    @model_validator(mode="after")
    def _fits_its_network(self) -> Self:
        if self.adapt and (self.network != "irwt-yolo" or self.cameras != "any"):
            raise ValueError("adapt: needs `network: irwt-yolo` and `cameras: any`")
        if self.network not in PRESETS:
            return self
        if self.preset not in PRESETS[self.network]:
            raise ValueError(f"preset: {self.network} has {', '.join(PRESETS[self.network])}")
        if self.image_size % self.shape.multiple:
            raise ValueError(f"image_size: this preset needs a multiple of {self.shape.multiple}")
        if self.cameras == "same" and self.motion:
            raise ValueError("motion: needs `cameras: any`")
        return self

    def shaped_like(self, shape: Shape) -> Self:
        """With this shape in place of its preset's, if it is of the recipe's network."""
        if shape.network != self.network:
            return self
        side = math.ceil(self.image_size / shape.multiple) * shape.multiple
        shaped = self.model_copy(update={"image_size": side})
        shaped._shape = shape
        return shaped

    @property
    def shape(self) -> Shape:
        if self._shape:
            return self._shape
        shape = PRESETS[self.network][self.preset].model_copy(update={"plain": self.plain})
        moving = self.motion and isinstance(shape, DetectorShape)
        return shape.model_copy(update={"motion": True}) if moving else shape

    @property
    def header(self) -> Header:
        return Header(
            shape=self.shape,
            whole_images=self.whole_images,
            mirrored=self.mirrored,
            sure_logit=self.sure_logit,
        )
