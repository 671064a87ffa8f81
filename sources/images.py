"""Still images, and folders of them played as video."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sources import MAX_SIDE
from sources.errors import InputError
from sources.frame import Frame, Image, check_size
from sources.normalise import CountScaler
from sources.palette import PaletteCheck

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".pgm"})
MAX_IMAGE_BYTES = 128 * 2**20

# A bad image gets irwatch's own message, without OpenCV's beside it.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def natural_key(path: Path) -> list[str | int]:
    """Sorts 2.png before 10.png."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def visible_entries(folder: Path) -> list[Path]:
    """A folder's contents in natural order, less hidden files such as macOS's `._1.png`."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; check the path") from error
    return sorted((entry for entry in entries if not entry.name.startswith(".")), key=natural_key)


def list_images(folder: Path) -> list[Path]:
    return [entry for entry in visible_entries(folder) if entry.suffix.lower() in IMAGE_SUFFIXES]


def read_pixels(path: Path, mode: int = cv2.IMREAD_ANYDEPTH) -> np.ndarray:
    """By default, one grey channel at the file's own depth. Its content decides the format."""
    try:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{path}: larger than {MAX_IMAGE_BYTES >> 20} MiB; scale it down")
        encoded = np.fromfile(path, np.uint8)
        pixels = cv2.imdecode(encoded, mode) if encoded.size else None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    except cv2.error as error:
        raise InputError(f"{path}: too large; scale it to at most {MAX_SIDE} px a side") from error
    if pixels is None:
        raise InputError(f"{path}: not an image, or cut short; replace or remove it")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: has {pixels.dtype} pixels; save it with 8 or 16 bits, unsigned")
    check_size(path, pixels.shape[1], pixels.shape[0])
    return pixels


def read_images(paths: Sequence[Path], fps: float) -> Iterator[Frame]:
    scaler, in_colour = CountScaler(), PaletteCheck()
    for index, path in enumerate(paths):
        pixels, time = read_pixels(path), index / fps
        yield Frame(
            index,
            time,
            pixels if pixels.dtype == np.uint8 else scaler(pixels, time),
            bits=8 * pixels.itemsize,
            coloured=in_colour(time, partial(read_pixels, path, cv2.IMREAD_COLOR)),
        )


def read_image(path: Path) -> Image:
    pixels = read_pixels(path)
    return pixels if pixels.dtype == np.uint8 else CountScaler()(pixels, 0)
