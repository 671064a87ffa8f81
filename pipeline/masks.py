"""Which tracks get a new mask on a frame, and how masks join their records."""

from collections.abc import Callable, Sequence

import numpy as np

from detectors.refiner import Refiner, Silhouette
from pipeline.messages import MaskRecord, TrackRecord
from pipeline.pace import Pace
from pipeline.scout import Scene
from sources.labels import as_boxes
from trackers.track import Track

REFINE_INTERVAL = 1 / 3
MAX_REFINED = 48  # masks a frame, so that a crowded picture cannot hold up the other cameras


def _chosen(tracks: Sequence[Track], pace: Pace) -> list[Track]:
    """Those that are due. A swarm's are taken early, to spread them evenly over the frames."""
    visible = [track for track in tracks if not track.coasting]
    due = sum(pace.due(track.refined_at, REFINE_INTERVAL) for track in visible)
    count = min(max(due, len(visible) // pace.frames_within(REFINE_INTERVAL)), MAX_REFINED)
    return sorted(visible, key=lambda track: track.refined_at)[:count]


def _record(silhouette: Silhouette, centre: np.ndarray) -> MaskRecord:
    return {
        "outline": (silhouette.outline + centre).round(1).tolist(),
        "area": round(silhouette.area, 1),
        "centre": [round(value, 2) for value in (silhouette.centre + centre).tolist()],
    }


def start_masks(
    refiner: Refiner, scene: Scene, tracks: Sequence[Track]
) -> Callable[[Sequence[TrackRecord]], None]:
    """Returns what waits for the masks, and puts each track's latest into its record.

    By then the tracks may have been moved on to later frames.
    """
    centres = {track: track.motion.centre for track in tracks}
    chosen = [] if scene.repeat else _chosen(tracks, scene.pace)
    boxes = as_boxes([track.motion.box for track in chosen])
    refining = refiner.start(scene.image, boxes) if chosen else list
    for track in chosen:
        track.refined_at = scene.frame.time

    def fill_in(records: Sequence[TrackRecord]) -> None:
        for track, silhouette in zip(chosen, refining(), strict=True):
            track.silhouette = silhouette and silhouette.moved(-centres[track])
        for (track, centre), record in zip(centres.items(), records, strict=True):
            record["mask"] = _record(track.silhouette, centre) if track.silhouette else None

    return fill_in
