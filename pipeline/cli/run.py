"""`irwatch run` and `irwatch demo`."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_state_path

from detectors.backends import Device
from detectors.memory import lasting
from pipeline import defaults
from pipeline.addresses import Endpoints
from pipeline.cli import common
from pipeline.cli.common import log
from pipeline.cli.subscribe import print_alert

if TYPE_CHECKING:
    from pipeline.cli.site import Plan

_DEMO_SECONDS = 30  # it normally ends sooner, with the first drone's alert


@contextmanager
def _started(plan: "Plan", state: Path) -> Iterator[Callable[[threading.Event], list[Exception]]]:
    """Gives the live loop, ready to run until an event is set."""
    from pipeline.live import watch
    from pipeline.outlets import open_outlets

    site, access, state = plan.site, plan.access, plan.site.state or state
    models = common.load_models(site.device, site.weights, len(plan.sources))
    with open_outlets(site, access, state, poses=plan.poses, outputs=plan.outputs) as outlets:
        assert access.endpoints is not None
        publish = access.endpoints.publish.endpoint
        log.info("alerts on %s; console on http://%s/", publish, access.http)
        with lasting():
            models.warm_up([each.shape for each in plan.sources.values() if each.shape])
        yield partial(watch, site, plan.sources, models, outlets)


def run(
    sources: common.SourcesArgument = None,
    config: common.ConfigOption = None,
    loop: Annotated[bool, typer.Option("--loop", help="Repeat files for ever.")] = False,
    publish: common.PublishOption = None,
    catch_up_port: common.CatchUpPortOption = None,
    http: common.HttpOption = None,
    keys: common.KeysOption = None,
    state: common.StateOption = None,
    device: Annotated[Device | None, common.DEVICE] = None,
    weights: common.WeightsOption = None,
    fps: common.FpsOption = defaults.FPS,
    search_interval: Annotated[float | None, common.SEARCH_INTERVAL] = None,
) -> None:
    """Watch live cameras, or files paced as cameras, and publish alerts.

    Options take the place of the site file's keys. With neither, alerts go to
    tcp://127.0.0.1:5556 and the console is at 127.0.0.1:9780.
    """
    common.exit_on_signals()
    with lasting():
        from pipeline.cli.site import plan_site

    plan = plan_site(
        config,
        sources or [],
        fps,
        loop,
        publish=publish,
        catch_up_port=catch_up_port,
        http=http,
        keys=keys,
        state=state,
        device=device,
        weights=weights,
        search_interval=search_interval,
    )
    with _started(plan, user_state_path("irwatch")) as watch:
        for name, source in plan.sources.items():
            log.info("%s: %s", name, source.description)
        errors = watch(common.stop_on_signals())
    common.leave(common.USER_MISTAKE if errors else 0)


def _print_alerts(endpoints: Endpoints, loop: bool, stop: threading.Event) -> bool:
    from pipeline.subscriber import Publisher, subscribe

    try:
        for message in subscribe([Publisher(endpoints)], stop):
            print_alert(message)
            if not loop and message["event"] == "end" and message["reason"] != "restart":
                return True
        return loop
    finally:
        stop.set()


def demo(
    loop: Annotated[bool, typer.Option("--loop", help="Keep running until Ctrl-C.")] = False,
    publish: common.PublishOption = defaults.PUBLISH,
    catch_up_port: common.CatchUpPortOption = None,
    http: common.HttpOption = defaults.HTTP,
    state: common.StateOption = None,
    device: common.DeviceOption = Device.AUTO,
    weights: common.WeightsOption = None,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
) -> None:
    """Run the pipeline on the simulated camera, and print the alerts that a subscriber gets."""
    common.exit_on_signals()
    from pipeline.cli.site import plan_site
    from sources.simulator import SIMULATOR

    plan = plan_site(
        None,
        [SIMULATOR],
        publish=publish,
        catch_up_port=catch_up_port,
        http=http,
        state=state,
        device=device,
        weights=weights,
        search_interval=search_interval,
    )
    assert plan.access.endpoints is not None
    with (
        TemporaryDirectory(prefix="irwatch-") as scratch,
        ThreadPoolExecutor(1) as background,
        _started(plan, Path(scratch)) as watch,
    ):
        log.info("one drone and two birds cross a simulated sky")
        stop = common.stop_on_signals()
        if not loop:
            log.info("--loop keeps it running, to look round the console")
            deadline = threading.Timer(_DEMO_SECONDS, stop.set)
            deadline.daemon = True
            deadline.start()
        alerted = background.submit(_print_alerts, plan.access.endpoints, loop, stop)
        try:
            watch(stop)
        finally:
            stop.set()
    if not alerted.result():
        log.error("the demo ended without an alert")
        raise typer.Exit(1)
