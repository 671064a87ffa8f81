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


def _print_measures(measures: dict[str, object], indent: str = "") -> None:
    for name, value in measures.items():
        if isinstance(value, dict):
            print(f"{indent}{name}")
            _print_measures(value, indent + "  ")
            continue
        if isinstance(value, list):
            value = ", ".join(value) or None
        shown = "-" if value is None else f"{value:.4g}" if isinstance(value, float) else value
        print(f"{indent + name:<32} {shown}")


def _score_recordings(
    recordings: list["Recording"],
    results: Iterator[Callable[[], "Outcome"]],
    batch: common.Batch,
    out: Path | None,
) -> dict[str, object]:
    from pipeline.evaluation.antiuav import answer, score_antiuav
    from pipeline.evaluation.halmstad import score_halmstad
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
    return (score_halmstad(clips) if clips else {}) | (
        score_antiuav(sequences) if sequences else {}
    )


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
    device: common.DeviceOption = Device.AUTO,
    weights: common.WeightsOption = None,
    fps: common.FpsOption = defaults.FPS,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
    ray: common.RayOption = None,
) -> None:
    """Score the pipeline against labelled data."""
    from detectors.measures import score_stills
    from pipeline import workers
    from pipeline.evaluation.outcome import evaluate_recording
    from sources.datasets import open_stills

    batch = common.Batch()
    still_sets = {path: open_stills(path, "test") for path in paths}
    recordings = batch.recordings([path for path in paths if still_sets[path] is None])
    if not recordings:
        batch.exit_if_any_failed()
    models = cache(partial(common.load_models, device, weights))
    job = partial(
        evaluate_recording, fps=fps, search_interval=search_interval, needs_labels=not out
    )
    with workers.joined_cluster(ray) if ray else nullcontext():
        if ray:
            results = workers.on_cluster(job, recordings, device, weights or [])
        else:
            results = workers.here(job, recordings, models())
        if out:
            common.make_folder(out)
        measures = _score_recordings(recordings, results, batch, out)
    if stills := [each for each in still_sets.values() if each is not None]:
        with batch.attempt():
            measures |= score_stills(models(), common.with_progress(chain(*stills), "scoring"))
    if as_json and measures:
        print(json.dumps(measures))
    else:
        _print_measures(measures)
    batch.exit_if_any_failed()
