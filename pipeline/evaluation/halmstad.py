"""The Halmstad measures. Its boxes are loose, so a match is a centre inside a label."""

from collections.abc import Sequence
from statistics import fmean, median

from pipeline.evaluation.drones import score_drones
from pipeline.evaluation.matching import confusion, f1_by_class, true_starts
from pipeline.evaluation.outcome import Outcome
from sources.labels import DRONE


def score_halmstad(outcomes: Sequence[Outcome]) -> dict[str, object]:
    delays, missed, false_alerts = [], [], {}
    for outcome in outcomes:
        true = true_starts(outcome)
        if len(true) < len(outcome.starts):
            false_alerts[outcome.name] = len(outcome.starts) - len(true)
        frames = zip(outcome.lines, outcome.labels, strict=True)
        first = next((line for line, labels in frames if DRONE in labels.classes), None)
        if first and true:
            delays.append(true[0]["time"] - first["time"])
        elif first:
            missed.append(outcome.name)
    counts = confusion(outcomes)
    f1 = f1_by_class(counts)
    return {
        "clips": len(outcomes),
        "drone_clips": len(delays) + len(missed),
        "drones_alerted": len(delays),
        "false_alerts": sum(false_alerts.values()),
        "time_to_alert": median(delays) if delays else None,
        **score_drones(outcomes),
        "mean_f1": fmean(f1.values()) if f1 else None,
        "f1_by_class": f1,
        "confusion": counts,
        "missed_clips": missed,
        "false_alerts_by_clip": false_alerts,
    }
