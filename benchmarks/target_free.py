"""Alerts in footage with no target: recordings with theirs painted out, then simulated sky.

python -m benchmarks.target_free DATA/halmstad/val DATA/antiuav/val
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, cycle, islice, product, takewhile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.footage import labelled, run
from benchmarks.painting import painted_out, target_boxes
from detectors.models import Models
from pipeline.cli.common import WeightsOption
from pipeline.defaults import FPS
from pipeline.evaluation.matching import on_boxes
from pipeline.evaluation.outcome import Outcome, evaluate_frames
from pipeline.messages import AlertEvent
from sources.datasets.clips import is_halmstad
from sources.frame import Frame
from sources.labels import Boxes
from sources.simulator import SimulatedCamera

SKY_FPS = 9
SKY_SECONDS = 60
FIRST_SEED = 90_000  # clear of those that training and the tests use
WINDS = (2, -6, 15, -40)  # px/s
CONTRASTS = (1, 2.5, 0.5)  # times the simulator's own cloud
SIZES = ((320, 256), (640, 512), (320, 256), (320, 256), (320, 256))  # the large cost four times


class EmptySky(SimulatedCamera):
    def __init__(self, seed: int, size: tuple[int, int], wind: float, contrast: float) -> None:
        super().__init__(seed, *size, fps=SKY_FPS, drones=0, birds=0)
        self._wind = wind
        self._cloud *= contrast


@dataclass(frozen=True)
class Footage:
    kind: str
    name: str
    frames: Iterator[Frame]
    painted: Sequence[Boxes] = ()  # for each frame


def recorded(paths: Sequence[Path]) -> Iterator[Footage]:
    for recording, labels in labelled(paths):
        kind = f"{'Halmstad' if is_halmstad(recording) else 'Anti-UAV'}, painted out"
        boxes = target_boxes(labels)
        yield Footage(kind, recording.name, painted_out(recording.frames(FPS), boxes), boxes)


def simulated() -> Iterator[Footage]:
    """Endless. Five sizes against twelve weathers, so each size meets every weather in turn."""
    weathers = cycle(product(CONTRASTS, WINDS))
    for seed, size, (contrast, wind) in zip(count(FIRST_SEED), cycle(SIZES), weathers):
        frames = islice(EmptySky(seed, size, wind, contrast).frames(), SKY_SECONDS * SKY_FPS)
        name = f"seed {seed} (wind {wind} px/s, contrast {contrast})"
        yield Footage("Simulated sky, {}x{}".format(*size), name, frames)


def watch(footage: Footage, models: Models, seconds: float) -> Outcome:
    frames = takewhile(lambda frame: frame.time < seconds, footage.frames)
    return evaluate_frames(footage.name, frames, [], models)


def duration(outcome: Outcome) -> float:
    """Seconds, the last frame's own included."""
    frames = len(outcome.lines)
    return outcome.lines[-1]["time"] * frames / max(frames - 1, 1)


def describe(start: AlertEvent, footage: Footage) -> str:
    track, frame = start["track"], start["frame"]
    box = ", ".join(f"{value:.0f}" for value in track["box"])
    painted = footage.painted and on_boxes([track], footage.painted[frame]).any()
    return (
        f"{footage.kind}: {footage.name}, frame {frame}, {start['time']:.1f} s, box {box}, "
        f"confidence {track['confidence']:.2f}{', where a target was' if painted else ''}"
    )


def main(
    paths: Annotated[list[Path] | None, typer.Argument(help="Labelled recordings.")] = None,
    minutes: Annotated[float, typer.Option(min=0.05, help="Of footage, in all.")] = 60,
    weights: WeightsOption = None,
) -> None:
    models = Models.load(paths=weights or [])
    seconds: dict[str, float] = {}
    alerts: Counter[str] = Counter()
    for footage in chain(recorded(paths or []), simulated()):
        remaining = 60 * minutes - sum(seconds.values())
        if remaining < 1:
            break
        outcome = watch(footage, models, remaining)
        seconds[footage.kind] = seconds.get(footage.kind, 0) + duration(outcome)
        alerts[footage.kind] += len(outcome.starts)
        for start in outcome.starts:
            print(describe(start, footage), flush=True)
    seconds["All"], alerts["All"] = sum(seconds.values()), alerts.total()
    print("\n| Footage | Minutes | Alerts | False alerts a camera-hour |\n|---|---|---|---|")
    for kind, length in seconds.items():
        rate = 3600 * alerts[kind] / length
        print(f"| {kind} | {length / 60:.1f} | {alerts[kind]} | {rate:.1f} |")


if __name__ == "__main__":
    run(main)
