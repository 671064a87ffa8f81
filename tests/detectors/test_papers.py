"""The checkpoints that are compared with the papers."""

import json
from dataclasses import replace

import pytest

from benchmarks.papers import CHECKPOINTS, ONE_VIEW
from detectors.training.recipe import Recipe
from detectors.weights import load_weights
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


def test_arfc_wahnet_reaches_its_paper(real_data, tmp_path):
    """In one view, since all four take minutes."""
    weights = load_weights(CHECKPOINTS / "sirst.safetensors")
    path = tmp_path / weights.path.name
    replace(weights, path=path, header=weights.header.model_copy(update=ONE_VIEW)).save()
    scores = json.loads(irwatch("eval", real_data / "sirst", "--weights", path, "--json").stdout)
    assert scores["images"] == 214 and scores["iou"] >= 0.743 and scores["pd"] >= 0.969
