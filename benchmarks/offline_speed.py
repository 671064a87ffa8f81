"""The throughput of `irwatch eval` and `irwatch train`. Each is run once, being long."""

import json
import re
import subprocess
import time
from pathlib import Path

import av
import yaml

from benchmarks.rig import Rig, line_with, print_table, running, timed
from sources.datasets import open_stills
from tests.support import IRWATCH, ROOT

BATCH, WARM_UP_STEPS, ENDLESS = 8, 1, 10**6
AS_TERMINAL = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"}  # for the progress bar
QUICK_TO_READ = [{"path": "antiuav-stills"}, {"path": "sirst"}, {"path": "sim"}]


def _frames(path: Path) -> int:
    if path.is_dir():
        return sum(1 for _ in open_stills(path, "test") or ())
    with av.open(path) as video:
        return video.streams.video[0].frames


def _scoring(paths: list[Path]) -> list[object]:
    _, seconds = timed(*IRWATCH, "eval", *paths, "--json")
    frames = sum(map(_frames, paths))
    return [frames, f"{seconds:.1f}", round(frames / seconds)]


def evaluation(rig: Rig) -> None:
    sets = {
        "Halmstad, 320x256": rig.small_clips,
        "Anti-UAV, 640x512": rig.large_clips[1:3],
        "SIRST stills": [rig.data / "sirst"],
    }
    print_table(
        ["`eval`, start-up included", "Frames", "Seconds", "Frames a second"],
        ([row, *_scoring(paths)] for row, paths in rig.chosen(sets).items()),
    )


def _step_after(process: subprocess.Popen[str], step: int) -> tuple[int, float]:
    """The next step that the progress bar shows, and when."""
    shown = step
    while shown <= step:
        shown = int(re.findall(rf"(\d+)/{ENDLESS}", line_with(process, f"/{ENDLESS}"))[-1])
    return shown, time.monotonic()


def _fitting(rig: Rig, shipped_recipe: Path) -> list[object]:
    recipe = yaml.safe_load(shipped_recipe.read_text()) | {"data": QUICK_TO_READ, "batch": BATCH}
    (path := rig.folder() / "recipe.yaml").write_text(json.dumps(recipe))
    options = "--data", rig.data, "--out", rig.folder(), "--steps", ENDLESS
    launched = time.monotonic()
    with running(*IRWATCH, "train", path, *options, **AS_TERMINAL) as process:
        first, started = step, now = _step_after(process, WARM_UP_STEPS)
        while now - started < rig.seconds:
            step, now = _step_after(process, step)
        process.kill()  # its weights are not wanted
    rate = (step - first) / (now - started)
    return [f"{rate:.1f}", round(rate * BATCH), f"{started - launched:.0f}"]


def training(rig: Rig) -> None:
    recipes = {name: ROOT / "configs" / f"{name}.yaml" for name in ("irwt-yolo", "arfc-wahnet")}
    print_table(
        [f"`train`, batches of {BATCH}", "Steps a second", "Images a second", "Warm-up, s"],
        ([row, *_fitting(rig, recipe)] for row, recipe in rig.chosen(recipes).items()),
    )
