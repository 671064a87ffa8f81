import av
import numpy as np
import pytest

from pipeline.mp4 import Mp4File
from sources import nvdec
from sources.decoding import luma
from sources.video import read_video


@pytest.mark.parametrize("engine", ["as this machine has it", "left out"])
def test_asking_for_the_gpu_changes_no_frame(tmp_path, monkeypatch, engine):
    clip = Mp4File(path := tmp_path / "a.mp4")
    for index, image in enumerate(np.random.default_rng(0).integers(0, 256, (55, 64, 96), "u1")):
        clip.encode(image, index / 25)
    clip.close()

    def read():
        return [(f.time, f.keyframe, f.coded, f.image.tobytes()) for f in read_video(path)]

    expected = read()
    monkeypatch.setattr(nvdec, "_least_pixels", 0)
    if engine == "left out":  # all of `GpuDecoder` then runs, on any machine
        monkeypatch.setattr(nvdec, "HWAccel", lambda *_, **__: None)
    assert len(expected) == 55 and read() == expected


@pytest.mark.parametrize("layout", ["yuv420p", "nv12"])
def test_every_video_level_is_stretched_to_the_nearest_full_one(layout):
    levels = np.tile(np.arange(256, dtype=np.uint8), (6, 1))
    image = luma(av.VideoFrame.from_ndarray(levels, format=layout))
    assert (image == np.rint(np.clip((np.arange(256) - 16) * 255 / 219, 0, 255))).all()
