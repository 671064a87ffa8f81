"""The torch runtime: for CUDA, and for weights that have not been exported.

Started work waits in a queue. The first collection runs all of it, in batches by size, so the
frames of many cameras share one upload and one pass of the network.
"""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from detectors.backends import Pending, Result
from detectors.backends.cuda_graphs import Recorder, Run
from detectors.backends.torch_stage import BoxStage, MaskStage, Place, Stage
from detectors.candidates import candidates
from detectors.crops import Crop
from detectors.detections import Detections
from detectors.networks import load_network
from detectors.networks.layers import fold
from detectors.presets import DetectorShape
from detectors.weights import Weights
from sources import MAX_SIDE
from sources.frame import Image

Size = tuple[int, int]

_BATCHES = (1, 4, 16, 64)
_BATCH_PIXELS = 16 * 640 * 512
_STAGING_BYTES = 2 * MAX_SIDE**2  # the largest frame and its background
_MAX_QUEUED = 1024  # crops
_MAX_RECORDED_SIZES = 12  # further sizes run without graphs
_RUNS_BEFORE_RECORDING = 20  # of a size that was not prepared: it is then a video, not a still
_MAX_COUNTED_SIZES = 256

# Recording a graph excludes all other work of the process on its stream and its memory.
_device_turn = threading.RLock()


def batch_sizes(size: Size) -> list[int]:
    return [batch for batch in _BATCHES if batch == 1 or batch * math.prod(size) <= _BATCH_PIXELS]


def batches(count: int, sizes: Sequence[int]) -> Iterator[int]:
    """Batches that hold `count` crops, none of them more than half empty."""
    while count > 0:
        yield (batch := max(size for size in sizes if size <= 2 * count))
        count -= batch


def _span(starts: list[float], ends: list[float], side: int) -> slice:
    """The pixels along one side of a picture that some crops read. Never empty."""
    first = min(max(math.floor(min(starts)) - 1, 0), side - 1)
    return slice(first, min(max(math.ceil(max(ends)) + 1, first + 1), side))


def _boxes(min_score: float, rows: np.ndarray) -> Detections:
    kept = rows[rows[:, 0] >= min_score]
    return candidates(kept[:, 1:5], kept[:, 5:])


@dataclass
class _Job:
    read: Callable[[np.ndarray], Any]  # copies one crop's result out of the download
    results: list[Any] = field(default_factory=list)
    error: Exception | None = None


class TorchBackend:
    def __init__(self, weights: Weights, device: str, half: bool) -> None:
        self.header, on_gpu = weights.header, device == "cuda"
        place = torch.cuda.get_device_name() if on_gpu else "the CPU"
        self.description = f"torch on {place}, {'float16' if half else 'float32'}"
        network = fold(load_network(weights)).to(torch.float16 if half else torch.float32)
        with _device_turn:
            self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._staging = torch.empty(_STAGING_BYTES, dtype=torch.uint8, pin_memory=on_gpu)
            self._pixels = self._staging.to(device)  # on the CPU, the same memory
            self._recorder = Recorder() if on_gpu else None
        self._staged = 0  # bytes
        self._queue: list[tuple[Size, Place, _Job]] = []
        self._graphs: dict[Size, tuple[Stage, dict[int, Run]]] = {}  # a graph reads its stage
        self._eager_runs: Counter[Size] = Counter()

    def _stage(self, size: Size) -> Stage:
        shape = self.header.image_shape
        kind = BoxStage if isinstance(shape, DetectorShape) else MaskStage
        return kind(self._network, self._pixels, (shape.channels, *size))

    def prepare(self, height: int, width: int) -> None:
        size = height, width
        with _device_turn:
            if self._recorder and size not in self._graphs and self._has_room():
                stage = self._stage(size)
                largest_first = reversed(batch_sizes(size))  # the others then reuse its memory
                runs = {batch: self._recorder.record(stage, batch) for batch in largest_first}
                self._graphs[size] = stage, runs

    def _has_room(self) -> bool:
        return len(self._graphs) < _MAX_RECORDED_SIZES

    def detect(
        self, planes: Sequence[Image], crops: Sequence[Crop], min_score: float
    ) -> Pending[list[Detections]]:
        return self._start(planes, crops, partial(_boxes, min_score))

    def segment(self, image: Image, crops: Sequence[Crop]) -> Pending[list[np.ndarray]]:
        return self._start([image], crops, np.copy)

    def _start(
        self, planes: Sequence[Image], crops: Sequence[Crop], read: Callable[[np.ndarray], Result]
    ) -> Pending[list[Result]]:
        """Stages the part of the picture that holds the crops; the device gathers them from it."""
        tops, lefts = [crop.top for crop in crops], [crop.left for crop in crops]
        rows = _span(tops, [crop.bottom for crop in crops], planes[0].shape[0])
        columns = _span(lefts, [crop.right for crop in crops], planes[0].shape[1])
        height, width = rows.stop - rows.start, columns.stop - columns.start
        length, job = len(planes) * height * width, _Job(read)
        with _device_turn:
            if self._staged + length > _STAGING_BYTES or len(self._queue) >= _MAX_QUEUED:
                self._run_queue()
            room = self._staging.numpy()[self._staged : self._staged + length]
            parts = [plane[rows, columns] for plane in planes]
            np.stack(parts, out=room.reshape(len(planes), height, width))
            for crop in crops:
                left, top = crop.left - columns.start, crop.top - rows.start
                place = Place(self._staged, width, height, left, top, crop.step)
                self._queue.append(((crop.height, crop.width), place, job))
            self._staged += length

        def collect() -> list[Result]:
            with _device_turn:
                if len(job.results) < len(crops) and not job.error:
                    self._run_queue()
            if job.error:
                raise job.error
            return job.results

        return collect

    def _run_queue(self) -> None:
        by_size = defaultdict(list)
        for size, place, job in self._queue:
            by_size[size].append((place, job))
        if self._pixels is not self._staging:
            self._pixels[: self._staged].copy_(self._staging[: self._staged], non_blocking=True)
        self._queue, self._staged = [], 0
        for size, waiting in by_size.items():
            try:
                self._run_size(size, waiting)
            except Exception as error:  # such as no memory for one camera's huge frames
                for _, job in waiting:
                    job.error = error

    def _run_size(self, size: Size, waiting: list[tuple[Place, _Job]]) -> None:
        if size not in self._graphs:
            if len(self._eager_runs) > _MAX_COUNTED_SIZES:
                self._eager_runs.clear()
            self._eager_runs[size] += 1
            if self._eager_runs[size] == _RUNS_BEFORE_RECORDING:
                self.prepare(*size)
        stage, runs = self._graphs.get(size) or (self._stage(size), {})
        for batch in batches(len(waiting), batch_sizes(size)):
            now, waiting = waiting[:batch], waiting[batch:]
            places = np.array([place for place, _ in now] + [Place()] * (batch - len(now)), float)
            if runs:
                results = runs[batch](places)
            else:
                results = stage(torch.from_numpy(places).to(self._pixels.device)).cpu().numpy()
            for (_, job), result in zip(now, results, strict=False):
                job.results.append(job.read(result))

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        with _device_turn:
            batch = torch.tensor(images).to(next(self._network.parameters()))
            return tuple(output.float().cpu().numpy() for output in self._network(batch))
