"""The inputs that the accuracy benchmarks share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import typer

from pipeline.cli.common import USER_MISTAKE
from sources.datasets.clips import read_clip_labels
from sources.errors import InputError
from sources.labels import Labels
from sources.recordings import Recording, find_recordings, with_distinct_names


def labelled(paths: Iterable[Path]) -> Iterator[tuple[Recording, list[Labels]]]:
    for recording in with_distinct_names([each for p in paths for each in find_recordings(p)]):
        labels = read_clip_labels(recording)
        if not labels:
            raise InputError(f"{recording.path}: has no labels; give only labelled recordings")
        yield recording, labels


def run(main: Callable[..., None]) -> None:
    """As `typer.run`, with one message for a user's mistake."""
    try:
        typer.run(main)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(USER_MISTAKE)
