"""What to train, on which data, for how long."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from detectors.presets import PRESETS, DetectorShape, Shape
from sources.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class DataSet(Settings):
    path: str  # under the data folder, or `sim`
    share: PositiveFloat = 1.0  # of the samples, relative to the other sets
    every: PositiveInt = 10  # of a clip's frames
    loose_boxes: bool = False  # tighten them to the target's own pixels
    refined: str | None = None  # the folder from `irwatch refine-labels`, under the data folder


class Recipe(Settings):
    network: Literal["irwt-yolo", "arfc-wahnet", "flight"]
    preset: Literal["small", "paper"] = "small"
    data: Annotated[list[DataSet], Field(min_length=1)]
    steps: PositiveInt = 10_000
    batch: Annotated[int, Field(ge=2, le=4096)] = 8
    image_size: Annotated[int, Field(ge=64, le=2048, multiple_of=64)] = 256
    whole_images: bool = False  # arfc-wahnet: learn to search `image_size` crops
    motion: bool = False  # irwt-yolo: also take each frame's background
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.002
    pasted: Share = 0.5  # of the targets shown, those moved onto another background
    mine_every: Annotated[int, Field(ge=0)] = 500  # steps between searches for false positives
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def shape(self) -> Shape:
        shape = PRESETS[self.network][self.preset]
        moving = self.motion and isinstance(shape, DetectorShape)
        return shape.model_copy(update={"motion": True}) if moving else shape
