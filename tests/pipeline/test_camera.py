from unittest.mock import Mock

import numpy as np
import pytest

from detectors.models import Models
from pipeline.camera import CameraPipeline
from pipeline.evaluation.halmstad import on_labels
from sources.frame import Frame
from sources.labels import DRONE
from tests.support import simulate


@pytest.mark.parametrize("seed", range(4))
def test_the_drone_alerts_once_and_the_birds_do_not(models, seed):
    images, labels = simulate(170, seed=seed, fps=15, width=480, height=384)
    pipeline = CameraPipeline("a", models)
    results = [pipeline.process(Frame(n, n / 15, image)) for n, image in enumerate(images)]
    start, *updates, end = (event for result in results for event in result.events)
    assert (start["event"], end["event"], end["reason"]) == ("start", "end", "lost")
    assert {event["event"] for event in updates} == {"update"}
    assert on_labels([start["track"]], labels[start["frame"]], DRONE).any()
    assert updates[0]["track"]["mask"]["area"] > 10
    assert "bird" in {track["label"] for result in results for track in result.line["tracks"]}


@pytest.mark.parametrize(("fps", "interval"), [(9, 0.125), (25, 0.125), (60, 0.125), (25, 0)])
def test_searches_and_masks_keep_their_intervals(models, fps, interval):
    spied = Models(Mock(wraps=models.detector), Mock(wraps=models.refiner))
    pipeline, searched, refined = CameraPipeline("a", spied, interval), [], []
    for index, image in enumerate(simulate(fps, first=2 * fps, fps=fps, birds=0)[0]):
        spied.detector.reset_mock()
        pipeline.process(Frame(index, index / fps, image))
        searched += [index] * spied.detector.search.call_count
        refined += [index] * len(spied.refiner.refine.call_args.args[1])
    assert set(np.diff(searched)) == {max(1, int(interval * fps))}
    assert set(np.diff(refined)) == {fps // 3}


def test_a_clock_set_back_ends_the_alert_and_watching_goes_on(models):
    pipeline, events = CameraPipeline("a", models), []
    for index, image in enumerate(simulate(60, first=50, birds=0)[0]):
        events += pipeline.process(Frame(index, index / 25 + 3600 * (index < 30), image)).events
    assert [event["event"] for event in events] == ["start", "end", "start"]
