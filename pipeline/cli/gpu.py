"""`irwatch check-gpu`."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

from detectors.backends import Device, resolve_device
from pipeline.cli import common
from sources import MAX_SIDE

_CAMERAS = (1, 4, 16, 32)
_SCENES = 4
_ODD_SIZE = (333, 201)  # not prepared, so it is checked without graphs, and with padding
_LEAST_SIDE = 192


def _check_networks(
    device: Device, paths: Sequence[Path], size: tuple[int, int], cameras: Sequence[int]
) -> dict[str, Any]:
    import torch

    from detectors.backends import comparison
    from detectors.backends.eager import EagerBackend
    from detectors.backends.pytorch import TorchBackend
    from detectors.models import Models

    on_gpu = device is Device.CUDA
    stage = Models.on(lambda weights: TorchBackend(weights, device.value, half=on_gpu), paths)
    eager = Models.on(lambda weights: EagerBackend(weights, device.value), paths)
    # On a GPU, PyTorch's float32 convolutions round to 10 bits.
    exact = Models.on(lambda weights: EagerBackend(weights, "cpu"), paths) if on_gpu else eager
    scenes = [comparison.Scene.simulated(seed, *size) for seed in range(_SCENES)]
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as feed:  # as a camera's own thread would
        feed.submit(stage.warm_up, [scenes[0].image.shape]).result()
    warm_up = time.perf_counter() - started
    common.log.info("%s; ready in %.1f s", stage.description, warm_up)
    mixed = [*scenes, comparison.Scene.simulated(_SCENES, *_ODD_SIZE)]
    differences = comparison.largest_differences(stage, exact, mixed, [*cameras, len(mixed)])
    timings = [
        {
            "work": work,
            "cameras": count,
            "stage_ms": 1e3 * comparison.round_seconds(stage, work, scenes, count),
            "eager_ms": 1e3 * comparison.round_seconds(eager, work, scenes, count),
        }
        for work in comparison.WORK
        for count in cameras
    ]
    return {
        "device": stage.detector.backend.description,
        "torch": torch.__version__,
        "size": "{}x{}".format(*size),
        "warm_up_seconds": warm_up,
        "gpu_megabytes": torch.cuda.max_memory_reserved() / 1e6 if on_gpu else None,
        "agrees": all(differences[key] <= most for key, most in comparison.TOLERANCES.items()),
        "differences": differences,
        "tolerances": comparison.TOLERANCES,
        "timings": timings,
    }


def _print(report: dict[str, Any]) -> None:
    print(f"{report['device']}; {report['size']}, two targets a camera\n")
    print("work    cameras  stage ms  eager ms  speed-up")
    for row in report["timings"]:
        line = "{work:7} {cameras:7} {stage_ms:9.2f} {eager_ms:9.2f} {0:8.1f}x"
        print(line.format(row["eager_ms"] / row["stage_ms"], **row))
    print()
    for row in report["decoding"]:
        software, gpu = (
            "{ms:.2f} ms a frame ({cpu_ms:.2f} of CPU)".format(**each) if each else "not available"
            for each in (row["software"], row["gpu"])
        )
        verdict = "" if row["agrees"] else "; THE FRAMES DIFFER"
        print(f"decoding {row['size']}: software {software}; GPU {gpu}{verdict}")
    for key, difference in report["differences"].items():
        print(f"{key}: differs by {difference:.3g}, of {report['tolerances'][key]:g} allowed")
    print("ok: the results agree" if report["agrees"] else "FAILED: results differ; use the CPU")


def check_gpu(
    device: Annotated[Device, typer.Option(help="cpu runs the same code there.")] = Device.CUDA,
    weights: common.WeightsOption = None,
    cameras: Annotated[
        list[int] | None, typer.Option(min=1, max=256, help="By default 1, 4, 16 and 32.")
    ] = None,
    width: Annotated[int, typer.Option(min=_LEAST_SIDE, max=MAX_SIDE)] = 640,
    height: Annotated[int, typer.Option(min=_LEAST_SIDE, max=MAX_SIDE)] = 512,
    decoding: Annotated[bool, typer.Option(help="Check the GPU's video decoder too.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Check the GPU stage against float32 PyTorch, and time it beside eager PyTorch."""
    size = width, height
    report = _check_networks(resolve_device(device), weights or [], size, cameras or _CAMERAS)
    report["decoding"] = []
    if decoding:
        from pipeline.decoder_check import compare_decoders

        sizes = [each for each in (size, (2 * width, 2 * height)) if max(each) <= MAX_SIDE]
        report["decoding"] = [compare_decoders(*each) for each in sizes]
    report["agrees"] &= all(row["agrees"] for row in report["decoding"])
    if as_json:
        print(json.dumps(report))
    else:
        _print(report)
    if not report["agrees"]:
        raise typer.Exit(1)
