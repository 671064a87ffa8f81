import os
import subprocess
import sys

import numpy as np
import pytest

from detectors.backends import compile_cache, request_pool
from detectors.backends.box_layer import split_box_layer
from detectors.backends.comparison import WORK, Scene
from detectors.backends.openvino_cpu import OpenVinoBackend, share_cores
from detectors.backends.openvino_runtime import core, openvino
from detectors.crops import Crop
from detectors.detector import WINDOW, Detector, plan_windows
from detectors.weights import SHIPPED_DETECTOR, SHIPPED_SEGMENTER, load_weights
from sources.labels import as_boxes


@pytest.fixture(scope="module")
def scenes():
    return [Scene.simulated(seed, 256, 192) for seed in range(3)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "_folder", lambda: tmp_path / "compiled")
    return tmp_path / "compiled"


def plain(result):
    if isinstance(result, list):
        return [each and (each.area, each.centre.tolist()) for each in result]
    return result.boxes.tolist(), result.scores.tolist(), result.class_shares.tolist()


def test_results_do_not_depend_on_order_dropped_work_or_later_changes(models, scenes):
    rng, jobs = np.random.default_rng(0), [(work, n) for work in WORK for n in range(len(scenes))]
    expected = {(work, n): plain(WORK[work](models, scenes[n])()) for work, n in jobs}
    assert all(any(each) for each in expected.values())
    started = []
    for work, n in jobs * 12:  # more than a pool holds
        scene = Scene(scenes[n].image.copy(), scenes[n].background.copy(), scenes[n].boxes.copy())
        started.append(((work, n), WORK[work](models, scene)))
        scene.image[:] = scene.background[:] = scene.boxes[:] = 0
    for index in rng.permutation(len(started))[:70]:
        job, collect = started[index]
        assert plain(collect()) == expected[job]
    pool = models.detector.backend._compiled(WINDOW, WINDOW).requests
    assert len(pool._taken) + len(pool._free) <= max(request_pool._POOL_LIMITS)


def test_results_do_not_depend_on_the_cores(models, scenes):
    alone = Detector(OpenVinoBackend(load_weights(SHIPPED_DETECTOR), threads=1))
    assert plain(alone.search(scenes[0].image)) == plain(models.detector.search(scenes[0].image))


def test_one_compilation_gives_the_same_masks_at_every_size(scenes, monkeypatch):
    weights = load_weights(SHIPPED_SEGMENTER)
    cuts = [(48, 64), *(2 * np.random.default_rng(0).integers(10, 96, (6, 2))).tolist()]
    expected = [OpenVinoBackend(weights)(scenes[0].image[None, None, :h, :w]) for h, w in cuts]
    backend, compile_model, calls = OpenVinoBackend(weights), core.compile_model, []
    monkeypatch.setattr(core, "compile_model", lambda *a: calls.append(a) or compile_model(*a))
    for (height, width), (wanted,) in zip(cuts, expected, strict=True):
        (logits,) = backend.segment(scenes[0].image, [Crop(0, 0, width, height)])()
        np.testing.assert_allclose(logits, wanted[0, 0], rtol=1e-3, atol=1e-3)
    assert len(calls) == 1


def test_a_processor_without_bfloat16_finds_the_same(models, scenes):
    code = (
        "from detectors.models import *; from detectors.backends.comparison import *;"
        "models, scene = Models.load(Device.CPU), Scene.simulated(0, 256, 192);"
        "print(models.description); print(*WORK['follow'](models, scene)().scores)"
    )
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    output = subprocess.check_output([sys.executable, "-c", code], env=older, text=True)
    description, scores = output.splitlines()
    expected = WORK["follow"](models, scenes[0])().scores
    assert "bfloat16" not in description
    assert float(scores.split()[0]) == pytest.approx(expected[0], abs=0.02)


