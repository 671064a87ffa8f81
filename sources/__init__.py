"""Where frames and labels come from."""

import os

MAX_SIDE = 4096

# OpenCV reads this as it loads, and then refuses a huge picture from its header alone.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_SIDE**2))
