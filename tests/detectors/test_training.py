import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from detectors.backends import Device
from detectors.models import Models
from detectors.networks import load_network, with_motion
from detectors.training.corpus import Corpus
from detectors.training.loop import WEIGHTS, Run
from detectors.training.matting import lift, lift_by_mask
from detectors.training.mining import Mistakes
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


def mosaic_maker(corpus, channels):
    return MosaicMaker(corpus, Mistakes(corpus, 192, makes_up_scenes=True), 0.5, channels)


@pytest.fixture(scope="module")
def corpus(sequence):
    return Corpus(recipe("irwt-yolo").data, sequence.parent)


def test_the_shipped_recipes_use_no_held_out_data():
    recipes = [
        load_settings(path, Recipe)
        for path in (ROOT / "configs").glob("*.yaml")
        if not path.name.startswith("site")
    ]
    assert len(recipes) >= 7
    for data_set in (data_set for each in recipes for data_set in each.data):
        assert data_set.path not in ("halmstad", "antiuav") and "val" not in data_set.path


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("network: [", "line 1"),
        ("", "no settings"),
        ("network: irwt-yolo\ndata: [{pth: a}]", "data.0"),
        ("network: irwt-yolo\npreset: paper\nimage_size: 96\ndata: [{path: a}]", "image_size"),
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
    maker, rng = mosaic_maker(corpus, channels=1), np.random.default_rng(0)
    spreads = []
    for (image,), labels in (maker.make(256, rng) for _ in range(20)):
        assert (labels.boxes >= 0).all() and (
            labels.boxes[:, :2] + labels.boxes[:, 2:] < 256.01
        ).all()
        spreads += [np.ptp(image[y : y + h, x : x + w]) for x, y, w, h in labels.boxes.astype(int)]
    assert len(spreads) > 80 and min(spreads) > 20


def test_in_the_background_channel_most_targets_have_moved_and_some_hover(sequence):
    corpus = Corpus(recipe("irwt-yolo").data, sequence.parent, backgrounds=True)
    maker, rng, changes = mosaic_maker(corpus, channels=2), np.random.default_rng(0), []
    for (image, past), labels in (maker.make(256, rng) for _ in range(20)):
        for x, y, w, h in labels.boxes.astype(int):
            now, before = (each[y : y + h, x : x + w].astype(int) for each in (image, past))
            changes.append(np.ptp(now - before) / np.ptp(now))
    assert 0.6 < np.mean(np.array(changes) > 0.4) < 0.9


def test_a_target_in_clutter_is_lifted_by_its_mask():
    image = np.tile(np.repeat(np.uint8([60, 110]), 16), (32, 1))
    mask = np.zeros(image.shape, bool)
    mask[14:18, 10:22] = True
    image[mask] = 230
    matte = lift_by_mask(image, np.array([9, 13, 14, 6]), mask)
    assert matte.tight_box().tolist() == [[9, 13, 14, 6]] and matte.contrast > 100


def test_refined_labels_replace_the_published_ones(sequence, tmp_path):
    target = {"method": "sam", "published": [0, 0, 9, 9], "box": [9, 19, 5, 4]}
    heading = {"format": "irwatch-refined-labels", "version": 1, "labelled_by": "model"}
    lines = [
        heading | {"settings": {}},
        {"name": "flight/10", "targets": [target | {"corner": [10, 20], "mask": ["111", "010"]}]},
        {"name": "flight/20", "targets": [target | {"method": "rejected"}]},
    ]
    (tmp_path / "refined.jsonl").write_text("\n".join(map(json.dumps, lines)))
    plan = recipe("irwt-yolo", data=[{"path": "flight", "refined": str(tmp_path)}])
    corpus, rng = Corpus(plan.data, sequence.parent), np.random.default_rng(0)
    (still,) = {id(each): each for each in (corpus.random_still(rng) for _ in range(20))}.values()
    assert still.labels.boxes.tolist() == [target["box"]]
    assert np.argwhere(still.labels.mask).tolist() == [[20, 10], [20, 11], [20, 12], [21, 11]]


def test_one_channel_weights_still_run_and_can_go_on_to_learn_motion(sequence, tmp_path):
    plan = recipe("irwt-yolo", steps=1)
    corpus = Corpus(plan.data, sequence.parent, backgrounds=True)
    list(Run(plan, tmp_path, CPU).train(corpus, threading.Event()))
    # The header as the first release wrote it.
    old = load_weights(tmp_path / WEIGHTS)
    header = old.header.model_dump_json(exclude={"shape": {"motion"}})
    save_file(old.parameters, tmp_path / "old.safetensors", {"irwatch": header})
    old, images = load_weights(tmp_path / "old.safetensors"), torch.rand(1, 2, 64, 64) * 255
    torch.testing.assert_close(
        load_network(with_motion(old))(images), load_network(old)(images[:, :1])
    )
    image = np.zeros((64, 64), np.uint8)
    Models.load(Device.CPU, [old.path]).detector.search(image, background=image)
    moving = recipe("irwt-yolo", steps=2, motion=True)
    list(Run(moving, tmp_path / "new", CPU, old).train(corpus, threading.Event()))
    assert load_weights(tmp_path / "new" / WEIGHTS).parameters["stem.conv.weight"][:, 1].any()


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
    text = json.dumps(plan.model_dump(exclude_unset=True))
    (tmp_path / "r.yaml").write_text(text.replace("1e-05", "0.00001"))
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
