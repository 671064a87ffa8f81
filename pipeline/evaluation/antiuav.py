"""The Anti-UAV measures, with no first box given."""

from collections.abc import Sequence
from statistics import fmean

from detectors.measures import ratio
from pipeline.evaluation.drones import score_drones
from pipeline.evaluation.matching import confusion
from pipeline.evaluation.outcome import Outcome
from pipeline.messages import TracksMessage
from sources.labels import Labels, as_boxes, ious

_PENALTY, _PENALTY_POWER = 0.2, 0.3
_DRONE_MEASURES = "alerts_per_drone", "time_to_end", "departures_timed", "alerts_left_open"


def answer(line: TracksMessage) -> list[float] | None:
    """The box of the frame's most confident drone."""
    drones = [track for track in line["tracks"] if track["label"] == "drone"]
    return max(drones, key=lambda track: track["confidence"])["box"] if drones else None


def answer_iou(line: TracksMessage, labels: Labels) -> float:
    """For a frame with a target."""
    box = answer(line)
    return float(ious(as_boxes(box), labels.boxes)[0, 0]) if box else 0.0


def _accuracies(outcome: Outcome) -> tuple[float, float]:
    """State accuracy, and challenge accuracy."""
    scores, unanswered = [], []
    for line, labels in zip(outcome.lines, outcome.labels, strict=True):
        box = answer(line)
        if len(labels.boxes):
            scores.append(answer_iou(line, labels))
            unanswered.append(box is None)
        elif labels.complete:
            scores.append(float(box is None))
    state = ratio(sum(scores), len(scores))
    return state, state - _PENALTY * ratio(sum(unanswered), len(unanswered)) ** _PENALTY_POWER


def score_antiuav(outcomes: Sequence[Outcome]) -> dict[str, object]:
    states, challenges = zip(*map(_accuracies, outcomes), strict=True)
    names = [outcome.name for outcome in outcomes]
    drones = score_drones(outcomes)
    return {
        "sequences": len(outcomes),
        "state_accuracy": fmean(states),
        "challenge_accuracy": fmean(challenges),
        "sequence_alerts": sum(len(outcome.starts) for outcome in outcomes),
        # Prefixed, because these share one object with Halmstad's measures.
        **{f"sequence_{name}": drones[name] for name in _DRONE_MEASURES},
        "sequence_confusion": confusion(outcomes),
        "state_accuracy_by_sequence": dict(zip(names, states, strict=True)),
        "alerts_by_sequence": {outcome.name: len(outcome.starts) for outcome in outcomes},
    }
