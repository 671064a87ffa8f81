import json
import os
from pathlib import Path

import pytest

from detectors.backends import Device
from detectors.models import Models
from sources.labels import DRONE
from tests.support import ROOT, Background, Site, require, simulate, write_video


@pytest.fixture(scope="session")
def models():
    return Models.load(Device.CPU)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("IRWATCH_DATA", ROOT.parent / "shared" / "data"))
    require(folder.is_dir(), "the real footage in IRWATCH_DATA")
    return folder


@pytest.fixture(scope="session")
def sequence(tmp_path_factory):
    """Three seconds of a simulated drone and two birds, laid out as Anti-UAV300."""
    folder = tmp_path_factory.mktemp("footage") / "flight"
    folder.mkdir()
    images, labels = simulate(75, first=50, seed=1)
    write_video(folder / "infrared.mp4", images, movflags="faststart")
    boxes = [each.boxes[each.classes == DRONE][0].tolist() for each in labels]
    (folder / "infrared.json").write_text(json.dumps({"exist": [1] * 75, "gt_rect": boxes}))
    return folder


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def spawn():
    started = []

    def start(*command):
        started.append(Background(command))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
