import numpy as np
import pytest

from sources.errors import InputError
from sources.video import read_video
from tests.support import simulate, write_video

RAMP = np.tile(np.linspace(0, 255, 100).astype(np.uint8), (60, 1))


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("limited.mp4", "libx264", "yuv420p"),
        ("full.mp4", "libx264", "yuvj420p"),
        ("motion.avi", "mjpeg", "yuvj422p"),
        ("grey.mkv", "ffv1", "gray"),
        ("colour.mkv", "ffv1", "bgr0"),
        ("odd name: #1?.ts", "libx264", "yuv420p"),
    ],
)
def test_every_encoding_gives_the_same_full_range_picture(tmp_path, name, codec, pixels):
    frames = list(read_video(write_video(tmp_path / name, [RAMP] * 5, codec, pixels)))
    assert [frame.index for frame in frames] == list(range(5))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(5) / 25)
    assert np.abs(frames[-1].image.astype(int) - RAMP).mean() < 1.5


def test_sixteen_bit_video_keeps_a_target_finer_than_one_eight_bit_level(tmp_path):
    counts = np.full((64, 64), 30_000, np.uint16)
    counts[30:33, 30:33] += 20
    image = next(read_video(write_video(tmp_path / "a.mkv", [counts], "ffv1", "gray16le"))).image
    assert int(image[31, 31]) - int(image[0, 0]) > 50


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.avi", [RAMP] * 3, "mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4\xff\xfe"))
    assert len(list(read_video(path))) == 3


def test_a_picture_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="4098x16 is too large"):
        next(read_video(write_video(tmp_path / "a.mkv", [np.zeros((16, 4098), np.uint8)])))


def test_time_follows_the_stamps_from_zero(tmp_path):
    path = write_video(tmp_path / "a.mkv", [RAMP] * 4, "ffv1", "gray", stamps=[50, 51, 60, 61])
    assert [frame.time for frame in read_video(path)] == pytest.approx([0, 0.04, 0.4, 0.44])


def test_time_keeps_rising_when_stamps_start_again(tmp_path):
    once = write_video(tmp_path / "once.ts", [RAMP] * 10).read_bytes()
    (tmp_path / "twice.ts").write_bytes(once * 2)
    times = [frame.time for frame in read_video(tmp_path / "twice.ts")]
    assert times == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize(
    ("name", "codec", "muxing"),
    [
        ("a.mp4", "libx264", {}),
        ("b.mp4", "libx264", {"movflags": "faststart"}),
        ("c.mkv", "libx264", {}),
        ("d.avi", "mpeg4", {}),
    ],
)
def test_a_file_cut_anywhere_is_reported(tmp_path, name, codec, muxing):
    path = write_video(tmp_path / name, simulate(75, width=96, height=64)[0], codec, **muxing)
    whole = path.read_bytes()
    assert len(list(read_video(path))) == 75
    for share in np.random.default_rng(0).uniform(0, 0.75, 12):
        path.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(InputError, match=name):
            list(read_video(path))


@pytest.mark.parametrize("name", ["a.mp4", "a.txt", "a.jpg", "a.h264", "a.json", "a"])
@pytest.mark.parametrize(
    "content", [b"", b"some notes\n" * 500, np.random.default_rng(0).bytes(9000)], ids=len
)
def test_what_is_not_video_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        list(read_video(tmp_path / name))
