"""`irwatch eval`."""

import json
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.backends import Device
from pipeline import defaults
from pipeline.cli import common

if TYPE_CHECKING:
    from pipeline.evaluation.outcome import Outcome
    from sources.recordings import Recording


def _print_confusion(rows: dict[str, dict[str, int]], indent: str) -> None:
    print(f"{indent:<14}" + "".join(f"{column:>11}" for column in next(iter(rows.values()))))
    for name, counts in rows.items():
        print(f"{indent + name:<14}" + "".join(f"{count:>11}" for count in counts.values()))


def _print_measures(measures: dict[str, object], indent: str = "") -> None:
    for name, value in measures.items():
        if isinstance(value, dict):
            print(f"{indent}{name}")
            show = _print_confusion if name.endswith("confusion") else _print_measures
            show(value, indent + "  ")
            continue
        if isinstance(value, list):
            value = ", ".join(value) or None
        shown = "-" if value is None else f"{value:.4g}" if isinstance(value, float) else value
        print(f"{indent + name:<32} {shown}")


def _gather(
    recordings: list["Recording"],
    results: Iterator[Callable[[], "Outcome"]],
    batch: common.Batch,
    out: Path | None,
) -> tuple[list["Outcome"], list["Outcome"]]:
    """The outcomes of the Halmstad clips, and of the labelled Anti-UAV sequences."""
    from pipeline.evaluation.antiuav import answer
    from sources.datasets.antiuav import write_results
    from sources.datasets.clips import is_halmstad

    clips: list[Outcome] = []
    sequences: list[Outcome] = []
    for recording, result in zip(common.with_progress(recordings, "scoring"), results, strict=True):
        with batch.attempt():
            outcome = result()
            if out:
                write_results(out / f"{recording.name}.txt", list(map(answer, outcome.lines)))
            if outcome.labels:
                (clips if is_halmstad(recording) else sequences).append(outcome)
    return clips, sequences


def evaluate(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Halmstad clips, Anti-UAV sequences, or labelled stills."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write Anti-UAV result files here.")
    ] = None,
    report_path: Annotated[
        Path | None,
        typer.Option(
            "--report", metavar="FILE.html", help="Write a page of measures and worst failures."
        ),
    ] = None,
    device: common.DeviceOption = Device.AUTO,
    weights: common.WeightsOption = None,
    fps: common.FpsOption = defaults.FPS,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
    ray: common.RayOption = None,
) -> None:
    """Score the pipeline against labelled data."""
    from detectors.measures import score_stills
    from pipeline import workers
    from pipeline.evaluation.antiuav import score_antiuav
    from pipeline.evaluation.halmstad import score_halmstad
    from pipeline.evaluation.outcome import evaluate_recording
    from sources.datasets import open_stills

    batch = common.Batch()
    still_sets = {path: open_stills(path, "test") for path in paths}
    recordings = batch.recordings([path for path in paths if still_sets[path] is None])
    if not recordings:
        batch.exit_if_any_failed()
    if out:
        common.make_folder(out)
    report = None
    if report_path:
        from pipeline.evaluation.report import Report

        report = Report(report_path, recordings, fps)
    models = cache(partial(common.load_models, device, weights))
    job = partial(
        evaluate_recording, fps=fps, search_interval=search_interval, needs_labels=not out
    )
    with workers.joined_cluster(ray) if ray else nullcontext():
        if ray:
            results = workers.on_cluster(job, recordings, device, weights or [])
        else:
            results = workers.here(job, recordings, models())
        clips, sequences = _gather(recordings, results, batch, out)
    measures = score_halmstad(clips) if clips else {}
    measures |= score_antiuav(sequences) if sequences else {}
    if stills := [each for each in still_sets.values() if each is not None]:
        with batch.attempt():
            measures |= score_stills(models(), common.with_progress(chain(*stills), "scoring"))
    if as_json and measures:
        print(json.dumps(measures))
    else:
        _print_measures(measures)
    if report and measures:
        settings = {
            "Inputs": ", ".join(map(str, paths)),
            "Weights": ", ".join(each.name for each in weights or []) or "the shipped ones",
            "Search interval": f"{search_interval:g} s",
        }
        report.write(measures, clips, sequences, settings)
    elif report:
        common.log.warning("%s: not written, because nothing was scored", report_path)
    batch.exit_if_any_failed()
