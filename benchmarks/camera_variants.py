"""State accuracy on Anti-UAV sequences, as other kinds of camera would deliver them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import typer

from detectors.models import Models
from pipeline.camera import CameraPipeline
from pipeline.evaluation.antiuav import score_antiuav
from pipeline.evaluation.outcome import Outcome
from sources.datasets.clips import read_clip_labels
from sources.frame import Frame, Image
from sources.normalise import CountScaler
from sources.recordings import Recording, find_recordings


def with_stuck_pixels(frame: Frame) -> Image:
    image = frame.image.copy()
    image[[97, 250, 401], [503, 300, 120]] = 255, 255, 0
    return image


def variants() -> dict[str, Callable[[Frame], Image]]:
    scaler = CountScaler()
    return {
        "original": lambda frame: frame.image,
        "black-hot": lambda frame: ~frame.image,
        "16-bit, 7000 to 7510": lambda f: scaler(7000 + 2 * f.image.astype(np.uint16), f.time),
        "odd size": lambda frame: frame.image[:-11, :-7].copy(),
        "stuck pixels": with_stuck_pixels,
    }


def score(recording: Recording, models: Models, frames: int | None = None) -> dict[str, object]:
    changes = variants()
    pipelines = {name: CameraPipeline(name, models) for name in changes}
    lines: dict[str, list] = {name: [] for name in changes}
    for frame in islice(recording.frames(fps=25), frames):
        for name, change in changes.items():
            changed = replace(frame, image=change(frame), bits=16 if "16-bit" in name else 8)
            lines[name].append(pipelines[name].process(changed).line)
    labels = (read_clip_labels(recording) or [])[:frames]
    return {
        name: score_antiuav([Outcome(name, lines[name], [], labels)])["state_accuracy"]
        for name in changes
    }


def main(sequences: Path) -> None:
    models, names = Models.load(), list(variants())
    print("| Sequence |", " | ".join(names), "|\n|---|" + "---|" * len(names))
    for recording in find_recordings(sequences):
        row = " | ".join(f"{each:.2f}" for each in score(recording, models).values())
        print(f"| {recording.name} | {row} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
