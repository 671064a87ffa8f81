"""Halmstad's alert measures at the full frame rate and at a third of it.

python -m benchmarks.frame_rate DATA/halmstad/val
"""

from itertools import islice
from pathlib import Path

from benchmarks.footage import labelled, run
from detectors.models import Models
from pipeline.cli.common import WeightsOption
from pipeline.defaults import FPS
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.outcome import Outcome, evaluate_frames
from pipeline.evaluation.tables import Measures
from sources.labels import Labels
from sources.recordings import Recording

STEPS = {"Full": 1, "A third": 3}


def thinned(recording: Recording, labels: list[Labels], models: Models, step: int) -> Outcome:
    """The frames that are kept keep their capture times."""
    frames = islice(recording.frames(FPS), 0, None, step)
    return evaluate_frames(recording.name, frames, labels[::step], models)


def row(scores: Measures) -> str:
    delay = scores["time_to_alert"]
    cells = [
        "{drones_alerted} of {drone_clips}".format_map(scores),
        str(scores["false_alerts"]),
        "-" if delay is None else f"{delay:.2f} s",
        ", ".join(scores["missed_clips"]) or "-",
        ", ".join(scores["false_alerts_by_clip"]) or "-",
    ]
    return " | ".join(cells)


def main(paths: list[Path], weights: WeightsOption = None) -> None:
    clips, models = list(labelled(paths)), Models.load(paths=weights or [])
    print("| Rate | Drones alerted | False alerts | Time to alert | Missed | False alerts in |")
    print("|---" * 6 + "|")
    for name, step in STEPS.items():
        scores = score_halmstad([thinned(*clip, models, step) for clip in clips])
        print(f"| {name} | {row(scores)} |", flush=True)


if __name__ == "__main__":
    run(main)
