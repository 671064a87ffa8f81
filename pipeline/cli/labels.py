"""`irwatch refine-labels`."""

import hashlib
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.backends import Device, open_backend, resolve_device
from detectors.weights import SHIPPED_SEGMENTER, load_weights
from pipeline.cli import common
from pipeline.cli.common import log
from sources.errors import InputError

if TYPE_CHECKING:
    from detectors.labelling.sam import TiledSam

_LOG_STILLS = 1000  # without a terminal, progress is logged this often


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"


def _open_sam(checkpoint: Path | None, device: Device) -> tuple["TiledSam", Path]:
    from detectors.labelling.checkpoint import fetch, load_sam
    from detectors.labelling.sam import TiledSam

    checkpoint = checkpoint or fetch()
    sam = TiledSam(load_sam(checkpoint), device.value)
    log.info("SAM: %s on %s", checkpoint, sam.description)
    return sam, checkpoint


def refine_labels(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Labelled clips or still-image sets.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Receives the labels. A run there is resumed.")
    ],
    every: Annotated[
        int, typer.Option(min=1, metavar="N", help="Label every Nth frame of a clip.")
    ] = 1,
    sam_every: Annotated[
        int,
        typer.Option(
            min=0,
            metavar="N",
            help="SAM takes every Nth labelled image, and ARFC-WAHNet the rest; 0 is no SAM.",
        ),
    ] = 1,
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="SAM's. By default, facebook/sam-vit-base is fetched."),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="ARFC-WAHNet's, in place of the shipped.")
    ] = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Tighten a data set's boxes, and add masks, with SAM and ARFC-WAHNet."""
    from detectors.labelling.labeller import Labeller
    from detectors.labelling.output import SHEET, check_apart, open_output
    from detectors.labelling.run import Run, read_stills

    check_apart(out, paths)
    if checkpoint and not sam_every:
        raise typer.BadParameter("is not used with --sam-every 0", param_hint="--checkpoint")
    arfc = load_weights(weights or SHIPPED_SEGMENTER)
    if arfc.header.shape.network != "arfc-wahnet":
        raise InputError(f"{arfc.path}: a detector's weights; give --weights ARFC-WAHNet's")
    device = resolve_device(device)
    stills = read_stills(paths, every)
    stills = chain([next(stills)], stills)  # a wrong path shows before the download
    common.make_folder(out)
    settings: dict[str, str | int] = {"every": every, "sam-every": sam_every}
    settings["weights"] = _digest(arfc.path)
    sam = None
    if sam_every:
        sam, checkpoint = _open_sam(checkpoint, device)
        settings["checkpoint"] = _digest(checkpoint)
    # One small crop at a time gains nothing from more threads.
    labeller = Labeller(open_backend(arfc, device, threads=1), sam)

    with open_output(out, settings) as output, common.progress_bar() as bar:
        if output.earlier:
            log.info("resuming: %d images are done", len(output.earlier))
        run, stop = Run(labeller, output, sam_every), common.stop_on_signals()
        task = bar.add_task("labelling", total=None)
        for count, _ in enumerate(run.label(stills), start=1):
            bar.advance(task)
            if bar.disable and count % _LOG_STILLS == 0:
                log.info("%d images: %s", count, _listed(run.methods))
            if stop.is_set():
                run.draw_sheet()
                log.info("stopped; run the same command to go on")
                raise typer.Exit(1)
        run.draw_sheet()
    log.info("targets: %s", _listed(run.methods))
    if sam:
        log.info("SAM's masks refused: %s", _listed(run.sam_refusals))
    log.info("wrote %s, model-labelled; look over %s", output.path, out / SHEET)
