"""The report's tables: the measures overall, and by class, distance, size and recording."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pipeline.evaluation.antiuav import answer_iou, score_antiuav
from pipeline.evaluation.failures import cause, false_starts
from pipeline.evaluation.halmstad import score_halmstad
from pipeline.evaluation.matching import MISSED, NOTHING, Pair, f1_by_class, pairs
from pipeline.evaluation.outcome import Outcome

Measures = Mapping[str, Any]
Row = dict[str, object]  # cells by heading; None where there is nothing to measure
Confusion = dict[str, dict[str, int]]

_SIZE_EDGES = 12, 20, 32  # px, of a label's longer side
_SIZES = "under 12 px", "12 to 20 px", "20 to 32 px", "32 px and over"
_NOT_LISTED = "not listed"
_DISTANCE_ORDER = {"close": -3, "medium": -2, "distant": -1, _NOT_LISTED: 1}
_STILL_MEASURES = {
    "images": "Images",
    "precision": "Precision",
    "recall": "Recall",
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "iou": "Mask IoU",
    "f1": "Mask F1",
    "pd": "Targets found (Pd)",
}


@dataclass(frozen=True)
class Section:
    """One kind of footage. The kinds are labelled differently, so they are never pooled."""

    title: str
    overall: Row
    confusion: Confusion
    by_class: list[Row]
    by_distance: list[Row]
    by_size: list[Row]
    by_recording: list[Row]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _out_of(part: int, whole: int) -> str | None:
    return f"{part} of {whole}" if whole else None


def _seconds(value: float | None, at_least: bool = False) -> str | None:
    return None if value is None else f"{'≥ ' * at_least}{value:.2f} s"


def _clips_row(scores: Measures) -> Row:
    return {
        "Drones alerted": _out_of(scores["drones_alerted"], scores["drone_clips"]),
        "False alerts": scores["false_alerts"],
        "Time to alert": _seconds(scores["time_to_alert"]),
        "Alerts a drone": scores["alerts_per_drone"],
        "Mean F1": scores["mean_f1"],
    }


def _sequences_row(scores: Measures) -> Row:
    return {
        "State accuracy": scores["state_accuracy"],
        "Challenge accuracy": scores["challenge_accuracy"],
        "Alerts": scores["sequence_alerts"],
        "True alerts a drone": scores["sequence_alerts_per_drone"],
    }


def _by_class(outcomes: Sequence[Outcome], confusion: Confusion) -> list[Row]:
    causes = Counter(cause(start, each) for each in outcomes for start in false_starts(each))
    rows: list[Row] = []
    for name, f1 in f1_by_class(confusion).items():
        right, labelled = confusion[name][name], sum(confusion[name].values())
        reported = sum(row[name] for row in confusion.values())
        rows.append(
            {
                "Class": name,
                "Labels": labelled,
                "Tracked": _share(labelled - confusion[name][MISSED], labelled),
                "Recall": _share(right, labelled),
                "Precision": _share(right, reported),
                "F1": f1,
                "False alerts on it": None if name == "drone" else causes[name],
            }
        )
    return [*rows, {"Class": NOTHING, "False alerts on it": causes[None]}] if rows else []


def _by_size(outcomes: Sequence[Outcome], tight: bool) -> list[Row]:
    """IoU means something only against `tight` labels."""
    groups: dict[int, list[tuple[Outcome, Pair]]] = defaultdict(list)
    for outcome in outcomes:
        for pair in pairs(outcome):
            if pair.box is not None:
                groups[bisect(_SIZE_EDGES, pair.box[2:].max())].append((outcome, pair))
    rows = []
    for size, group in sorted(groups.items()):
        drones = [pair.answer == "drone" for _, pair in group if pair.truth == "drone"]
        row: Row = {
            "Longer side": _SIZES[size],
            "Labels": len(group),
            "Tracked": fmean(pair.answer != MISSED for _, pair in group),
            "Recall": fmean(pair.answer == pair.truth for _, pair in group),
        }
        if tight:
            row["Mean IoU"] = fmean(
                answer_iou(o.lines[p.frame], o.labels[p.frame]) for o, p in group
            )
        else:
            row |= {"Drone labels": len(drones), "Drone recall": _share(sum(drones), len(drones))}
        rows.append(row)
    return rows


def _by_distance(
    outcomes: Sequence[Outcome],
    distances: Mapping[str, str],
    measure: Callable[[Sequence[Outcome]], Row],
) -> list[Row]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[distances.get(outcome.name, _NOT_LISTED)].append(outcome)
    if set(groups) == {_NOT_LISTED}:
        return []
    return [
        {"Distance": name, "Recordings": len(groups[name]), **measure(groups[name])}
        for name in sorted(groups, key=lambda name: (_DISTANCE_ORDER.get(name, 0), name))
    ]


def clips_section(
    scores: Measures, outcomes: Sequence[Outcome], distances: Mapping[str, str]
) -> Section:
    def measure(some: Sequence[Outcome]) -> Row:
        return _clips_row(score_halmstad(some))

    own_alerts = _out_of(scores["drones_in_company_alerted"], scores["drones_in_company"])
    overall = {
        "Clips": scores["clips"],
        **_clips_row(scores),
        "Own alert, among several drones": own_alerts,
        "Longest time to end": _seconds(scores["time_to_end"], scores["alerts_left_open"] > 0),
    }
    return Section(
        "Halmstad clips",
        overall,
        scores["confusion"],
        _by_class(outcomes, scores["confusion"]),
        _by_distance(outcomes, distances, measure),
        _by_size(outcomes, tight=False),
        [{"Clip": each.name, **measure([each])} for each in outcomes],
    )


def sequences_section(
    scores: Measures, outcomes: Sequence[Outcome], distances: Mapping[str, str]
) -> Section:
    def measure(some: Sequence[Outcome]) -> Row:
        return _sequences_row(score_antiuav(some))

    to_end = _seconds(scores["sequence_time_to_end"], scores["sequence_alerts_left_open"] > 0)
    return Section(
        "Anti-UAV sequences",
        {"Sequences": scores["sequences"], **_sequences_row(scores), "Longest time to end": to_end},
        scores["sequence_confusion"],
        _by_class(outcomes, scores["sequence_confusion"]),
        _by_distance(outcomes, distances, measure),
        _by_size(outcomes, tight=True),
        [{"Sequence": each.name, **measure([each])} for each in outcomes],
    )


def stills_row(scores: Measures) -> Row:
    row = {title: scores[key] for key, title in _STILL_MEASURES.items() if key in scores}
    if "fa" in scores:
        row["False pixels a million (Fa)"] = 1e6 * scores["fa"]
    return row
