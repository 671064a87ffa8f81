"""`irwatch train` and `irwatch export`."""

import logging
from collections import deque
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.backends import Device, resolve_device
from detectors.weights import load_weights
from pipeline.cli import common
from pipeline.cli.common import log

if TYPE_CHECKING:
    from detectors.training.recipe import Recipe

_LOSS_STEPS = 100  # the loss shown is the mean of this many, and is logged this often


def _train_flight(recipe: "Recipe", data: Path, out: Path) -> None:
    from detectors.training.flight_fit import fit, read_examples
    from detectors.training.loop import WEIGHTS

    common.make_folder(out)
    loss = fit(recipe, common.with_progress(read_examples(recipe, data), "reading"), out / WEIGHTS)
    log.info("wrote %s, with a loss of %.3f; it needs no export", out / WEIGHTS, loss)


def train(
    recipe_path: Annotated[
        Path, typer.Argument(metavar="RECIPE", help="A YAML file, such as those in configs/.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Receives the weights. A run there is resumed.")
    ],
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder that the recipe's paths are under: this one, or a site recipe's own.",
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe's.")] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from these, not from random ones.")
    ] = None,
    teacher: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A detector to learn from, beside the labels."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Processes that make pictures. With a GPU, the spare cores."),
    ] = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Train the detector, the mask refiner or the flight classifier from a recipe."""
    from detectors.training.recipe import Recipe
    from sources.settings import load_settings

    recipe = load_settings(recipe_path, Recipe)
    recipe.steps = steps or recipe.steps
    data = data or (recipe_path.parent if recipe.adapt else Path())
    if recipe.network == "flight":
        if weights or teacher:
            option = "--weights" if weights else "--teacher"
            raise typer.BadParameter("the flight classifier starts afresh", param_hint=option)
        return _train_flight(recipe, data, out)
    start, taught_by = (load_weights(path) if path else None for path in (weights, teacher))
    device = resolve_device(device)

    from detectors.training import team
    from detectors.training.adapting import AdaptingRun
    from detectors.training.choosing import keep_best
    from detectors.training.corpus import Corpus
    from detectors.training.loop import WEIGHTS, Run
    from detectors.training.site_corpus import SiteCorpus

    common.make_folder(out)
    with team.joined(device.value) as place, common.progress_bar() as bar:
        if not (first := team.rank() == 0):  # it speaks for all
            log.setLevel(logging.WARNING)
            bar.stop()
        run = (AdaptingRun if recipe.adapt else Run)(recipe, out, place, start, taught_by)
        log.info("%s on %s, from step %d of %d", recipe.network, device, run.step, run.steps)
        corpus = (SiteCorpus if recipe.adapt else Corpus)(recipe.data, data, run.recipe.motion)
        if workers is None:
            workers = team.spare_cores() if device is Device.CUDA else 0
        losses: deque[float] = deque(maxlen=_LOSS_STEPS)
        task = bar.add_task("training", total=run.steps, completed=run.step)
        for loss in run.train(corpus, common.stop_on_signals(), workers):
            losses.append(loss)
            shown = f"loss {fmean(losses):.3f}"
            bar.update(task, total=run.steps, completed=run.step, description=shown)
            if bar.disable and run.step % _LOSS_STEPS == 0:
                log.info("step %d: loss %.3f", run.step, fmean(losses))
        if run.step == run.steps and not team.rank():
            keep_best(out, corpus.held_out, device)
    if run.step < run.steps:
        log.info("stopped at step %d; run the same command to go on", run.step)
        raise typer.Exit(1)
    if not recipe.adapt:
        log.info("wrote %s; `irwatch export` prepares it for the CPU", out / WEIGHTS)
    elif first:
        export(out / WEIGHTS, out / WEIGHTS)
        log.info("compare it with `irwatch eval`, then name it under `weights` in the site file")


def export(
    weights: Annotated[Path, typer.Argument(metavar="WEIGHTS", help="From `irwatch train`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .safetensors file to write.")],
) -> None:
    """Fold and convert trained weights for the CPU runtime, and check the result."""
    trained = load_weights(weights)
    if out.suffix != ".safetensors":
        raise typer.BadParameter("give a file name that ends in .safetensors", param_hint="--out")

    import onnx  # noqa: F401 - torch's exporter needs it, and hides its absence in another error

    from detectors import export as exporter

    try:
        difference = exporter.export(trained, out)
    except exporter.ExportError as error:
        log.error("%s", error)
        raise typer.Exit(1) from error
    log.info("wrote %s; it is within %.1e of the torch network", out, difference)
