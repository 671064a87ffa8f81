"""The weights file: safetensors, which holds only arrays and text, so loading runs no code.

It has the network's parameters, its shape and, once exported, the ONNX graph for the CPU.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from detectors.presets import FlightShape, Shape
from sources.errors import InputError

SHIPPED_DETECTOR = Path(__file__).parent / "shipped" / "irwt-yolo.safetensors"
SHIPPED_SEGMENTER = Path(__file__).parent / "shipped" / "arfc-wahnet.safetensors"
SHIPPED_FLIGHT = Path(__file__).parent / "shipped" / "flight.safetensors"

_HEADER = "irwatch"
_GRAPH = "onnx_graph"


class Header(BaseModel):
    format: Literal[1] = 1
    shape: Annotated[Shape | FlightShape, Field(discriminator="network")]
    whole_images: bool = False  # a segmenter that was trained to search images, not target crops
    mirrored: bool = False  # a still is also searched in its three mirror images
    sure_logit: float = 0  # in a search for masks, a blob that peaks below this is only a point

    @property
    def image_shape(self) -> Shape:
        if isinstance(self.shape, FlightShape):
            raise InputError("flight weights are used as they are; give them to --weights")
        return self.shape


@dataclass(frozen=True)
class Weights:
    path: Path
    header: Header
    parameters: dict[str, np.ndarray]
    graph: bytes | None = None

    def save(self) -> None:
        arrays = {name: array.copy(order="C") for name, array in self.parameters.items()}
        if self.graph is not None:
            arrays[_GRAPH] = np.frombuffer(self.graph, np.uint8)
        write_whole(self.path, save(arrays, {_HEADER: self.header.model_dump_json()}))


def write_whole(path: Path, content: bytes) -> None:
    """An interruption leaves the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def load_weights(path: Path) -> Weights:
    if not path.is_file():
        raise InputError(f"{path}: no such weights file; check the path")
    remedy = "give a .safetensors file written by `irwatch train` or `irwatch export`"
    try:
        with safe_open(path, framework="numpy") as file:
            header = Header.model_validate_json((file.metadata() or {})[_HEADER])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except ValidationError as error:
        raise InputError(f"{path}: weights of a kind this release lacks; {remedy}") from error
    except (SafetensorError, KeyError, OSError, TypeError) as error:
        raise InputError(f"{path}: not irwatch weights, or cut short; {remedy}") from error
    graph = arrays.pop(_GRAPH, None)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path}: holds values that are not numbers; train it again")
    return Weights(path, header, arrays, None if graph is None else graph.tobytes())
