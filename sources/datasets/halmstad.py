"""The Halmstad set's labels: MATLAB `groundTruth` objects."""

from pathlib import Path

import numpy as np

from sources.errors import InputError
from sources.labels import CLASSES, Labels, as_boxes

_ONE_BASED = np.array([1, 1, 0, 0], np.float32)


def read_halmstad(path: Path) -> list[Labels]:
    from matio import load_from_mat  # only in the `train` extra

    try:
        table = load_from_mat(str(path))["gTruth"].properties["any"][0, 0]["LabelData"].ravel()
        columns = {CLASSES.index(n.lower()): n for n in table.dtype.names if n.lower() in CLASSES}
        rows = [{kind: as_boxes(row[name]) for kind, name in columns.items()} for row in table]
        return [
            Labels.of(
                np.concatenate(list(row.values())) - _ONE_BASED,
                np.repeat(list(row), [len(boxes) for boxes in row.values()]),
            )
            for row in rows
        ]
    except Exception as error:  # a damaged MAT file can fail in any layer of its reader
        raise InputError(f"{path}: not a MATLAB groundTruth file, or cut short") from error
