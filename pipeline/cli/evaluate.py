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

Outcomes = tuple[list["Outcome"], list["Outcome"]]


def _print_confusion(rows: dict[str, dict[str, int]], indent: str) -> None:
    print(f"{indent:<14}" + "".join(f"{column:>11}" for column in next(iter(rows.values()))))
    for name, counts in rows.items():
        print(f"{indent + name:<14}" + "".join(f"{count:>11}" for count in counts.values()))


def _shown(value: object) -> str:
    if isinstance(value, list):
        value = ", ".join(value) or None
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _print_measures(measures: dict[str, object], indent: str = "") -> None:
    for name, value in measures.items():
        if isinstance(value, dict):
            print(f"{indent}{name}")
            show = _print_confusion if name.endswith("confusion") else _print_measures
            show(value, indent + "  ")
        else:
            print(f"{indent + name:<32} {_shown(value)}")


def _print_comparison(baseline: dict[str, object], measures: dict[str, object]) -> None:
    print(f"{'':<32}{'baseline':>10}{'new':>10}")
    for name, value in measures.items():
        if not isinstance(value, dict | list):
            print(f"{name:<32}{_shown(baseline.get(name)):>10}{_shown(value):>10}")


def _gather(
    recordings: list["Recording"],
    results: Iterator[Callable[[], "Outcome"]],
    batch: common.Batch,
    out: Path | None,
) -> Outcomes:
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
            metavar="PATH...",
            help="Halmstad clips, Anti-UAV sequences, labelled stills, or a site's data set.",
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
    baseline: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Weights to compare with. For a site's data set, the default is the shipped ones.",
        ),
    ] = None,
    fps: common.FpsOption = defaults.FPS,
    search_interval: common.SearchIntervalOption = defaults.SEARCH_INTERVAL,
    ray: common.RayOption = None,
) -> None:
    """Score the pipeline against labelled data."""
    from detectors.measures import score_stills
    from pipeline import workers
    from pipeline.adaptation.scores import held_out_excerpts, score_site
    from pipeline.evaluation.antiuav import score_antiuav
    from pipeline.evaluation.halmstad import score_halmstad
    from pipeline.evaluation.outcome import evaluate_recording
    from sources.datasets import open_stills
    from sources.datasets.site import is_site_data

    batch = common.Batch()
    sites = [path for path in paths if is_site_data(path)]
    excerpts = [excerpt for path in sites for excerpt in held_out_excerpts(path)]
    still_sets = [path for path in paths if path not in sites and open_stills(path, "test")]
    recordings = batch.recordings([path for path in paths if path not in sites + still_sets])
    if not recordings:
        batch.exit_if_any_failed()
    if out:
        common.make_folder(out)
    report = None
    if report_path:
        from pipeline.evaluation.report import Report

        report = Report(report_path, recordings, fps)
    job = partial(
        evaluate_recording, fps=fps, search_interval=search_interval, needs_labels=not out
    )

    def score(files: list[Path], out: Path | None) -> tuple[dict[str, object], Outcomes]:
        models = cache(partial(common.load_models, device, files))
        if ray:
            results = workers.on_cluster(job, recordings, device, files)
        else:
            results = workers.here(job, recordings, models())
        clips, sequences = _gather(recordings, results, batch, out)
        measures = score_halmstad(clips) if clips else {}
        measures |= score_antiuav(sequences) if sequences else {}
        if still_sets:
            with batch.attempt():
                stills = chain(*(open_stills(path, "test") or () for path in still_sets))
                measures |= score_stills(models(), common.with_progress(stills, "scoring"))
        if excerpts:
            with batch.attempt():
                shown = common.with_progress(excerpts, "scoring")
                measures |= score_site(shown, models(), search_interval)
        return measures, (clips, sequences)

    with workers.joined_cluster(ray) if ray else nullcontext():
        measures, outcomes = score(weights or [], out)
        compares = measures and (baseline or (sites and weights))
        before = score(baseline or [], None)[0] if compares else {}
    if as_json and measures:
        print(json.dumps(measures | ({"baseline": before} if before else {})))
    elif before:
        _print_comparison(before, measures)
    else:
        _print_measures(measures)
    if report and (any(outcomes) or "images" in measures):
        settings = {
            "Inputs": ", ".join(map(str, paths)),
            "Weights": ", ".join(each.name for each in weights or []) or "the shipped ones",
            "Search interval": f"{search_interval:g} s",
        }
        report.write(measures, *outcomes, settings)
    elif report:
        why = "a site's data set has no report" if measures else "nothing was scored"
        common.log.warning("%s: not written, because %s", report_path, why)
    batch.exit_if_any_failed()
