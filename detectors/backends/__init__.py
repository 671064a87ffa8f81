"""The runtimes that a network can run on, and the choice between them."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from detectors.weights import Header, Weights
from sources.errors import InputError

if TYPE_CHECKING:
    from detectors.crops import Crop
    from detectors.detections import Detections
    from sources.frame import Image

Result = TypeVar("Result")
# Work that has been started. Call it, at most once, to wait for its result; or just drop it.
# Starting takes a copy of the pixels, so the caller is free to change them at once.
Pending = Callable[[], Result]


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class Backend(Protocol):
    header: Header
    description: str

    def prepare(self, height: int, width: int) -> None:
        """Do the slow work that a new size of image needs. Any thread may call this."""

    def detect(
        self, planes: "Sequence[Image]", crops: "Sequence[Crop]", min_score: float
    ) -> "Pending[list[Detections]]":
        """Each crop's candidates, in its own pixels. The crops are of one size, and unscaled."""

    def segment(self, image: "Image", crops: "Sequence[Crop]") -> Pending[list[np.ndarray]]:
        """Each crop's mask logits. The crops are of one size."""

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        """8-bit images (B, C, H, W) to the network's own outputs."""


def _why_no_cuda() -> str | None:
    # The driver is looked for first, because importing torch takes seconds.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "this machine has no NVIDIA driver"
    if find_spec("torch") is None:
        return "torch is not installed (it is in irwatch's `torch` extra)"
    import torch

    return None if torch.cuda.is_available() else "torch finds no usable GPU"


def resolve_device(device: Device) -> Device:
    """`cpu` or `cuda`."""
    if device is Device.CPU:
        return device
    obstacle = _why_no_cuda()
    if obstacle and device is Device.CUDA:
        raise InputError(f"--device cuda: {obstacle}; use --device cpu")
    return Device.CPU if obstacle else Device.CUDA


def open_backend(weights: Weights, device: Device, threads: int = 0, cameras: int = 0) -> Backend:
    """`device` is one that `resolve_device` returned."""
    if device is Device.CPU and weights.graph is not None:
        from detectors.backends.openvino_cpu import OpenVinoBackend

        return OpenVinoBackend(weights, threads=threads, cameras=cameras)
    if find_spec("torch") is None:
        raise InputError(f"{weights.path}: not exported; run `irwatch export` on it")
    from detectors.backends.pytorch import TorchBackend

    return TorchBackend(weights, device.value, half=device is Device.CUDA)
