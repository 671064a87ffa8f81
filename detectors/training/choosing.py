"""Chooses among a run's last checkpoints, on the stills that were held out of its training."""

import logging
from collections.abc import Sequence
from pathlib import Path

from detectors.backends import Device
from detectors.measures import score_stills
from detectors.models import Models
from detectors.training.loop import CANDIDATES, WEIGHTS
from detectors.weights import load_weights, write_whole
from sources.datasets.stills import Still

_MEASURES = {"irwt-yolo": ("map50",), "arfc-wahnet": ("iou", "pd")}

log = logging.getLogger("irwatch")


def keep_best(folder: Path, held_out: Sequence[Still], device: Device) -> None:
    """Make the best candidate the run's weights. Of equals, the latest wins."""
    totals = {}
    for path in sorted((folder / CANDIDATES).glob("*.safetensors"), reverse=True):
        scores = score_stills(Models.load(device, [path]), held_out)
        names = _MEASURES[load_weights(path).header.shape.network]
        wanted = {name: round(scores.get(name, 0), 4) for name in names}
        log.info("%s on %d held-out stills: %s", path, len(held_out), wanted)
        totals[path] = sum(wanted.values())
    if totals:
        write_whole(folder / WEIGHTS, max(totals, key=totals.__getitem__).read_bytes())
