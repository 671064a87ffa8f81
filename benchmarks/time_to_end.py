"""From a drone leaving to its alert's `end`, with drones painted out from mid-recording on.

python -m benchmarks.time_to_end DATA/halmstad/val DATA/antiuav/val
"""

from bisect import bisect
from pathlib import Path
from statistics import median

from benchmarks.footage import labelled, run
from benchmarks.painting import painted_out, target_boxes
from detectors.models import Models
from pipeline.cli.common import WeightsOption
from pipeline.defaults import FPS
from pipeline.evaluation.drones import OVERDUE_SECONDS, Departure, departures
from pipeline.evaluation.outcome import evaluate_frames
from sources.identities import link
from sources.labels import DRONE, Labels, as_boxes
from sources.recordings import Recording

LEAST_AFTER = OVERDUE_SECONDS + 1  # seconds, so that even a short clip can show a late end
MOST_AFTER = 15.0


def vanish(recording: Recording, labels: list[Labels], models: Models) -> list[Departure]:
    times = [frame.time for frame in recording.frames(FPS)]
    leaves_at = min(times[-1] / 2, times[-1] - LEAST_AFTER)
    gone, stop = bisect(times, leaves_at), bisect(times, leaves_at + MOST_AFTER)
    boxes = [as_boxes([])] * gone + target_boxes(labels, [DRONE])[gone:stop]
    kept = labels[:gone] + [Labels()] * (stop - gone)
    frames = painted_out(recording.frames(FPS), boxes)
    outcome = evaluate_frames(recording.name, frames, kept, models)
    return list(departures(outcome, link(kept, DRONE)))


def shown(departure: Departure) -> str:
    return f"{departure.seconds:.2f} s" + ("" if departure.ended else " and still open")


def main(paths: list[Path], weights: WeightsOption = None) -> None:
    models = Models.load(paths=weights or [])
    timed: list[Departure] = []
    print("| Recording | From leaving to `end` |\n|---|---|")
    for recording, labels in labelled(paths):
        if any(DRONE in each.classes for each in labels):
            found = vanish(recording, labels, models)
            timed += found
            row = ", ".join(map(shown, found)) or "no alert was open"
            print(f"| {recording.name} | {row} |", flush=True)
    if timed:
        print(
            f"\n{len(timed)} alerts: median {median(each.seconds for each in timed):.2f} s, "
            f"longest {shown(max(timed))}; {sum(not each.ended for each in timed)} never ended"
        )


if __name__ == "__main__":
    run(main)
