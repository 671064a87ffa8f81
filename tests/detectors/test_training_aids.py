"""Workers, teachers, time limits, held-out stills, and pictures for the data's own cameras."""

import json
import threading

import cv2
import numpy as np
import pytest
import torch

from detectors.networks.irwt_yolo.loss import imitation_loss
from detectors.training.corpus import Corpus
from detectors.training.loop import CANDIDATES, WEIGHTS, Run
from detectors.training.mining import Mistakes
from detectors.training.recipe import Recipe
from detectors.training.same_camera import same_camera_cut
from detectors.weights import SHIPPED_DETECTOR, SHIPPED_SEGMENTER, load_weights
from sources.errors import InputError
from tests.support import irwatch

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Ten stills to train on, each with a bright oblong on noise. The test list names no file."""
    root, rng = tmp_path_factory.mktemp("data") / "spots", np.random.default_rng(0)
    for folder in ("images", "masks", "img_idx"):
        (root / folder).mkdir(parents=True)
    for number in range(10):
        mask, (x, y) = np.zeros((96, 128), np.uint8), rng.integers(10, 80, 2)
        mask[y : y + 4, x : x + 7] = 255
        cv2.imwrite(root / "masks" / f"{number}.png", mask)
        image = np.maximum(mask // 5 * 4, rng.integers(48, 52, mask.shape, np.uint8))
        cv2.imwrite(root / "images" / f"{number}.png", image)
    (root / "img_idx/train.txt").write_text("\n".join(map(str, range(10))))
    (root / "img_idx/test.txt").write_text("absent")
    return root.parent


def recipe(**settings):
    usual = {"network": "irwt-yolo", "preset": "lean", "batch": 2, "image_size": 64, "steps": 3}
    return Recipe.model_validate(usual | {"data": [{"path": "spots"}]} | settings)


def trained(plan, data, folder, workers=0, **weights):
    run = Run(plan, folder, CPU, **weights)
    losses = list(run.train(Corpus(plan.data, data, plan.motion), threading.Event(), workers))
    return losses, load_weights(folder / WEIGHTS)


def test_workers_draw_the_same_batches(data, tmp_path):
    alone, helped = (trained(recipe(), data, tmp_path / str(n), n)[0] for n in (0, 2))
    assert alone == pytest.approx(helped)


def test_minutes_shorten_a_run_and_it_stays_ended(data, tmp_path):
    plan = recipe(steps=10**6, minutes=0.005)
    assert 0 < len(trained(plan, data, tmp_path)[0]) < 1000
    assert trained(plan, data, tmp_path)[0] == []


@pytest.mark.parametrize("steps", [11, 20])
def test_a_lengthened_run_has_its_own_end_among_the_candidates(data, tmp_path, steps):
    for count in (10, steps):
        trained(recipe(steps=count, data=[{"path": "spots", "held_out": 0.2}]), data, tmp_path)
    last = max((tmp_path / CANDIDATES).iterdir())
    assert last.read_bytes() == (tmp_path / WEIGHTS).read_bytes()


def test_a_segmenter_is_not_trained_on_boxes_as_if_nothing_were_there(sequence, tmp_path):
    settings = {"whole_images": True, "cameras": "same", "data": [{"path": sequence.name}]}
    with pytest.raises(InputError, match="needs masks"):
        trained(recipe(network="arfc-wahnet", **settings), sequence.parent, tmp_path)


def test_a_student_starts_from_its_teachers_layers(data, tmp_path):
    teacher = load_weights(SHIPPED_DETECTOR)
    plan = recipe(motion=True, learning_rate=1e-6)
    student = trained(plan, data, tmp_path, teacher=teacher)[1]
    stems = (each.parameters["stem.conv.weight"] for each in (student, teacher))
    np.testing.assert_allclose(*stems, atol=1e-4)


def test_a_recipe_without_a_preset_takes_the_shape_of_its_starting_weights(data, tmp_path):
    start = trained(recipe(preset="medium"), data, tmp_path / "a")[1]
    unnamed = Recipe.model_validate(recipe().model_dump(exclude={"preset"}))
    assert trained(unnamed, data, tmp_path / "b", start=start)[1].header == start.header
    with pytest.raises(InputError, match="preset"):
        Run(recipe(), tmp_path / "c", CPU, start)


@pytest.mark.parametrize("teacher", [SHIPPED_DETECTOR, SHIPPED_SEGMENTER])
def test_a_teacher_that_does_not_fit_is_named(tmp_path, teacher):
    with pytest.raises(InputError, match=teacher.name):
        Run(recipe(), tmp_path, CPU, teacher=load_weights(teacher))


def test_imitation_is_least_at_the_teachers_own_outputs():
    torch.manual_seed(0)
    taught = torch.randn(2, 50, 4), torch.randn(2, 50, 32)
    same = tuple(each.clone().requires_grad_() for each in taught)
    imitation_loss(same, taught).backward()
    assert all(each.grad.abs().max() < 1e-6 for each in same)
    for other in ((taught[0] + 1, taught[1]), (taught[0], taught[1].flip(2))):
        assert imitation_loss(other, taught) > imitation_loss(same, taught)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_and_masks_follow_their_targets_through_turns_zooms_and_pastes(data, seed):
    corpus, rng = Corpus(recipe().data, data), np.random.default_rng(seed)
    mistakes, counts = Mistakes(corpus, 64, makes_up_scenes=False), []
    for image, labels in (same_camera_cut(corpus, mistakes, 96, 0.5, rng) for _ in range(40)):
        counts.append(len(labels.boxes))
        for x, y, width, height in np.rint(labels.boxes).astype(int):
            assert labels.mask[y : y + height, x : x + width].mean() > 0.5
        assert not labels.mask.any() or image[labels.mask].mean() > np.median(image) + 20
    assert max(counts) >= 3


def test_a_checkpoint_is_chosen_on_stills_that_were_not_trained_on(data, tmp_path):
    plan = recipe(steps=10, cameras="same", data=[{"path": "spots", "held_out": 0.2}])
    corpus, rng = Corpus(plan.data, data), np.random.default_rng(0)
    assert [still.name for still in corpus.held_out] == ["4", "9"]
    assert {corpus.random_still(rng).name for _ in range(200)} == set("01235678")
    (tmp_path / "r.yaml").write_text(json.dumps(plan.model_dump()))
    done = irwatch("train", tmp_path / "r.yaml", "--data", data, "--out", tmp_path)
    assert done.returncode == 0 and done.stderr.count("on 2 held-out stills") == 3, done.stderr
    candidates = [path.read_bytes() for path in (tmp_path / CANDIDATES).iterdir()]
    assert (tmp_path / WEIGHTS).read_bytes() in candidates
