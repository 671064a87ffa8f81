"""The throughput of `irwatch eval` and `irwatch train`. Each is run once, being long."""

import json
from pathlib import Path

import av
import yaml

from benchmarks.rig import Rig, print_table, timed
from sources.datasets import open_stills
from tests.support import IRWATCH, ROOT

WARM_UP_STEPS = 3
STEPS_A_SECOND = 4  # of --seconds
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


def _fitting(rig: Rig, shipped_recipe: Path) -> list[object]:
    """The difference between a long run and a short one leaves start-up out."""
    recipe = yaml.safe_load(shipped_recipe.read_text()) | {"data": QUICK_TO_READ}
    (path := rig.folder() / "recipe.yaml").write_text(json.dumps(recipe))
    steps = max(1, round(STEPS_A_SECOND * rig.seconds))
    _, short, long = (
        timed(*IRWATCH, "train", path, "--data", rig.data, "--out", rig.folder(), "--steps", n)[1]
        for n in (1, WARM_UP_STEPS, WARM_UP_STEPS + steps)  # the first fills the caches
    )
    rate = steps / (long - short)
    return [recipe["batch"], f"{rate:.1f}", round(rate * recipe["batch"]), f"{short:.1f}"]


def training(rig: Rig) -> None:
    recipes = {name: ROOT / "configs" / f"{name}.yaml" for name in ("irwt-yolo", "arfc-wahnet")}
    print_table(
        ["`train`", "Batch", "Steps a second", "Images a second", "Start-up, s"],
        ([row, *_fitting(rig, recipe)] for row, recipe in rig.chosen(recipes).items()),
    )
