import cv2
import numpy as np
import pytest

from sources.defects import DefectMap
from sources.images import list_images, read_images
from sources.layouts import picture_counts
from sources.normalise import CountScaler
from sources.video import read_video
from tests.support import simulate, write_raw_video, write_video


def scene(seed=0, shape=(120, 160)):
    """Cold sky over warm ground, 3000 counts apart, with 3 counts of noise."""
    rng = np.random.default_rng(seed)
    counts = rng.normal(7000, 3, shape) + np.linspace(0, 200, shape[0])[:, None]
    counts[-30:] += 3000 + cv2.GaussianBlur(rng.normal(0, 300, (30, shape[1])), (0, 0), 2)
    return counts.astype(np.uint16)


@pytest.mark.parametrize("seed", range(5))
def test_a_dim_target_shows_although_warm_ground_takes_the_range(seed):
    counts = scene(seed)
    row, column = np.random.default_rng(seed).integers(10, 60, 2)
    counts[row : row + 3, column : column + 3] += 40
    image = CountScaler()(counts, 0)
    around = np.median(image[row - 5 : row + 8, column - 5 : column + 8])
    assert image[row : row + 3, column : column + 3].mean() - around > 12


def test_scaling_is_steady_and_follows_a_jump_at_once():
    scaler = CountScaler()
    before = scaler(scene(), 0)
    visitor = scene()
    visitor[100:, :20] += 500
    assert abs(scaler(visitor, 0.04)[:90].mean() - before[:90].mean()) < 1
    assert abs(scaler(scene() + 5000, 0.08)[100:].mean() - before[100:].mean()) < 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (9, 3), (33, 17)])
@pytest.mark.parametrize("spread", [1, 2**16])
def test_any_counts_give_a_picture(shape, spread):
    counts = np.random.default_rng(0).integers(spread, size=shape, dtype=np.uint16)
    assert DefectMap().mended(CountScaler()(counts, 0), 0).shape == shape


@pytest.mark.parametrize("first", [True, False], ids=["header", "footer"])
@pytest.mark.parametrize(
    ("shape", "rows"), [((120, 160), 2), ((60, 80), 3), ((512, 640), 2), ((256, 320), 2)]
)
def test_telemetry_is_cropped_before_scaling(tmp_path, shape, rows, first):
    picture = scene(shape=shape)
    telemetry = np.random.default_rng(0).choice([0, 0, 0, 14, 30_000, 65_535], (rows, shape[1]))
    words = np.vstack([telemetry, picture][:: 1 if first else -1]).astype(np.uint16)
    (frame,) = read_video(write_video(tmp_path / "a.mkv", [words], "ffv1", "gray16le"))
    assert frame.bits == 16 and np.array_equal(frame.image, CountScaler()(picture, 0))
    whole = scene(shape=words.shape)
    assert picture_counts(whole) is whole


def test_infiray_temperatures_are_taken_from_the_lower_half(tmp_path):
    temperatures = scene(shape=(192, 256)) + 10_000
    preview = np.full_like(temperatures, 0x8040)
    clip = write_raw_video(tmp_path / "a.nut", np.vstack([preview, temperatures]), "yuyv422")
    (frame,) = read_video(clip)
    assert frame.bits == 16 and not frame.coloured
    assert np.array_equal(frame.image, CountScaler()(temperatures, 0))
    (frame,) = read_video(write_raw_video(tmp_path / "b.nut", np.vstack([preview] * 2), "yuyv422"))
    assert (frame.bits, frame.image.shape) == (8, (384, 256))


@pytest.mark.parametrize("seed", range(5))
def test_stuck_pixels_go_and_real_points_stay(seed):
    rng, defects = np.random.default_rng(seed), DefectMap()
    places = np.r_[0, rng.choice(30, 8, replace=False) * 3], np.r_[0, rng.integers(10, 159, 8)]
    for index in range(30):
        clean = rng.normal(90, 1.5, (120, 160))
        point = np.zeros_like(clean)
        point[105, 40] = 300
        clean = (clean + cv2.GaussianBlur(point, (0, 0), 0.65)).astype(np.uint8)
        clean[110, 10 + index] = 200 if index else 90  # sharp, but moving
        faulty = clean.copy()
        faulty[places] = [255, 0, 150] * 3
        assert np.abs(defects.mended(faulty, index / 25).astype(int) - clean).max() < 10


@pytest.mark.parametrize(
    "palette", [cv2.COLORMAP_INFERNO, cv2.COLORMAP_JET, cv2.COLORMAP_HOT, None]
)
def test_a_colour_palette_is_noticed_and_a_coloured_logo_is_not(tmp_path, palette):
    grey = simulate(1, width=160, height=128)[0][0]
    colours = np.dstack([grey] * 3) if palette is None else cv2.applyColorMap(grey, palette)
    colours[:20, :60] = 0, 200, 255
    cv2.imwrite(str(tmp_path / "1.jpg"), colours)
    video = write_raw_video(tmp_path / "a.nut", colours, "bgr24")
    for frames in (read_images(list_images(tmp_path), 25), read_video(video)):
        assert next(frames).coloured == (palette is not None)
