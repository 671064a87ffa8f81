"""What to train, on which data, for how long."""

from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from detectors.presets import PRESETS, Shape
from sources.datasets.text import read_text
from sources.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]


class DataSet(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    path: str  # under the data folder, or `sim`
    share: PositiveFloat = 1.0  # of the samples, relative to the other sets
    every: PositiveInt = 10  # of a clip's frames
    loose_boxes: bool = False  # tighten them to the target's own pixels


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    network: Literal["irwt-yolo", "arfc-wahnet"]
    preset: Literal["small", "paper"] = "small"
    data: Annotated[list[DataSet], Field(min_length=1)]
    steps: PositiveInt = 10_000
    batch: Annotated[int, Field(ge=2, le=4096)] = 8
    image_size: Annotated[int, Field(ge=64, le=2048, multiple_of=64)] = 256
    whole_images: bool = False  # arfc-wahnet: learn to search `image_size` crops
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.002
    pasted: Share = 0.5  # of the targets shown, those moved onto another background
    mine_every: Annotated[int, Field(ge=0)] = 500  # steps between searches for false positives
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def shape(self) -> Shape:
        return PRESETS[self.network][self.preset]


def load_recipe(path: Path) -> Recipe:
    try:
        return Recipe.model_validate(yaml.safe_load(read_text(path)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", "unreadable")
        raise InputError(f"{path}{place}: not YAML ({problem}); fix it") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply to be a recipe") from error
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc'])) or 'recipe'}: {e['msg']}" for e in error.errors()]
        raise InputError(f"{path}: {'; '.join(faults[:3])}") from error
