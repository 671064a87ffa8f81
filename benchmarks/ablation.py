"""What motion evidence and track classification each add, by switching them off.

python -m benchmarks.ablation DATA/halmstad/val DATA/antiuav/val
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.footage import labelled, run
from detectors.detector import Detector
from detectors.models import Models
from pipeline.cli.common import WeightsOption
from pipeline.defaults import FPS
from pipeline.evaluation.antiuav import score_antiuav
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.outcome import evaluate_frames
from sources.datasets.clips import is_halmstad
from sources.labels import CLASSES

ROW = (
    "| {} | {drones_alerted} of {drone_clips} | {false_alerts} | {mean_f1:.2f} "
    "| {state_accuracy:.2f} | {sequence_alerts} |"
)


class WithoutPast(Detector):
    """Sees every frame as a still picture."""

    def _channels(self, image, background):
        return super()._channels(image, None)


def main(paths: list[Path], weights: WeightsOption = None) -> None:
    recordings, whole = list(labelled(paths)), Models.load(paths=weights or [])
    variants = {
        "Nothing": whole,
        "The background channel": replace(whole, detector=WithoutPast(whole.detector.backend)),
        "The flight classifier": replace(whole, flight=lambda _: np.ones(4) / len(CLASSES)),
    }
    print("| Left out | Drones alerted | False alerts | Mean F1 | State accuracy | Alerts |")
    print("|---" * 6 + "|")
    for name, models in variants.items():
        clips, sequences = [], []
        for recording, labels in recordings:
            outcome = evaluate_frames(recording.name, recording.frames(FPS), labels, models)
            (clips if is_halmstad(recording) else sequences).append(outcome)
        print(ROW.format(name, **score_halmstad(clips), **score_antiuav(sequences)), flush=True)


if __name__ == "__main__":
    run(main)
