"""Misses against false alerts over the range of `alerts.sensitivity`, and confidence's calibration.

python -m benchmarks.sensitivity DATA/halmstad/val --plot docs/sensitivity.svg
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.footage import labelled, run
from detectors.models import Models
from pipeline.alerts import AlertRules
from pipeline.cli.common import WeightsOption
from pipeline.defaults import FPS
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.matching import on_labels
from pipeline.evaluation.outcome import Outcome, evaluate_frames
from pipeline.site import AlertSettings
from sources.labels import DRONE

SENSITIVITIES = np.arange(11) / 10
BANDS = (0, 0.2, 0.4, 0.6, 0.8, 1.001)


def realerted(outcome: Outcome, sensitivity: float) -> Outcome:
    """Tracks do not depend on the sensitivity, so only the rules run again, for a still camera."""
    rules = AlertRules(outcome.name, AlertSettings(sensitivity=sensitivity))
    events = [event for line in outcome.lines for event in rules.step(line)]
    starts = [event for event in events if event["event"] == "start"]
    return replace(outcome, starts=starts, sequels=())


def draw(scores: list[dict], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6, 3), layout="constrained")
    missed = [each["drone_clips"] - each["drones_alerted"] for each in scores]
    axes.plot(SENSITIVITIES, missed, "o-", label="Drones missed")
    axes.plot(SENSITIVITIES, [each["false_alerts"] for each in scores], "s-", label="False alerts")
    axes.axvline(AlertSettings().sensitivity, color="grey", linestyle=":", label="Default")
    axes.set(xlabel="alerts.sensitivity", ylabel="In all clips")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def print_calibration(outcomes: list[Outcome]) -> None:
    calls = [
        (track["confidence"], on_labels([track], labels, DRONE).any())
        for outcome in outcomes
        for line, labels in zip(outcome.lines, outcome.labels, strict=True)
        for track in line["tracks"]
        if track["label"] == "drone"
    ]
    confidences, right = np.array(calls).T
    print("\n| Confidence of a `drone` track | Frames | Share on a drone |\n|---|---|---|")
    for band in np.unique(bands := np.digitize(confidences, BANDS)):
        limits, within = f"{BANDS[band - 1]:.1f} to {BANDS[band]:.1f}", right[bands == band]
        print(f"| {limits} | {len(within)} | {within.mean():.2f} |")


def main(paths: list[Path], plot: Path | None = None, weights: WeightsOption = None) -> None:
    models = Models.load(paths=weights or [])
    outcomes = [
        evaluate_frames(recording.name, recording.frames(FPS), labels, models)
        for recording, labels in labelled(paths)
    ]
    scores = [score_halmstad([realerted(o, each) for o in outcomes]) for each in SENSITIVITIES]
    print("| Sensitivity | Drones alerted | False alerts | Time to alert |\n|---|---|---|---|")
    row = "| {} | {drones_alerted} of {drone_clips} | {false_alerts} | {time_to_alert:.2f} s |"
    for sensitivity, each in zip(SENSITIVITIES, scores, strict=True):
        print(row.format(sensitivity, **each))
    print_calibration(outcomes)
    if plot:
        draw(scores, plot)


if __name__ == "__main__":
    run(main)
