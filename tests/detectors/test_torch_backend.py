import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from typer.testing import CliRunner

from detectors.backends import pytorch, torch_stage
from detectors.backends.comparison import TOLERANCES, Scene, largest_differences
from detectors.backends.pytorch import TorchBackend, batches
from detectors.backends.torch_stage import Place
from detectors.crops import Crop
from detectors.models import Models
from pipeline.cli import app
from sources.labels import as_boxes

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALL_CHECK = [
    "check-gpu",
    "--device",
    "cpu",
    "--cameras",
    "2",
    "--width",
    "192",
    "--height",
    "192",
]


@pytest.fixture(scope="module")
def stage():
    return Models.on(lambda weights: TorchBackend(weights, DEVICE, half=False))


@pytest.fixture(scope="module")
def scenes():
    sizes = [(256, 192), (201, 133), (256, 192)]
    return [Scene.simulated(seed, *size) for seed, size in enumerate(sizes)]


def test_batches_across_cameras_agree_with_the_default_back_end(stage, models, scenes):
    differences = largest_differences(stage, models, scenes, [1, 5])
    assert all(differences[key] <= most for key, most in TOLERANCES.items()), differences


@pytest.mark.parametrize("seed", range(8))
def test_the_device_gathers_what_the_host_would_cut(stage, monkeypatch, seed):
    rng, backend = np.random.default_rng(seed), stage.refiner.backend
    monkeypatch.setattr(torch_stage.Stage, "_outputs", gathered_pixels)
    started = []
    for _ in range(4):
        image = rng.integers(0, 256, rng.integers(1, 200, 2), np.uint8)
        crops = [
            Crop.around(*rng.uniform(-40, 240, 2), 24, 24, rng.choice([1, rng.uniform(1, 6)]))
            for _ in range(rng.integers(1, 6))
        ]
        started.append((backend.segment(image, crops), [crop.cut(image) for crop in crops]))
        image[:] = 0
    for collect, cuts in reversed(started):
        assert np.abs(np.array(collect()) - cuts).max() <= 1


def gathered_pixels(self, places, resample):
    return [torch_stage.gather(self._pixels, places, self._shape, resample)]


def test_batches_hold_every_crop_and_are_never_mostly_empty():
    for count in range(200):
        sizes = list(batches(count, (1, 4, 16, 64)))
        assert count <= sum(sizes) <= 2 * count and sum(sizes[:-1]) <= max(0, count - 1)


def test_dropped_work_does_not_pile_up(stage, monkeypatch):
    monkeypatch.setattr(pytorch, "_MAX_QUEUED", 4)
    for _ in range(10):
        stage.refiner.start(np.zeros((40, 40), np.uint8), as_boxes([4, 4, 8, 8]))
        assert len(stage.refiner.backend._queue) <= 4


def test_a_size_that_fails_spoils_no_other(stage, scenes):
    bad = stage.detector.backend.detect([scenes[0].image] * 2, [Crop(0, 0, 70, 70)], 0.1)
    assert len(stage.detector.search(scenes[0].image))
    with pytest.raises(RuntimeError):
        bad()


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.largest = set(), 0.0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        result = operator(*arguments, **options or {})
        self.names.add(operator.overloadpacket.__name__)
        if isinstance(result, torch.Tensor) and result.dtype == torch.float16:
            self.largest = np.maximum(self.largest, result.abs().max().item())
        return result


@pytest.mark.parametrize("part", ["detector", "refiner"])
def test_a_stage_suits_cuda_graphs_and_half_precision(part):
    backend = getattr(Models.on(lambda each: TorchBackend(each, "cpu", half=True)), part).backend
    noise = np.random.default_rng(0).integers(0, 2, (2, 64, 64))
    dot = np.pad(np.ones((1, 2, 2)), ((0, 1), (31, 31), (31, 31)))
    harsh = np.array([noise, dot, 1 - dot, 0 * dot]).astype(np.uint8) * 255
    backend._pixels[: harsh.size] = torch.tensor(harsh.ravel())
    places = torch.tensor([Place(n * noise.size, 64, 64) for n in range(4)], dtype=torch.float64)
    run = backend._stage((64, 64))
    with Watch() as watch:
        results = run(places)
    assert results.isfinite().all()
    reads_the_host = {"_local_scalar_dense", "lift_fresh", "nonzero", "index", "masked_select"}
    assert "convolution" in watch.names and not watch.names & reads_the_host
    assert watch.largest < torch.finfo(torch.float16).max / 4


def test_the_check_reports_agreement_without_openvino():
    code = "import sys; sys.modules['openvino'] = None; from pipeline.cli import main; main()"
    command = [sys.executable, "-c", code, *SMALL_CHECK, "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["agrees"] and report["differences"]["box_px"] < 0.01
    assert [row["work"] for row in report["timings"]] == ["search", "follow", "refine"]
    assert [row["size"] for row in report["decoding"]] == ["192x192", "384x384"]


def test_the_check_fails_when_the_stage_is_wrong(monkeypatch):
    right = torch_stage.decode_corners
    monkeypatch.setattr(torch_stage, "decode_corners", lambda *given: right(*given) + 2)
    monkeypatch.setattr("detectors.backends.comparison._TIMED_SECONDS", 1e-9)
    result = CliRunner().invoke(app, [*SMALL_CHECK, "--no-decoding"])
    assert result.exit_code == 1 and "FAILED" in result.output
