"""Runs a job on each recording, here or on a Ray cluster, and gives the results in order."""

import logging
import os
import socket
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from detectors.backends import Device
from detectors.models import Models
from pipeline.addresses import parse_address
from sources.errors import InputError
from sources.recordings import Recording

Result = TypeVar("Result")
Job = Callable[[Recording, Models], Result]

_RETRIES = 3  # of a recording whose worker died
_AHEAD = 4  # recordings for each CPU, so that finished results do not pile up
_CONNECT_SECONDS = 5

log = logging.getLogger("irwatch")


def here(
    job: Job[Result], recordings: Sequence[Recording], models: Models
) -> Iterator[Callable[[], Result]]:
    """Calling an item gives its recording's result, or raises its `InputError`."""
    return (partial(job, recording, models) for recording in recordings)


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    """Never starts one."""
    if address != "auto":
        example = "HOST:6379, or auto"
        head = parse_address(address, "tcp", "--ray", example)
        try:  # Ray itself would keep trying for minutes
            socket.create_connection((head.host, head.port), _CONNECT_SECONDS).close()
        except OSError as error:
            raise InputError(f"--ray {address}: no cluster answers; check its address") from error
        address = str(head)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    with redirect_stdout(sys.stderr):  # Ray prints its notices, which would spoil --json
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError) as error:
            raise InputError(f"--ray {address}: {str(error).splitlines()[0]}") from error
        log.info("on a Ray cluster of %d CPUs", ray.cluster_resources().get("CPU", 0))
        try:
            yield
        finally:
            ray.shutdown()


@cache
def _models(device: Device, weights: tuple[Path, ...]) -> Models:
    return Models.load(device, weights, threads=1)  # each CPU has a worker


def _work(
    job: Job[Result], recording: Recording, device: Device, weights: tuple[Path, ...]
) -> Result | InputError:
    if not recording.path.exists():
        node = socket.gethostname()
        return InputError(f"{recording.path}: not on {node}; mount it at this path on every node")
    try:
        return job(recording, _models(device, weights))
    except InputError as error:  # raised, it would come back inside a traceback
        return error


def _result(task: Any, recording: Recording) -> Any:
    import ray

    try:
        result = ray.get(task)
    except ray.exceptions.RayError as error:
        reason = str(error).strip().splitlines()[-1]
        raise InputError(f"{recording.path}: failed on the cluster: {reason}") from error
    if isinstance(result, InputError):
        raise result
    return result


def on_cluster(
    job: Job[Result], recordings: Sequence[Recording], device: Device, weights: Sequence[Path]
) -> Iterator[Callable[[], Result]]:
    """As `here`, within `joined_cluster`."""
    import ray

    gpus = int(device is Device.CUDA)
    if gpus and not ray.cluster_resources().get("GPU"):
        raise InputError("--device cuda: the cluster has no GPU; use --device cpu")
    work = ray.remote(num_gpus=gpus, max_retries=_RETRIES)(_work)
    settings = (device if gpus else Device.CPU), tuple(each.absolute() for each in weights)
    ahead = _AHEAD * max(1, int(ray.cluster_resources().get("CPU", 1)))
    waiting: deque[Callable[[], Result]] = deque()
    for each in recordings:
        labels = each.label_path and each.label_path.absolute()
        task = work.remote(
            job, replace(each, path=each.path.absolute(), label_path=labels), *settings
        )
        waiting.append(partial(_result, task, each))
        if len(waiting) == ahead:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
