"""The choice of mode, against a stand-in for FFmpeg's device, and against a real one if named."""

import os
from contextlib import closing
from itertools import islice
from pathlib import Path
from unittest.mock import Mock

import av
import pytest

from sources.camera_settings import CameraSettings
from sources.live import open_source
from sources.stream import StreamLost
from sources.v4l2 import open_device, read_device

BOSON = {"yuv420p": ["640x512"], "gray16le": ["320x256"]}
LEPTON = {"uyvy422": ["160x120"], "gray16le": ["160x120", "160x122"], "gray": ["160x120"]}
INFIRAY = {"yuyv422": ["256x192", "256x384"]}
GRABBER = {"yuyv422": ["720x576", "320x240"]}


@pytest.fixture
def plug(monkeypatch):
    def plug_in(modes):
        """Like a driver, it substitutes for what it lacks, and keeps the last size asked of it."""
        kept = {"video_size": next(iter(modes.values()))[0]}

        def open_as(path, mode, format, container_options):
            pixels = container_options.get("input_format")
            pixels = pixels if pixels in modes else next(iter(modes))
            size = (kept | container_options)["video_size"]
            kept["video_size"] = size if size in modes[pixels] else modes[pixels][-1]
            width, height = map(int, kept["video_size"].split("x"))
            stream = Mock(cctx=Mock(pix_fmt=pixels, width=width, height=height))
            return Mock(streams=Mock(video=[stream]), mode=f"{pixels} {width}x{height}")

        monkeypatch.setattr(av, "open", open_as)

    return plug_in


@pytest.mark.parametrize(
    ("camera", "profile", "mode"),
    [
        (BOSON, "auto", "gray16le 320x256"),
        (BOSON, "boson", "gray16le 320x256"),
        (BOSON, "8-bit", "yuv420p 640x512"),
        (LEPTON, "auto", "gray16le 160x120"),
        (LEPTON, "8-bit", "gray 160x120"),
        (INFIRAY, "auto", "yuyv422 256x384"),
        (INFIRAY, "infiray", "yuyv422 256x384"),
        (GRABBER, "auto", "yuyv422 720x576"),
    ],
)
def test_the_deepest_mode_is_chosen(plug, camera, profile, mode):
    plug(camera)
    assert open_device("/dev/video0", profile).mode == mode


@pytest.mark.parametrize("profile", ["boson", "lepton", "y16", "infiray"])
def test_eight_bits_never_pass_for_sixteen(plug, profile):
    plug(GRABBER)
    with pytest.raises(StreamLost, match="sends yuyv422"):
        open_device("/dev/video0", profile)


@pytest.mark.parametrize("path", ["/dev/v4l/by-id/irwatch-test-absent", "/dev/null"])
def test_an_absent_or_wrong_device_is_a_camera_that_is_down(path):
    with pytest.raises(StreamLost):
        next(open_source(CameraSettings(source=path)).connect())


if device := os.environ.get("IRWATCH_V4L2"):  # one with Y16, such as the kernel's vivid driver

    @pytest.mark.parametrize(("profile", "bits"), [("auto", 16), ("y16", 16), ("8-bit", 8)])
    def test_a_real_device_through_a_link(tmp_path, profile, bits):
        (tmp_path / "camera").symlink_to(Path(device))
        with closing(read_device(str(tmp_path / "camera"), profile)) as stream:
            frames = list(islice(stream, 5))
        assert {frame.bits for frame in frames} == {bits} and frames[-1].image.std() > 0

    def test_a_real_device_that_lacks_the_mode_says_so():
        with pytest.raises(StreamLost, match="not yuyv422 256x384"):
            next(read_device(device, "infiray"))
