"""`irwatch make-dataset`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_state_path

from detectors.backends import Device
from pipeline.cli import common
from pipeline.cli.common import log

if TYPE_CHECKING:
    from sources.datasets.site import Description


def _count_verdicts(excerpts: Sequence["Description"], split: str) -> str:
    alerts = [alert for each in excerpts if each.split == split for alert in each.alerts]
    counts = Counter({alert.alert_id: alert.verdict for alert in alerts if alert.verdict}.values())
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()) or "none"


def make_dataset(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the data set.")],
    config: common.ConfigOption = None,
    state: common.StateOption = None,
    hold_out: Annotated[
        float,
        typer.Option(min=0, max=0.5, metavar="SHARE", help="Of the alerts, kept for `eval`."),
    ] = 0.25,
    latest: Annotated[
        int, typer.Option(min=1, max=10_000, help="The most alerts with verdicts to take.")
    ] = 100,
    device: Annotated[Device | None, common.DEVICE] = None,
    weights: common.WeightsOption = None,
) -> None:
    """Turn the console's verdicts and clips into a data set and a recipe for fine-tuning.

    It only reads the state folder, so irwatch can go on running.
    """
    from pipeline.adaptation.cases import read_cases
    from pipeline.adaptation.dataset import RECIPE, Writer, staged
    from pipeline.site import Site, WatchSettings, load_site

    if not hold_out >= 0:
        raise typer.BadParameter("not a number", param_hint="--hold-out")
    site = load_site(config) if config else Site()
    state = state or site.state or user_state_path("irwatch")
    keys = set(WatchSettings.model_fields) - {"pose"}
    watches = {name: camera.model_dump(include=keys) for name, camera in site.cameras.items()}
    cases = read_cases(state, latest)
    with staged(out, state) as folder:
        models = common.load_models(device or site.device, weights or site.weights)
        writer = Writer(folder, cases)
        for clip in common.with_progress(writer.clips, "copying"):
            writer.copy(clip, models)
        excerpts = writer.finish(hold_out, watches)
    log.info("alerts to train on: %s", _count_verdicts(excerpts, "train"))
    log.info("alerts held out: %s", _count_verdicts(excerpts, "test"))
    log.info("wrote %s; next: irwatch train %s --out DIR", out, shlex.quote(str(out / RECIPE)))
