"""Misses against false alerts on Halmstad clips, over the range of `alerts.sensitivity`."""

from dataclasses import replace
from pathlib import Path

import typer

from detectors.models import Models
from pipeline.alerts import AlertRules
from pipeline.defaults import FPS, SEARCH_INTERVAL
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.outcome import Outcome, evaluate_recording
from pipeline.site import AlertSettings
from sources.recordings import find_recordings

SENSITIVITIES = (0, 0.25, 0.5, 0.75, 1)


def realerted(outcome: Outcome, sensitivity: float) -> Outcome:
    """Tracks do not depend on the sensitivity, so only the alert rules run again."""
    rules = AlertRules(outcome.name, AlertSettings(sensitivity=sensitivity))
    events = [event for line in outcome.lines for event in rules.step(line)]
    return replace(outcome, starts=[event for event in events if event["event"] == "start"])


def main(clips: Path) -> None:
    models = Models.load()
    outcomes = [
        evaluate_recording(each, models, FPS, SEARCH_INTERVAL, needs_labels=True)
        for each in find_recordings(clips)
    ]
    print("| Sensitivity | Drones alerted | False alerts | Time to alert |\n|---|---|---|---|")
    for sensitivity in SENSITIVITIES:
        scores = score_halmstad([realerted(outcome, sensitivity) for outcome in outcomes])
        row = "| {} | {drones_alerted} of {drone_clips} | {false_alerts} | {time_to_alert:.2f} s |"
        print(row.format(sensitivity, **scores))


if __name__ == "__main__":
    typer.run(main)