def test_signals_are_survived_after_back_ends_are_freed_in_any_order():
    code = (
        "import gc, signal; from detectors.models import *\n"
        "signal.signal(signal.SIGTERM, lambda *_: print('handled'))\n"
        "for order in ((0, 1, 2), (2, 0, 1)):\n"
        "    loaded = {number: Models.load(Device.CPU) for number in range(3)}\n"
        "    for number in order:\n"
        "        del loaded[number]; gc.collect(); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).count("handled") == 6


def test_a_fault_goes_to_whoever_started_the_work(models, scenes):
    pool, planes = models.refiner.backend._compiled(32, 32).requests, [scenes[0].image]
    bad = pool.start(planes, Crop(0, 0, 32, 32), lambda _: 1 / 0)
    others = [pool.start(planes, Crop(0, 0, 32, 32), len) for _ in range(pool._size)]
    assert {collect() for collect in others} == {1}
    with pytest.raises(ZeroDivisionError):
        bad()


def test_cores_are_never_oversubscribed_and_a_search_gets_the_spare_ones():
    for cores in range(1, 130):
        for pixels in (32**2, 640 * 512):
            streams, threads = share_cores(cores, pixels)
            assert 1 <= streams * threads <= cores
            assert share_cores(cores, pixels, cameras=1) == (1, threads)
        assert streams * threads > cores - 4 and (streams > 1) == (cores > 1)


def test_the_box_layer_is_split_off_only_where_it_is_recognised():
    graph = core.read_model(load_weights(SHIPPED_DETECTOR).graph)
    logits, bins = (result.input_value(0) for result in graph.get_results())
    other = openvino.Model([logits, openvino.opset13.relu(bins).output(0)], graph.get_parameters())
    assert split_box_layer(other) == (other, None)
    assert split_box_layer(graph)[1] is not None


def test_a_cached_network_gives_the_same_and_a_bad_one_is_replaced(folder, scenes, monkeypatch):
    def follow():
        detector = Detector(OpenVinoBackend(load_weights(SHIPPED_DETECTOR)))
        detector.prepare((128, 128))
        return plain(detector.follow(scenes[0].image, scenes[0].windows))

    Detector(OpenVinoBackend(load_weights(SHIPPED_DETECTOR))).search(np.zeros((64, 64), np.uint8))
    expected = follow()  # a still's size is not kept
    (entry,) = folder.iterdir()
    compile_cache.store(entry.name, {"model": np.zeros(999, np.uint8)})
    assert follow() == expected
    monkeypatch.delattr(OpenVinoBackend, "_read_graph")
    assert follow() == expected


def test_a_damaged_entry_never_loads_as_other_values(folder):
    rng, values = np.random.default_rng(0), {"a": np.arange(40), "b": np.ones(3)}
    compile_cache.store("entry", values)
    whole = (folder / "entry").read_bytes()
    for place in [*range(0, len(whole), 9), *range(len(whole) - 200, len(whole))]:
        changed = bytes([whole[place] ^ rng.integers(1, 256)])
        for content in [whole[:place] + changed + whole[place + 1 :]] + [whole[:place]] * (
            place % 9 == 0
        ):
            (folder / "entry").write_bytes(content)
            if (loaded := compile_cache.load("entry")) is not None:
                assert loaded.keys() == values.keys()
                assert all(np.array_equal(loaded[key], values[key]) for key in values)


def test_the_cache_is_bounded_and_may_be_unwritable(folder, monkeypatch):
    folder.touch()
    compile_cache.store("a", {"a": np.zeros(1)})
    assert compile_cache.load("a") is None and not compile_cache.holds_any("a")
    folder.unlink()
    monkeypatch.setattr(compile_cache, "MAX_BYTES", 30_000)
    for name in "abcdefgh":
        compile_cache.store(name, {"a": np.zeros(1000)})
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("seed", range(5))
def test_a_copy_gives_the_same_pixels_as_a_cut(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        image = rng.integers(0, 256, rng.integers(1, 50, 2), np.uint8)
        crop = Crop(*rng.integers(-9, 60, 2).tolist(), 24, 16, rng.choice([1, 1, 1.5]))
        crop.cut_into(image, room := np.empty((16, 24), np.uint8))
        assert np.array_equal(room, crop.cut(image))


@pytest.mark.parametrize(("height", "width", "most"), [(128, 160, 1), (256, 320, 2), (512, 640, 7)])
def test_windows_give_way_when_a_search_is_cheaper(height, width, most):
    spots = [(x, y, 2, 2) for y in range(0, height, 120) for x in range(0, width, 120)]
    assert len(plan_windows(as_boxes(spots[:most]), height, width)) == most
    assert plan_windows(as_boxes(spots[: most + 1]), height, width) is None
