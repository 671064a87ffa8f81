"""Where IRWT-YOLO's outputs sit in the image."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

STRIDES = (4, 8, 16, 32)
# Bin 0 stands for minus one stride, so an anchor just outside a tiny box can still describe it.
FIRST_BIN = -1


@lru_cache(maxsize=32)
def anchor_grid(height: int, width: int) -> NDArray[np.float32]:
    """(A, 3): each anchor's x, y and stride, level by level in reading order."""
    levels = []
    for stride in STRIDES:
        rows, columns = np.mgrid[: height // stride, : width // stride].reshape(2, -1)
        levels.append(np.stack([columns + 0.5, rows + 0.5, np.ones(len(rows))], axis=1) * stride)
    return np.concatenate(levels).astype(np.float32)
