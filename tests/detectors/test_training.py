import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch

from detectors.training.corpus import Corpus
from detectors.training.loop import WEIGHTS, Run
from detectors.training.matting import lift
from detectors.training.mosaics import MosaicMaker
from detectors.training.recipe import Recipe
from detectors.weights import load_weights
from sources.errors import InputError
from sources.labels import ious
from sources.settings import load_settings
from sources.simulator import SimulatedCamera
from tests.support import ROOT, irwatch, on_loopback_only

CPU = torch.device("cpu")


def recipe(network, **settings):
    plain = {"data": [{"path": "flight"}], "batch": 4, "image_size": 64, "mine_every": 0}
    return Recipe.model_validate(plain | {"network": network} | settings)


@pytest.fixture(scope="module")
def corpus(sequence):
    return Corpus(recipe("irwt-yolo").data, sequence.parent)


def test_the_shipped_recipes_use_no_held_out_data():
    recipes = [
        load_settings(ROOT / "configs" / f"{name}.yaml", Recipe)
        for name in ("irwt-yolo", "arfc-wahnet")
    ]
    assert len(recipes) == 2
    for data_set in (data_set for each in recipes for data_set in each.data):
        assert data_set.path not in ("halmstad", "antiuav") and "val" not in data_set.path


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("network: [", "line 1"),
        ("", "no settings"),
        ("network: irwt-yolo\ndata: [{pth: a}]", "data.0"),
    ],
)
def test_recipe_mistakes_are_named(tmp_path, text, named):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"r\.yaml.*{named}"):
        load_settings(tmp_path / "r.yaml", Recipe)


@pytest.mark.parametrize("seed", range(5))
def test_a_loose_box_is_tightened(seed):
    image, labels = SimulatedCamera(seed, birds=0).render(85)
    matte = lift(image, labels.boxes[0] + (-5, -4, 9, 10))
    assert ious(matte.tight_box(), labels.boxes)[0, 0] > 0.65


def test_mosaic_labels_lie_on_their_targets(corpus):
    maker, rng = MosaicMaker(corpus, pasted=0.5), np.random.default_rng(0)
    spreads = []
    for image, labels in (maker.make(256, rng) for _ in range(20)):
        assert (labels.boxes >= 0).all() and (
            labels.boxes[:, :2] + labels.boxes[:, 2:] < 256.01
        ).all()
        spreads += [np.ptp(image[y : y + h, x : x + w]) for x, y, w, h in labels.boxes.astype(int)]
    assert len(spreads) > 80 and min(spreads) > 20


@pytest.mark.parametrize("network", ["irwt-yolo", "arfc-wahnet"])
def test_the_loss_falls(corpus, tmp_path, network):
    losses = list(Run(recipe(network, steps=80), tmp_path, CPU).train(corpus, threading.Event()))
    assert np.mean(losses[-10:]) < 0.8 * np.mean(losses[:10])


@pytest.mark.parametrize("network", ["irwt-yolo", "arfc-wahnet"])
def test_a_stopped_run_resumes_to_the_same_weights(corpus, tmp_path, network):
    plan, stop = recipe(network, steps=4), threading.Event()
    list(Run(plan, tmp_path / "whole", CPU).train(corpus, stop))
    for _ in Run(plan, tmp_path / "parts", CPU).train(corpus, stop):
        stop.set()
    assert len(list(Run(plan, tmp_path / "parts", CPU).train(corpus, threading.Event()))) == 3
    whole, parts = (load_weights(tmp_path / run / WEIGHTS).parameters for run in ("whole", "parts"))
    for name in whole:
        np.testing.assert_allclose(parts[name], whole[name], atol=1e-6, err_msg=name)


def test_two_processes_under_torchrun_train_one_network(sequence, tmp_path):
    plan = recipe("arfc-wahnet", steps=3)
    (tmp_path / "r.yaml").write_text(json.dumps(plan.model_dump()))
    launch = "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", "29500"
    train = "-m", "pipeline", "train", tmp_path / "r.yaml", "--data", sequence.parent
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        *launch,
        *train,
        "--out",
        tmp_path / "two",
    ]
    done = subprocess.run(on_loopback_only(*command), capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and done.stderr.count("irwatch: wrote") == 1, done.stderr
    list(
        Run(plan, tmp_path / "one", CPU).train(
            Corpus(plan.data, sequence.parent), threading.Event()
        )
    )
    one, two = (load_weights(tmp_path / run / WEIGHTS).parameters for run in ("one", "two"))
    # Only the second process's gradients can set the two apart.
    assert max(np.abs(one[name] - two[name]).max() for name in one if "weight" in name) > 1e-3


def test_fine_tune_export_and_evaluate_from_the_command_line(sequence, tmp_path):
    plan = recipe("irwt-yolo", image_size=256, batch=2, learning_rate=1e-5, mine_every=2)
    (tmp_path / "r.yaml").write_text(json.dumps(plan.model_dump()).replace("1e-05", "0.00001"))
    start = shutil.copy(ROOT / "detectors/shipped/irwt-yolo.safetensors", tmp_path)
    out, tuned = tmp_path / "run", tmp_path / "tuned.safetensors"
    options = "--data", sequence.parent, "--weights", start, "--steps", 2, "--out", out
    for command in (
        ("train", tmp_path / "r.yaml", *options),
        ("export", out / WEIGHTS, "--out", tuned),
    ):
        done = irwatch(*command)
        assert done.returncode == 0, done.stderr
    scored = irwatch("eval", sequence, "--weights", tuned, "--json")
    assert json.loads(scored.stdout)["state_accuracy"] > 0.5
