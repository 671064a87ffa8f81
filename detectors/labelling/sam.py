"""Prompts SAM with published boxes. Its encoder always takes 1024 px, so patches share a pass."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from segment_anything.modeling import Sam

from detectors.labelling.patches import Patch
from sources.labels import Mask

_GRIDS = (8, 4, 2, 1)  # tiles along a side; each puts its tiles on whole cells of the encoder
_MIN_ENLARGEMENT = 2  # SAM's masks have a quarter of its input's resolution


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _resized(values: np.ndarray, side: int) -> np.ndarray:
    method = cv2.INTER_CUBIC if side > len(values) else cv2.INTER_AREA
    return cv2.resize(values, (side, side), interpolation=method)


class TiledSam:
    def __init__(self, sam: Sam, device: str) -> None:
        self._sam, self._device = sam.to(device), device
        self._side: int = sam.image_encoder.img_size
        self._bfloat16 = _has_bfloat16(device)
        self.description = f"{device}, {'bfloat16' if self._bfloat16 else 'float32'}"

    def grid(self, patch: Patch) -> int:
        """The finest that leaves the patch enough room. A pass takes this squared of them."""
        return next((n for n in _GRIDS if self._side // n >= _MIN_ENLARGEMENT * patch.side), 1)

    @torch.inference_mode()
    def masks(self, patches: Sequence[Patch], grid: int) -> list[list[Mask]]:
        """SAM's three masks for each patch, in the patch's pixels, its favourite first."""
        tile = self._side // grid
        corners = [(n % grid * tile, n // grid * tile) for n in range(len(patches))]
        mosaic = np.zeros((self._side, self._side), np.float32)
        for patch, (x, y) in zip(patches, corners, strict=True):
            mosaic[y : y + tile, x : x + tile] = _resized(patch.stretched(), tile)
        image = self._sam.preprocess(torch.tensor(mosaic, device=self._device).expand(1, 3, -1, -1))
        positions = self._sam.prompt_encoder.get_dense_pe()
        with self._reduced_precision():
            features = self._sam.image_encoder(image)
        return [
            self._decode(features, positions, patch, corner, tile)
            for patch, corner in zip(patches, corners, strict=True)
        ]

    def _reduced_precision(self) -> torch.autocast:
        """Not for positions: bfloat16 would move a prompt by several pixels."""
        return torch.autocast(self._device, torch.bfloat16, enabled=self._bfloat16)

    def _decode(
        self,
        features: torch.Tensor,
        positions: torch.Tensor,
        patch: Patch,
        corner: tuple[int, int],
        tile: int,
    ) -> list[Mask]:
        start, size = patch.box.reshape(2, 2) * tile / patch.side
        box = torch.tensor(np.array([[start, start + size]]) + corner).float().to(self._device)
        centre = box.mean(1, keepdim=True), box.new_ones(1, 1)
        sparse, dense = self._sam.prompt_encoder(centre, box.flatten(1), None)
        with self._reduced_precision():
            logits, scores = self._sam.mask_decoder(features, positions, sparse, dense, True)
        x, y, side = (value * logits.shape[-1] // self._side for value in (*corner, tile))
        ranked = logits[0, scores[0].argsort(descending=True), y : y + side, x : x + side]
        return [_resized(each, patch.side) > 0 for each in ranked.float().cpu().numpy()]
