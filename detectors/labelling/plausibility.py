"""Decides whether a model's mask is the target's outline, and tidies it if so."""

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes

from detectors.labelling.patches import Patch
from sources.labels import Mask

_BOX_SLACK = 2  # pixels: a published box may cut a wing tip off
_MAX_LEAK = 0.2  # of a mask, beyond that slack
_MAX_REACH = 0.15  # beyond that slack, of the box's longer side
_MAX_FILL = 0.85  # of the prompt box
_MIN_CONTRAST = 3.0  # grey levels,
_MIN_CLARITY = 2.0  # and this many times the background's spread
_EDGE_LEVEL = 0.25  # of the target's contrast: where its outline is drawn
_EDGE_CLARITY = 3.0  # but at least this many times the spread, or the outline follows noise
_MIN_TARGET_SHARE = 0.25  # of SAM's mask, above that level
_MIN_COVERAGE = 0.75  # of the clear pixels that join a mask, within the box
_MIN_AGREEMENT = 0.5  # of ARFC-WAHNet's mask, within SAM's
_MIN_CENTRALITY = 0.12  # a mask's mean; a target that fills its box has 0.25
_MAX_OTHERS = 0.6  # the area of other pieces in the box, over that of the main one


class Implausible(Exception):
    """The message is the reason, as the overlay records it."""


def _grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def _pieces(mask: Mask) -> np.ndarray:
    return cv2.connectedComponents(mask.astype(np.uint8))[1]


def _centrality(patch: Patch) -> np.ndarray:
    """1 at the centre of the box, falling to 0 at its edge."""
    start, size = patch.box.reshape(2, 2, 1)
    across, down = (1 - np.abs((np.arange(patch.side) + 0.5 - start) / size * 2 - 1)).clip(0)
    return np.outer(down, across)


def _main_piece(mask: Mask, patch: Patch) -> Mask:
    """The most central, with the boxed pieces that nearly touch it, as a rotor does."""
    mask = mask & patch.in_frame
    pieces = _pieces(mask)
    weights = np.bincount(pieces[mask], _centrality(patch)[mask])
    if not weights.any():
        raise Implausible("empty")
    main = pieces == weights.argmax()
    boxed = mask & ~_joined(mask, ~patch.boxed())
    return main | _joined(boxed, _grown(main, 2))


def _check_leak(mask: Mask, patch: Patch) -> None:
    if (mask & ~patch.boxed(_BOX_SLACK)).sum() > _MAX_LEAK * mask.sum():
        raise Implausible("leaks")


def _check_reach(mask: Mask, patch: Patch) -> None:
    """A thin leak, along a wire or the horizon, has little area but ruins the box."""
    if (mask & ~patch.boxed(_BOX_SLACK + _MAX_REACH * max(patch.box[2:]))).any():
        raise Implausible("leaks")


def _joined(mask: Mask, seeds: Mask) -> Mask:
    """The pieces of a mask that hold a seed."""
    pieces = _pieces(mask)
    return np.isin(pieces, pieces[seeds]) & mask


def _contrast(mask: Mask, patch: Patch) -> tuple[np.ndarray, float, float]:
    """Each pixel's, the target's own, and the background's spread. A dark target's is positive."""
    ring = patch.pixels[_grown(mask, 4) & ~_grown(mask, 1)].astype(np.float32)
    if not len(ring):
        raise Implausible("leaks")
    excess = patch.pixels - np.median(ring)
    spread = 1.48 * float(np.median(np.abs(ring - np.median(ring))))  # a robust deviation
    # Percentiles, so that a few hot pixels do not set the level for a whole airframe.
    darkest, brightest = np.percentile(excess[mask], [2, 98])
    contrast = float(max(brightest, -darkest))
    if contrast < max(_MIN_CONTRAST, _MIN_CLARITY * spread):
        raise Implausible("no contrast")
    return excess if brightest >= -darkest else -excess, contrast, spread


def checked_arfc(mask: Mask, patch: Patch) -> Mask:
    """Its size says nothing: a loose box can be twenty times the area of its target."""
    main = _main_piece(mask, patch)
    _check_leak(main, patch)
    _check_reach(main, patch)
    _contrast(main, patch)
    if _centrality(patch)[main].mean() < _MIN_CENTRALITY:
        raise Implausible("at the box's edge")
    others = mask & ~main & ~_joined(mask, ~patch.boxed())
    if others.sum() > _MAX_OTHERS * main.sum():  # such as a flock in one box
        raise Implausible("several objects")
    return main


def checked_sam(mask: Mask, patch: Patch, arfc: Mask | None = None) -> Mask:
    """`arfc` is ARFC-WAHNet's plausible mask. It may miss parts, but is seldom of another thing."""
    mask, boxed = _main_piece(mask, patch), patch.boxed()
    if mask[boxed].mean() > _MAX_FILL:
        raise Implausible("fills the box")
    _check_leak(mask, patch)
    excess, contrast, spread = _contrast(mask, patch)
    # Enlarged, a target's blur is wide, and SAM draws round the outside of it.
    visible = excess > max(_EDGE_LEVEL * contrast, _EDGE_CLARITY * spread)
    clear = excess > contrast / 2
    trimmed = _main_piece(mask & binary_fill_holes(_joined(mask & visible, clear)), patch)
    _check_reach(trimmed, patch)
    if trimmed.sum() < _MIN_TARGET_SHARE * mask.sum():
        raise Implausible("mostly background")
    whole = _joined(clear & boxed & patch.in_frame, trimmed)
    if (trimmed & whole).sum() < _MIN_COVERAGE * whole.sum():
        raise Implausible("only a part")
    if arfc is not None and trimmed[arfc].mean() < _MIN_AGREEMENT:
        raise Implausible("another object")
    return trimmed
