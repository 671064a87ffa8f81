"""`irwatch replay`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.backends import Device
from detectors.memory import lasting
from pipeline import defaults
from pipeline.cli import common
from sources.errors import InputError

if TYPE_CHECKING:
    from pipeline.replay import Parcel, Totals


def _unpack(fetch: Callable[[], "Parcel"], out: Path) -> "Totals":
    return fetch().unpack(out)


def replay(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,
            help="Videos, image folders, Anti-UAV sequences, or folders of those.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Receives the results.")],
    video: Annotated[bool, typer.Option("--video", help="Also write an annotated MP4.")] = False,
    publish: common.PublishOption = None,
    catch_up_port: common.CatchUpPortOption = None,
    http: common.HttpOption = None,
    keys: common.KeysOption = None,
    state: common.StateOption = None,
    device: common.DeviceOption = Device.AUTO,
    weights: common.WeightsOption = None,
    fps: common.FpsOption = defaults.FPS,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
    ray: common.RayOption = None,
) -> None:
    """Process every frame of recordings, as fast as possible, into tracks and alerts."""
    with lasting():
        from pipeline import workers
        from pipeline.access import plan_access
        from pipeline.outlets import open_outlets
        from pipeline.replay import Replayer
        from pipeline.site import Site

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that files are closed whole
    if ray and (publish or http):
        raise InputError("--ray: results come only as files; leave out --publish and --http")
    access = plan_access(publish, catch_up_port, http, keys)
    batch, replayer = common.Batch(), Replayer(fps, search_interval, video)
    recordings = batch.recordings(paths)
    if not recordings:
        batch.exit_if_any_failed()
    with ExitStack() as stack:
        results: Iterator[Callable[[], Totals]]
        if ray:
            stack.enter_context(workers.joined_cluster(ray))
            parcels = workers.on_cluster(replayer.pack, recordings, device, weights or [])
            results = (partial(_unpack, each, out) for each in parcels)
        else:
            models = common.load_models(device, weights)
            state = state or Path(stack.enter_context(TemporaryDirectory(prefix="irwatch-")))
            outlets = stack.enter_context(open_outlets(Site(), access, state, replay=True))
            results = workers.here(
                partial(replayer.write, out=out, outlets=outlets), recordings, models
            )
        common.make_folder(out)
        for recording, result in zip(recordings, results, strict=True):
            with batch.attempt():
                totals = result()
                rate = totals.frames / totals.seconds
                summary = f"{totals.frames} frames at {rate:.0f} a second; alerts: {totals.alerts}"
                common.log.info("%s: %s", recording.name, summary)
    batch.exit_if_any_failed()
