"""Options and habits that the commands share."""

import logging
import math
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeVar

import typer

from detectors.backends import Device
from detectors.memory import lasting, share_heaps
from sources.errors import InputError

if TYPE_CHECKING:
    from rich.progress import Progress

    from detectors.models import Models
    from sources.recordings import Recording

USER_MISTAKE = 2

Item = TypeVar("Item")

log = logging.getLogger("irwatch")


def _a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("not a number")
    return value


DEVICE = typer.Option(help="auto takes CUDA when torch finds a GPU.")
SEARCH_INTERVAL = typer.Option(
    min=0,
    max=10,
    callback=_a_number,
    metavar="SECONDS",
    help="The longest time between whole-frame searches; 0 searches every frame.",
)

SourcesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE...]", help="rtsp://..., /dev/video0, sim, a video or an image folder."
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="A site file.")
]
DeviceOption = Annotated[Device, DEVICE]
WeightsOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Use in place of the shipped weights; one for each network."),
]
FpsOption = Annotated[
    float, typer.Option(min=0.1, max=1000, callback=_a_number, help="The clock of an image folder.")
]
SearchIntervalOption = Annotated[float, SEARCH_INTERVAL]
PublishOption = Annotated[
    str | None, typer.Option(metavar="ENDPOINT", help="Where ZeroMQ publishes.")
]
CatchUpPortOption = Annotated[
    int | None,
    typer.Option(min=1, max=65535, help="The catch-up port. By default, the next one up."),
]
HttpOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Serves the console, /metrics and /healthz.")
]
RayOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the recordings over this Ray cluster."),
]
KeysOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="From `irwatch keys`; needed beyond loopback.")
]
StateOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Holds the journal and the evidence.")
]


def load_models(device: Device, weights: Sequence[Path] | None, cameras: int = 0) -> "Models":
    share_heaps()
    with lasting():
        from detectors.models import Models

        models = Models.load(device, weights or [], cameras=cameras)
    log.info("%s", models.description)
    return models


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be a folder ({error.strerror}); change --out"
        ) from error


def progress_bar() -> "Progress":
    """On standard error, and only when that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def with_progress(items: Iterable[Item], description: str) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, description=description)


class Batch:
    """Work on many inputs, in which a bad one is reported and the rest go on."""

    def __init__(self) -> None:
        self._failed = False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            log.error("%s", error)
            self._failed = True

    def recordings(self, paths: Sequence[Path]) -> list["Recording"]:
        from sources.recordings import find_recordings, with_distinct_names

        found = []
        for path in paths:
            with self.attempt():
                found += find_recordings(path)
        return with_distinct_names(found)

    def exit_if_any_failed(self) -> None:
        if self._failed:
            raise typer.Exit(USER_MISTAKE)


def leave(status: int) -> NoReturn:
    """Exit at once: a camera's thread may be blocked in FFmpeg, under which nothing can unload."""
    sys.stdout.flush()
    os._exit(status)


def exit_on_signals() -> None:
    """For start-up, when there is nothing to finish."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: leave(0))


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C or SIGTERM sets, so that work ends between frames."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
