"""Raw frames that hold more than the picture: telemetry rows, or a preview above the counts."""

import numpy as np

from sources.frame import Counts

INFIRAY_SHAPE = (384, 256)

# Rows of telemetry by frame shape: Lepton 3, Lepton 2, Boson 640 and Boson 320.
_TELEMETRY_ROWS = {(122, 160): 2, (63, 80): 3, (514, 640): 2, (258, 320): 2}
_SEAM_RATIO = 8  # telemetry differs from the row beside it far more than picture rows do
_INFIRAY_COUNTS_PER_KELVIN = 64
_SCENE_KELVIN = (180, 460)  # grey YUYV, read as counts, would be 512 K


def holds_infiray_counts(words: Counts) -> bool:
    """Whether a frame's lower half is temperatures, as InfiRay and Topdon cameras send them."""
    if words.shape != INFIRAY_SHAPE:
        return False
    upper, lower = (np.median(half[::8, ::8]) for half in np.vsplit(words, 2))
    low, high = np.multiply(_SCENE_KELVIN, _INFIRAY_COUNTS_PER_KELVIN)
    return bool(low < lower < high <= upper)


def picture_counts(words: Counts) -> Counts:
    """The part of a 16-bit frame that is the picture."""
    if holds_infiray_counts(words):
        return words[len(words) // 2 :]
    if (rows := _TELEMETRY_ROWS.get((words.shape[0], words.shape[1]))) is None:
        return words

    def seam(row: int) -> float:
        return float(np.abs(words[row].astype(np.int32) - words[row - 1]).mean())

    # Cameras can be set to send it at either end.
    header, footer = seam(rows), seam(-rows)
    if max(header, footer) <= _SEAM_RATIO * min(header, footer):
        return words
    return words[rows:] if header > footer else words[:-rows]
