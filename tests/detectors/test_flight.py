import json
from dataclasses import replace

import numpy as np
import pytest

from detectors.backends import Device
from detectors.flight.features import FEATURES, features
from detectors.flight.glimpse import glimpse
from detectors.models import Models
from detectors.training import flight_fit
from detectors.training.recipe import Recipe
from detectors.weights import SHIPPED_FLIGHT, load_weights
from sources.errors import InputError
from sources.labels import CLASSES, DRONE
from tests.support import irwatch
from trackers.flight_log import FlightLog

PIXELS = np.dstack(np.meshgrid(np.arange(200), np.arange(120))) + 0.5
RECIPE = {"network": "flight", "data": [{"path": "flight"}], "steps": 150, "learning_rate": 0.02}


def dot(place, contrast, rng, spread=(1.0, 0.7)):
    spot = np.exp(-(((PIXELS - place) / spread) ** 2).sum(2) / 2)
    return (120 + contrast * spot + rng.normal(0.5, 0.7, spot.shape)).astype(np.uint8)


def flown(path, contrast, rate=25, pan=0.0):
    log, rng = FlightLog(), np.random.default_rng(0)
    for time in np.arange(0, 5, 1 / rate):
        place = np.subtract(path(time), (pan * time, 0))
        log.camera_moved(np.array([[1, 0, -pan / rate * (time > 0)], [0, 1, 0]]))
        log.look(dot(place, contrast(time), rng), np.array([*(place - 3), 6, 6]), time)
    return log.flight


def level(time):
    return 60 + 12 * time, 60 - 2 * time


@pytest.mark.parametrize("seed", range(6))
def test_a_glimpse_finds_a_dot_of_either_polarity_through_a_box_that_is_off(seed):
    rng = np.random.default_rng(seed)
    place = rng.uniform(20, 100, 2)
    box = np.array([*(place - 3 + rng.uniform(-1, 1, 2)), 6, 6])
    seen = glimpse(dot(place, (-1) ** seed * 90, rng), box)
    assert seen[:2] == pytest.approx(place, abs=0.15) and seen.log_width > seen.log_height


@pytest.mark.parametrize("box", [(-9, -9, 4, 4), (50, 50, 1, 1), (0, 0, 900, 1)])
def test_a_box_on_nothing_still_gives_numbers(box):
    log = FlightLog()
    for index in range(4):
        log.look(np.full((64, 64), 255, np.uint8), np.array(box, float), index / 9)
    described = features(log.flight)
    assert described.shape == (FEATURES,) and np.isfinite(described).all()


@pytest.mark.parametrize("rate", [9, 25, 60])
def test_wingbeats_and_turns_tell_three_dots_apart(models, rate):
    def darting(time):
        return 100 + 25 * np.sin(1.3 * time), 60 + 20 * np.sin(1.9 * time + 1)

    def flapping(time):
        return 70 * (1 + 0.35 * np.sin(2 * np.pi * 3.3 * time))

    flights = [(level, flapping), (level, lambda _: 100), (darting, lambda _: 120)]
    bird, aircraft, drone = (CLASSES[models.flight(flown(*f, rate)).argmax()] for f in flights)
    assert (bird, drone) == ("bird", "drone") and aircraft in ("airplane", "helicopter")


def test_a_known_pan_is_taken_out_of_the_path():
    fixed, following = (flown(level, lambda _: 100, pan=pan) for pan in (0, 12))
    assert following[:, :3] == pytest.approx(fixed[:, :3], abs=0.3)


def test_training_separates_the_classes_and_its_weights_can_be_used(tmp_path):
    rng, recipe = np.random.default_rng(0), Recipe.model_validate(RECIPE | {"batch": 64})
    flights = [flown(level, lambda _, c=contrast: c, rate=9) for contrast in (15, 30, 60, 120)]
    examples = [
        flight_fit.Examples(kind, features(each) + rng.normal(0, 0.05, (20, FEATURES)), 1.0)
        for kind, each in enumerate(flights)
    ]
    flight_fit.fit(recipe, examples, tmp_path / "w.safetensors")
    trained = Models.load(Device.CPU, [tmp_path / "w.safetensors"]).flight
    assert [trained(each).argmax() for each in flights] == [0, 1, 2, 3]


def test_clips_become_examples_and_a_missing_class_is_named(sequence, tmp_path):
    (examples,) = flight_fit.read_examples(Recipe.model_validate(RECIPE), sequence.parent)
    assert examples.kind == DRONE and np.isfinite(examples.features).all()
    (tmp_path / "r.yaml").write_text(json.dumps(RECIPE))
    done = irwatch("train", tmp_path / "r.yaml", "--data", sequence.parent, "--out", tmp_path)
    assert done.returncode == 2 and "no labelled bird" in done.stderr


def test_flight_weights_of_the_wrong_size_are_named(tmp_path):
    shipped = load_weights(SHIPPED_FLIGHT)
    cut = shipped.parameters | {"hidden.bias": np.zeros(3, np.float32)}
    replace(shipped, path=tmp_path / "w.safetensors", parameters=cut).save()
    with pytest.raises(InputError, match=r"w\.safetensors"):
        Models.load(Device.CPU, [tmp_path / "w.safetensors"])
