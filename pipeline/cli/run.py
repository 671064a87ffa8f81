"""`irwatch run` and `irwatch demo`."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_state_path

from detectors.backends import Device
from pipeline import defaults
from pipeline.addresses import Endpoints, parse_address, parse_endpoints
from pipeline.cli import common
from pipeline.cli.common import log
from pipeline.cli.subscribe import print_alert
from sources.errors import InputError

if TYPE_CHECKING:
    from pipeline.outlets import Outlets

_DEMO_SECONDS = 30  # it normally ends sooner, with the first drone's alert


@contextmanager
def _outlets(
    cameras: Sequence[str], endpoints: Endpoints, http: str | None, state: Path
) -> Iterator["Outlets"]:
    from pipeline.outlets import open_outlets

    address = parse_address(http or "", "http", "--http")
    with open_outlets(cameras, endpoints, address, state) as outlets:
        log.info("alerts on %s; metrics on http://%s/metrics", endpoints.publish.endpoint, address)
        yield outlets


def run(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="rtsp://..., sim, a video or an image folder."),
    ],
    loop: Annotated[bool, typer.Option("--loop", help="Repeat files for ever.")] = False,
    publish: common.PublishOption = defaults.PUBLISH,
    catch_up_port: common.CatchUpPortOption = None,
    http: common.HttpOption = defaults.HTTP,
    state: common.StateOption = None,
    device: common.DeviceOption = Device.AUTO,
    weights: common.WeightsOption = None,
    fps: common.FpsOption = defaults.FPS,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
) -> None:
    """Watch live cameras, or files paced as cameras, and publish alerts."""
    from pipeline.live import watch
    from sources.live import open_source

    stop = common.stop_on_signals()
    endpoints = parse_endpoints(publish or "", catch_up_port, "--publish")
    cameras = {f"cam{n}": open_source(source, fps, loop) for n, source in enumerate(sources)}
    models = common.load_models(device, weights)
    with _outlets(list(cameras), endpoints, http, state or user_state_path("irwatch")) as outlets:
        for name, camera in cameras.items():
            log.info("%s: %s", name, camera.description)
        errors = watch(cameras, models, outlets, search_interval, stop)
    if errors:
        mistakes_only = all(isinstance(error, InputError) for error in errors)
        raise typer.Exit(common.USER_MISTAKE if mistakes_only else 1)


def _print_one_alert(endpoints: Endpoints, stop: threading.Event) -> bool:
    from pipeline.subscriber import subscribe

    try:
        for message in subscribe([endpoints], None, stop):
            print_alert(message)
            if message["event"] == "end":
                return True
        return False
    finally:
        stop.set()


def demo(
    publish: common.PublishOption = defaults.PUBLISH,
    catch_up_port: common.CatchUpPortOption = None,
    http: common.HttpOption = defaults.HTTP,
    state: common.StateOption = None,
    device: common.DeviceOption = Device.AUTO,
    weights: common.WeightsOption = None,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
) -> None:
    """Run the pipeline on the simulated camera, and print the alerts that a subscriber gets."""
    from pipeline.live import watch
    from sources.live import open_source
    from sources.simulator import SIMULATOR

    stop = common.stop_on_signals()
    endpoints = parse_endpoints(publish or "", catch_up_port, "--publish")
    cameras = {SIMULATOR: open_source(SIMULATOR, defaults.FPS, loop=False)}
    models = common.load_models(device, weights)
    deadline = threading.Timer(_DEMO_SECONDS, stop.set)
    deadline.daemon = True
    deadline.start()
    with (
        TemporaryDirectory(prefix="irwatch-") as scratch,
        ThreadPoolExecutor(1) as background,
        _outlets(list(cameras), endpoints, http, state or Path(scratch)) as outlets,
    ):
        log.info("one drone and two birds cross a simulated sky")
        alerted = background.submit(_print_one_alert, endpoints, stop)
        try:
            watch(cameras, models, outlets, search_interval, stop)
        finally:
            stop.set()
    if not alerted.result():
        log.error("the demo ended without an alert")
        raise typer.Exit(1)
