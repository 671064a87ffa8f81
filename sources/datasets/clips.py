"""The labels of recordings."""

from sources.datasets.antiuav import read_antiuav
from sources.datasets.halmstad import read_halmstad
from sources.errors import InputError
from sources.labels import Labels
from sources.recordings import Recording


def is_halmstad(recording: Recording) -> bool:
    return recording.label_path is not None and recording.label_path.suffix == ".mat"


def read_clip_labels(recording: Recording) -> list[Labels] | None:
    """One entry a frame, or None when the recording is not labelled."""
    if recording.label_path is None:
        return None
    return (read_halmstad if is_halmstad(recording) else read_antiuav)(recording.label_path)


def check_length(recording: Recording, labels: list[Labels], frames: int) -> None:
    if len(labels) != frames:
        raise InputError(
            f"{recording.label_path}: labels {len(labels)} frames, but {recording.path} has "
            f"{frames}; use the label file that came with it"
        )
