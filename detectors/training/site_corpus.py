"""A site's verdicts as training data. Each is carried as a class that no data set has."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from detectors.training.corpus import Collection, Corpus, read_collection
from detectors.training.figures import MADE_UP, made_up_collection
from detectors.training.recipe import DataSet
from sources.background import Background
from sources.camera_motion import CameraMotion
from sources.datasets.site import Alert, Excerpt, is_site_data, read_excerpts
from sources.datasets.stills import Still
from sources.errors import InputError
from sources.labels import UNKNOWN_CLASS, Labels

VERDICT_CLASSES = {
    verdict: UNKNOWN_CLASS - number
    for number, verdict in enumerate(("drone", "bird", "aircraft", "clutter"), start=1)
}

_MOST_STILLS = 900
_OPENING_SECONDS = 1.0  # after its start; up to then, a target looked as it did when it alerted


def _moments(alert: Alert, count: int) -> np.ndarray:
    """When to take stills of it: half up to its alert, and half over all its path."""
    times = np.array([sighting[0] for sighting in alert.path])
    parts = times[times <= alert.started + _OPENING_SECONDS], times
    shares = np.linspace(0, 1, max(2, count // 2))
    return np.hstack([np.quantile(part, shares, method="nearest") for part in parts if len(part)])


def _labels(alerts: list[Alert], time: float) -> Labels:
    seen = [(box, alert.verdict) for alert in alerts if (box := alert.box_at(time)) is not None]
    return Labels.of([box for box, _ in seen], [VERDICT_CLASSES[str(each)] for _, each in seen])


def _stills(excerpt: Excerpt, for_each_alert: int) -> Iterator[Still]:
    judged = [alert for alert in excerpt.about.alerts if alert.verdict]
    due = sorted((time for each in judged for time in _moments(each, for_each_alert)), reverse=True)
    # The pipeline keeps a target out of the background only while it is tracked. Both must do.
    camera, plain, sparing = CameraMotion(), Background(), Background()
    for frame in excerpt.frames():
        if not due:
            return
        known = _labels(judged, frame.time)
        turned = camera.step(frame.image, frame.time, known.boxes)
        pasts = [each.behind(frame.image, frame.time, turned) for each in (plain, sparing)]
        sparing.spare(frame.time, known.boxes)
        if frame.time >= due[-1] and len(known.boxes):
            due = [time for time in due if time > frame.time]
            past = pasts[frame.index % 3 == 0]
            yield Still(f"{excerpt.path.stem}/{frame.index}", frame.image, known, past)


def _site_collection(folder: Path) -> Collection:
    excerpts, collection = read_excerpts(folder, "train"), Collection()
    alerts = sum(bool(alert.verdict) for each in excerpts for alert in each.about.alerts)
    for excerpt in excerpts:
        for still in _stills(excerpt, _MOST_STILLS // max(1, alerts)):
            collection.add(still, loose_boxes=False)
    if not collection.stills:
        raise InputError(f"{folder}: has no verdict to train on; make the data set again")
    # Pasted elsewhere and shrunk to a dot, a false target would look like any distant drone.
    for kind in collection.targets.keys() - {VERDICT_CLASSES["drone"]}:
        views = collection.targets[kind].items()
        unmoved = {view: [replace(each, matte=None) for each in some] for view, some in views}
        collection.targets[kind] = unmoved
    return collection


class SiteCorpus(Corpus):
    """It also reads a site's data sets, and the made-up figures."""

    @staticmethod
    def read(data_set: DataSet, root: Path, backgrounds: bool) -> Collection:
        if data_set.path == MADE_UP:
            return made_up_collection()
        if is_site_data(root / data_set.path):
            return _site_collection(root / data_set.path)
        return read_collection(data_set, root, backgrounds)
