"""Finds SAM's weights and loads them, under segment-anything's names or transformers'."""

import os
import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam

from sources.errors import InputError

HUB_MODEL = "facebook/sam-vit-base"

_SIZES = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}  # by the encoder's width
_REMEDY = "give --checkpoint one of segment-anything's files, such as sam_vit_b_01ec64.pth"
# From transformers' names to segment-anything's, applied in this order.
_RENAMES = (
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"\.layer_norm", ".norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"(iou_prediction_head|hypernetworks_mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
    (
        r"^(shared_image_embedding|prompt_encoder\.shared_embedding)\.positional_embedding",
        "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    ),
)


def fetch() -> Path:
    """From the hub's cache on this machine, or else downloaded into it."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the client is imported
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(HUB_MODEL, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(HUB_MODEL, "model.safetensors", token=False))
    except Exception as error:  # those of its HTTP library come through too
        raise InputError(
            f"{HUB_MODEL}: cannot be fetched ({type(error).__name__}); "
            f"check the network and the space in HF_HOME, or {_REMEDY}"
        ) from error


def _original_name(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def _read(path: Path) -> dict[str, torch.Tensor]:
    if path.suffix == ".safetensors":
        tensors = load_file(path)
    else:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    if "vision_encoder.pos_embed" in tensors:
        return {_original_name(name): tensor for name, tensor in tensors.items()}
    return tensors


def load_sam(path: Path) -> Sam:
    if not path.is_file():
        raise InputError(f"{path}: no such file; {_REMEDY}")
    try:
        tensors = _read(path)
        size = _SIZES[tensors["image_encoder.pos_embed"].shape[-1]]
        sam = sam_model_registry[size]()
        sam.load_state_dict(tensors)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path}: damaged, or not a SAM checkpoint; {_REMEDY}") from error
    return sam
