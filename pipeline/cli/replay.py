"""`irwatch replay`."""

import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from detectors.backends import Device
from pipeline import defaults
from pipeline.cli import common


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
) -> None:
    """Process every frame of recordings, as fast as possible, into tracks and alerts."""
    from pipeline.access import plan_access
    from pipeline.camera import CameraPipeline
    from pipeline.outlets import open_outlets
    from pipeline.replay import replay as replay_frames
    from pipeline.site import Site

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that files are closed whole
    access = plan_access(publish, catch_up_port, http, keys)
    batch = common.Batch()
    recordings = batch.recordings(paths)
    if not recordings:
        batch.exit_if_any_failed()
    models = common.load_models(device, weights)
    common.make_folder(out)
    with (
        TemporaryDirectory(prefix="irwatch-") as scratch,
        open_outlets(Site(), access, state or Path(scratch), replay=True) as outlets,
    ):
        for recording in recordings:
            with batch.attempt():
                pipeline = CameraPipeline(recording.name, models, search_interval)
                started = time.perf_counter()
                totals = replay_frames(recording.frames(fps), pipeline, out, video, outlets)
                rate = totals.frames / (time.perf_counter() - started)
                summary = f"{totals.frames} frames at {rate:.0f} a second; alerts: {totals.alerts}"
                common.log.info("%s: %s", recording.name, summary)
    batch.exit_if_any_failed()
