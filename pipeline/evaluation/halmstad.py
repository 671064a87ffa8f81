"""The Halmstad measures. Its boxes are loose, so a match is a centre inside a label."""

from collections.abc import Sequence
from statistics import fmean, median

from detectors.measures import count_matches, ratio
from pipeline.evaluation.drones import score_drones
from pipeline.evaluation.matching import confusion, is_true, on_labels
from pipeline.evaluation.outcome import Outcome
from sources.labels import CLASSES, DRONE


def _f1_by_class(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """A class that is neither labelled nor reported has no score."""
    scores = {}
    for kind, name in enumerate(CLASSES):
        matched = total = 0
        for outcome in outcomes:
            for line, labels in zip(outcome.lines, outcome.labels, strict=True):
                tracks = [track for track in line["tracks"] if track["label"] == name]
                count = int((labels.classes == kind).sum())
                total += len(tracks) + count
                if tracks and count:
                    matched += count_matches(on_labels(tracks, labels, kind))
        if total:
            scores[name] = ratio(2 * matched, total)
    return scores


def score_halmstad(outcomes: Sequence[Outcome]) -> dict[str, object]:
    delays, missed, false_alerts = [], [], {}
    true_alerts = 0
    for outcome in outcomes:
        true = [start for start in outcome.starts if is_true(start, outcome)]
        true_alerts += len(true)
        if len(true) < len(outcome.starts):
            false_alerts[outcome.name] = len(outcome.starts) - len(true)
        frames = zip(outcome.lines, outcome.labels, strict=True)
        first = next((line for line, labels in frames if DRONE in labels.classes), None)
        if first and true:
            delays.append(true[0]["time"] - first["time"])
        elif first:
            missed.append(outcome.name)
    f1 = _f1_by_class(outcomes)
    return {
        "clips": len(outcomes),
        "drone_clips": len(delays) + len(missed),
        "drones_alerted": len(delays),
        "true_alerts": true_alerts,
        "false_alerts": sum(false_alerts.values()),
        "time_to_alert": median(delays) if delays else None,
        **score_drones(outcomes),
        "mean_f1": fmean(f1.values()) if f1 else None,
        "f1_by_class": f1,
        "confusion": confusion(outcomes),
        "missed_clips": missed,
        "false_alerts_by_clip": false_alerts,
    }
