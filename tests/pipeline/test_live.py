"""Many cameras in one process."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from unittest.mock import Mock

import numpy as np
import pytest

from detectors.detections import Detections
from detectors.models import Models
from pipeline import health
from pipeline.access import Access
from pipeline.live import watch
from pipeline.outlets import open_outlets
from pipeline.site import Camera, Site
from sources.frame import Frame
from sources.live import LiveSource, paced
from tests.support import IRWATCH, eventually, irwatch


def camera(side, fps):
    def play():
        rng = np.random.default_rng(side)
        return (
            Frame(n, n / fps, rng.integers(9, size=(side, side), dtype=np.uint8)) for n in count()
        )

    return LiveSource("noise", lambda: paced(play), (side, side))


@contextmanager
def watching(sources, search, tmp_path, start=lambda _: None):
    def start_search(image, background):
        start(image)
        return lambda: (search(image), Detections.none())[1]

    models = Models(Mock(start_search=start_search), Mock(), Mock())
    site = Site(cameras=dict.fromkeys(sources, Camera(source="sim")), search_interval=0)
    stop = threading.Event()
    with open_outlets(site, Access(), tmp_path) as outlets, ThreadPoolExecutor() as pool:
        running = pool.submit(watch, site, sources, models, outlets, stop)
        try:
            yield outlets
        finally:
            stop.set()
        assert running.result() == []


def total(outlets, name, camera):
    return outlets.metrics.registry.get_sample_value(f"irwatch_{name}_total", {"camera": camera})


def test_under_overload_cameras_take_equal_turns_on_their_newest_frames(tmp_path):
    sources = {"a": camera(32, 60), "b": camera(64, 100), "c": camera(96, 200)}
    with watching(sources, lambda _: time.sleep(0.04), tmp_path) as outlets:
        ages, report = [], outlets.report
        outlets.report = lambda result: (
            ages.append(time.time() - result.frame.time),
            report(result),
        )
        eventually(lambda: len(ages) > 60)
    processed = [total(outlets, "frames", name) for name in sources]
    assert max(processed) - min(processed) <= 2
    assert all(total(outlets, "frames_dropped", name) > processed[0] for name in sources)
    assert np.median(ages[-20:]) < 0.5  # a queue would hold two seconds of frames by now


def test_all_waiting_cameras_start_their_searches_before_any_is_awaited(tmp_path):
    calls, sources = [], {"a": camera(32, 200), "b": camera(64, 200), "c": camera(96, 200)}

    def search(_):
        calls.append("w")
        time.sleep(0.02)

    with watching(sources, search, tmp_path, start=lambda _: calls.append("s")):
        eventually(lambda: "ssswww" in "".join(calls))


@pytest.mark.parametrize("when", ["starting", "waiting"])
def test_a_camera_whose_frames_cannot_be_processed_stops_no_other(tmp_path, caplog, when):
    def fail(image):
        assert len(image) == 32, "broken"

    search, start = (fail, len) if when == "waiting" else (len, fail)
    with watching({"b": camera(64, 50), "a": camera(32, 50)}, search, tmp_path, start) as outlets:
        eventually(lambda: total(outlets, "frames", "a") > 20)
        cameras = outlets.health.cameras()
    assert cameras["a"]["up"] and "broken" in cameras["b"]["problem"]
    assert caplog.text.count("could not be processed") == 1


def test_a_hung_stage_shows_as_every_camera_down(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "SILENCE_SECONDS", 0.5)
    working = threading.Event()
    working.set()
    with watching({"a": camera(32, 50)}, lambda _: working.wait(), tmp_path) as outlets:
        eventually(lambda: outlets.health_report()["healthy"])
        working.clear()
        eventually(lambda: not outlets.health_report()["healthy"])
        working.set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_and_its_alerts(number, sequence, site, spawn):
    subscriber = spawn(*IRWATCH, "subscribe", site.publish)
    running = spawn(*IRWATCH, "run", sequence, "--loop", *site.options)
    start = json.loads(subscriber.line())
    status, errors = running.stop(number)
    assert status == 0 and "Traceback" not in errors
    end = eventually(lambda: (line := json.loads(subscriber.line())).get("reason") and line)
    assert (end["reason"], end["alert_id"]) == ("shutdown", start["alert_id"])


def test_raw_frames_without_a_drone_raise_no_alert(real_data, tmp_path):
    paths = sorted((real_data / "raw16").glob("*.[pt][ni][gf]*"))
    assert len(paths) == 4
    for name, order in (("looped", paths * 25), ("held", sorted(paths * 25))):
        (tmp_path / name).mkdir()
        for index, path in enumerate(order):
            (tmp_path / name / f"{index}{path.suffix}").symlink_to(path.resolve())
    assert irwatch("replay", tmp_path, "--out", tmp_path / "out").returncode == 0
    assert [path.read_text() for path in tmp_path.glob("out/*.alerts.jsonl")] == ["", ""]
