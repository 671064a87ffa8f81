"""The two pictures of the frame in which an alert started."""

import cv2
import numpy as np

from detectors.crops import Crop
from pipeline.annotate import annotated
from pipeline.messages import TrackRecord
from sources.frame import Image

_CROP_SIDE = 256  # px, once magnified
_LEAST_CONTEXT = 32  # px of the frame


def snapshot(image: Image, track: TrackRecord) -> bytes:
    picture = annotated(image, [track], {track["id"]})
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def magnified_crop(image: Image, track: TrackRecord) -> bytes:
    """The sensor's own pixels, with nothing drawn and nothing smoothed."""
    x, y, width, height = track["box"]
    side = max(_LEAST_CONTEXT, round(2 * max(width, height)))
    cut = Crop.around(x + width / 2, y + height / 2, side, side).cut(image)
    zoom = max(1, round(_CROP_SIDE / side))
    return cv2.imencode(".png", np.repeat(np.repeat(cut, zoom, 0), zoom, 1))[1].tobytes()
