"""The whole of docs/adapting.md, through the real commands and the console's API.

Warm things that are not drones are drawn over a clip whose own targets are painted out. irwatch
watches that scene, is told that its alerts are false, and is fine-tuned. The old and new weights
then replay later footage, in which the things move otherwise, and score the labelled clips.
"""

import json
import math
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from enum import StrEnum
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import typer
import yaml

from benchmarks import footage
from benchmarks.painting import painted_out, target_boxes
from pipeline.mp4 import Mp4File
from sources.decoding import FALLBACK_FPS
from sources.errors import InputError
from sources.frame import Image

IRWATCH = [sys.executable, "-m", "pipeline"]

_FPS = 25
_VISIT_SECONDS, _SHOWN_SECONDS = 12, 6  # the gap is long enough for an alert to end
_SUPERSAMPLING = 4


class Thing(StrEnum):
    BALLOONS = "balloons"  # a bunch, drifting across
    VANE = "vane"  # a cup anemometer on a swaying mast, lit now and then by the sun


def _spots(thing: Thing, seconds: float, rng: np.random.Generator) -> list[tuple[float, ...]]:
    """Discs of x, y, radius and heat, in spans from the thing's centre."""
    turn = rng.uniform(0, 2 * math.pi) + seconds * rng.uniform(1, 3)
    if thing is Thing.VANE:
        cups = [(0.45 * math.cos(3 * turn + n * 2.1), 0, 0.12, 1) for n in range(3)]
        return [*((0, y, 0.05, 0.5) for y in np.arange(0, 0.5, 0.05)), (0, 0.1, 0.16, 0.8), *cups]
    sway = 0.06 * math.sin(turn)
    return [(-0.33, sway, 0.15, 0.9), (0.33, -sway, 0.15, 0.9), (sway, 0.12, 0.2, 1)]


def _with_thing(image: Image, thing: Thing, seconds: float) -> Image:
    visit, seconds = divmod(seconds, _VISIT_SECONDS)
    if (progress := (seconds - 2) / _SHOWN_SECONDS) < 0 or progress > 1:
        return image
    rng = np.random.default_rng(int(visit))
    span, heat = rng.uniform((11, 80), (18, 150))
    start, end = rng.uniform((0.1, 0.1), (0.9, 0.45), (2, 2)) * image.shape[::-1]
    centre = start + progress * (end - start)
    if thing is Thing.VANE:
        centre, span = np.multiply((0.6, 0.35), image.shape[::-1]), 16
        centre[0] += 4 * math.sin(2 * seconds)
    fine = np.zeros(np.multiply(image.shape, _SUPERSAMPLING), np.uint8)
    for x, y, radius, share in _spots(thing, seconds, rng):
        place = ((centre + span * np.array([x, y])) * _SUPERSAMPLING).astype(int).tolist()
        cv2.circle(fine, place, round(radius * span * _SUPERSAMPLING), heat * share, cv2.FILLED)
    drawn = cv2.resize(fine, image.shape[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.add(image, cv2.GaussianBlur(drawn, (0, 0), 0.7)), np.uint8)


def _film(path: Path, scene: list[Image], thing: Thing, visits: range) -> Path:
    """The scene plays forwards and backwards."""
    indices = range(visits.start * _VISIT_SECONDS * _FPS, visits.stop * _VISIT_SECONDS * _FPS)
    with closing(Mp4File(path)) as file:
        for index, image in zip(indices, cycle(scene + scene[-2:0:-1])):
            file.encode(_with_thing(image, thing, index / _FPS), (index - indices.start) / _FPS)
    return path


def _irwatch(*arguments: object) -> str:
    print("$ irwatch", *arguments, file=sys.stderr)
    command = [*IRWATCH, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _free_ports(count: int) -> Iterator[int]:
    for server in [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]:
        with server:
            port = server.getsockname()[1]
        yield port


def _console(site: dict[str, Any], path: str, body: object = None) -> Any:
    method, data = ("PUT", json.dumps(body).encode()) if body else ("GET", None)
    request = Request(f"http://{site['http']}{path}", data, method=method)
    with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
        return json.load(response)


def _watch_and_judge(work: Path, video: Path, seconds: float) -> None:
    """The data set is made while irwatch is still running."""
    publish, catch_up, http = _free_ports(3)
    site = {
        "cameras": {"mast": {"source": video.name, "loop": True}},
        "state": "state",
        "publish": f"tcp://127.0.0.1:{publish}",
        "catch_up_port": catch_up,
        "http": f"127.0.0.1:{http}",
    }
    (work / "site.yaml").write_text(yaml.safe_dump(site))
    with subprocess.Popen([*IRWATCH, "run", "-c", work / "site.yaml"]) as running:
        try:
            time.sleep(seconds)
            if not (alerts := _console(site, "/api/alerts")["alerts"]):
                raise InputError("the scene raised no alert; try another clip, or --thing")
            for alert in alerts:
                _console(
                    site, "/api/verdict", {"alert_id": alert["alert_id"], "verdict": "clutter"}
                )
            _irwatch("make-dataset", "-c", work / "site.yaml", "--out", work / "data")
        finally:
            running.terminate()


def _count_alerts(video: Path, out: Path, *options: object) -> int:
    _irwatch("replay", video, "--out", out, *options)
    lines = (out / f"{video.stem}.alerts.jsonl").read_text().splitlines()
    return sum(json.loads(line)["event"] == "start" for line in lines)


def main(
    scene: Annotated[Path, typer.Argument(help="A labelled training clip, from a fixed camera.")],
    labelled: Annotated[Path, typer.Argument(help="Halmstad's val folder, which is only scored.")],
    thing: Thing = Thing.BALLOONS,
    minutes: Annotated[float | None, typer.Option(help="In place of the recipe's.")] = None,
    watched: Annotated[int, typer.Option(min=1, help="Visits of the thing to judge.")] = 6,
    later: Annotated[int, typer.Option(min=1, help="Visits in the later footage.")] = 20,
    keep: Annotated[Path | None, typer.Option(help="A new folder for all that is made.")] = None,
) -> None:
    """Print the false alerts on later footage, and the drones alerted, before and after."""
    recording, labels = next(footage.labelled([scene]))
    images = [f.image for f in painted_out(recording.frames(FALLBACK_FPS), target_boxes(labels))]
    with TemporaryDirectory() as scratch:
        (work := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        first = _film(work / "first.mp4", images, thing, range(watched))
        second = _film(work / "later.mp4", images, thing, range(watched, watched + later))
        _watch_and_judge(work, first, watched * _VISIT_SECONDS + 3)
        recipe, weights = work / "data" / "recipe.yaml", work / "run" / "weights.safetensors"
        if minutes:
            settings = yaml.safe_load(recipe.read_text()) | {"minutes": minutes}
            recipe.write_text(yaml.safe_dump(settings))
        began = time.monotonic()
        _irwatch("train", recipe, "--out", weights.parent)
        print(f"training took {(time.monotonic() - began) / 60:.1f} minutes")
        print(_irwatch("eval", work / "data", labelled, "--weights", weights), end="")
        old = _count_alerts(second, work / "old")
        new = _count_alerts(second, work / "new", "--weights", weights)
        print(f"{'false alerts on later footage':<32}{old:>10}{new:>10}")


if __name__ == "__main__":
    footage.run(main)
