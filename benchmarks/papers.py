"""The checkpoints on their test lists, as they are stored and in one plain view.

python -m benchmarks.papers DATA
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from benchmarks.footage import run
from detectors.backends import Device, open_backend
from detectors.measures import score_stills
from detectors.models import Models
from detectors.weights import load_weights
from sources.datasets import open_stills
from sources.errors import InputError

CHECKPOINTS = Path(__file__).parent / "checkpoints"
ONE_VIEW = {"mirrored": False, "sure_logit": 0}

_CELLS = {
    "irwt-yolo": "{precision:.1%} | {recall:.1%} | {map50:.1%} | {map50_95:.1%}",
    "arfc-wahnet": "{iou:.2%} | {f1:.2%} | {pd:.2%} | {fa:.2e}",
}


def cells(path: Path, data_sets: Iterable[Path], **changes: object) -> str:
    """The paper's measures for exported weights, with some changes to their header."""
    stills = [still for folder in data_sets for still in open_stills(folder, "test") or ()]
    if not stills:
        raise InputError("no test list was found; see docs/papers.md for the data")

    def backend(weights):
        header = weights.header.model_copy(update=changes)
        return open_backend(replace(weights, header=header), Device.CPU)

    scores = score_stills(Models.on(backend, [path]), stills)
    return _CELLS[load_weights(path).header.shape.network].format(**scores)


def main(data: Path) -> None:
    for path in sorted(CHECKPOINTS.glob("*.safetensors")):
        for name, changes in (("one view", ONE_VIEW), ("as stored", {})):
            scores = cells(path, [data / path.stem], **changes)
            print(f"| {path.stem}, {name} | {scores} |", flush=True)


if __name__ == "__main__":
    run(main)
