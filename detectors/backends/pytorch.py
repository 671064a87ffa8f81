"""The torch runtime: for CUDA, and for weights that have not been exported."""

import numpy as np
import torch

from detectors.networks import load_network
from detectors.networks.layers import fold
from detectors.weights import Weights


class TorchBackend:
    def __init__(self, weights: Weights, device: str, half: bool) -> None:
        self.header = weights.header
        self._device, self._dtype = device, torch.float16 if half else torch.float32
        self._network = fold(load_network(weights)).to(device, self._dtype)
        place = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
        self.description = f"torch on {place}, {'float16' if half else 'float32'}"

    def prepare(self, height: int, width: int) -> None:
        """Eager torch takes any size as it comes."""

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        batch = torch.tensor(images).to(self._device).to(self._dtype)
        return tuple(output.cpu().float().numpy() for output in self._network(batch))
