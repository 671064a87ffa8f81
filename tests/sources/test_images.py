import cv2
import numpy as np
import pytest

from sources.errors import InputError
from sources.images import list_images, read_image, read_images
from sources.normalise import CountScaler


def test_natural_order_and_the_folder_clock(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"f{number}.PNG"), np.full((8, 8), number, np.uint8))
    (tmp_path / "._f1.png").write_bytes(b"left by macOS")
    frames = list(read_images(list_images(tmp_path), fps=10))
    assert [(frame.image[0, 0], frame.time) for frame in frames] == [(1, 0), (2, 0.1), (10, 0.2)]


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_content_decides_the_format(tmp_path, channels):
    encoded = cv2.imencode(".png", np.full((8, 9, channels), 200, np.uint8))[1]
    (tmp_path / "bild å.jpg").write_bytes(encoded.tobytes())
    assert np.array_equal(read_image(tmp_path / "bild å.jpg"), np.full((8, 9), 200))


@pytest.mark.parametrize("kind", [".png", ".jpg", ".tif", ".bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_an_image_cut_short_is_named(tmp_path, kind, share):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
    encoded = cv2.imencode(kind, noise)[1].tobytes()
    (tmp_path / f"a{kind}").write_bytes(encoded[: int(len(encoded) * share)])
    with pytest.raises(InputError, match=f"a{kind}"):
        read_image(tmp_path / f"a{kind}")


def test_an_oversized_image_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((8, 5000), np.uint8))
    with pytest.raises(InputError, match="too large"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize(("level", "span"), [(0, 300), (8000, 300), (100, 60_000)])
def test_counts_of_any_range_fill_the_grey_scale(tmp_path, level, span):
    ramp = np.tile(np.linspace(0, 1, 256), (16, 1))
    cv2.imwrite(str(tmp_path / "a.png"), (level + span * ramp).astype(np.uint16))
    assert np.abs(read_image(tmp_path / "a.png") - (9 + 215 * ramp)).max() < 4


def test_a_hot_object_does_not_make_the_scene_flicker():
    scene = np.tile(np.linspace(8000, 8300, 64).astype(np.uint16), (64, 1))
    scaler = CountScaler()
    before = scaler(scene, 0.0)
    scene[:8] = 8600
    assert np.abs(scaler(scene, 0.04)[8:].astype(int) - before[8:]).max() < 12
