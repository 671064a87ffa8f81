"""The checkpoints that are compared with the papers."""

import json

import pytest

from benchmarks.papers import CHECKPOINTS
from detectors.backends import Device
from detectors.detections import Detections
from detectors.measures import MaskScore
from detectors.models import Models
from detectors.stills import find_mask
from detectors.training.recipe import Recipe
from detectors.weights import load_weights
from sources.datasets import open_stills
from sources.settings import load_settings
from tests.support import ROOT, irwatch


@pytest.mark.parametrize("name", ["sirst", "irstd-1k"])
def test_a_checkpoint_is_small_exported_and_of_its_recipe(name):
    weights = load_weights(CHECKPOINTS / f"{name}.safetensors")
    assert weights.graph and weights.path.stat().st_size <= 10e6
    assert weights.header == load_settings(ROOT / f"configs/{name}-whole.yaml", Recipe).header


def test_irwt_yolo_reaches_its_paper(real_data):
    weights = CHECKPOINTS / "irstd-1k.safetensors"
    done = irwatch("eval", real_data / "irstd-1k", "--weights", weights, "--json")
    scores = json.loads(done.stdout)
    assert scores["images"] == 201 and scores["map50"] >= 0.856


def test_arfc_wahnet_holds_its_floor(real_data):
    """On a twentieth of the test list, since the whole takes minutes."""
    refiner = Models.load(Device.CPU, [CHECKPOINTS / "sirst.safetensors"]).refiner
    score = MaskScore()
    for still in list(open_stills(real_data / "sirst", "test"))[::20]:
        score.add(find_mask(refiner, still.image, Detections.none()), still.labels.mask)
    assert score.measures()["iou"] > 0.7 and score.measures()["pd"] > 0.9, score.measures()
