"""A compiled network's requests, which run on OpenVINO's own threads, without Python's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from detectors.backends import Pending, Result
from detectors.crops import Crop
from sources.frame import Image

_POOL_PIXELS = 8 * 640 * 512
_POOL_LIMITS = (4, 64)  # requests


class _Request:
    def __init__(self, compiled: Any) -> None:
        self.handle = compiled.create_infer_request()
        self.planes: np.ndarray = self.handle.get_input_tensor().data[0]
        self.outputs: list[np.ndarray] = [each.data[0] for each in self.handle.output_tensors]


class RequestPool:
    """For one thread. When every request is taken, the oldest is finished to make room."""

    def __init__(self, compiled: Any, pixels: int) -> None:
        self._compiled = compiled
        self._size = int(np.clip(_POOL_PIXELS // pixels, *_POOL_LIMITS))
        self._free: list[_Request] = []
        self._taken: dict[Future[Any], tuple[_Request, Callable[..., Any], bool]] = {}

    def start(
        self, planes: Sequence[Image], crop: Crop, read: Callable[..., Result], here: bool = False
    ) -> Pending[Result]:
        """`read` copies what it needs of the outputs. `here` leaves the work to the collector."""
        if len(self._taken) >= self._size:
            self._finish(next(iter(self._taken)))
        request = self._free.pop() if self._free else _Request(self._compiled)
        for plane, room in zip(planes, request.planes, strict=True):
            crop.cut_into(plane, room)
        if not here:
            request.handle.start_async()
        outcome: Future[Result] = Future()
        self._taken[outcome] = request, read, here

        def collect() -> Result:
            if outcome in self._taken:
                self._finish(outcome)
            return outcome.result(timeout=0)

        return collect

    def _finish(self, outcome: Future[Any]) -> None:
        request, read, here = self._taken.pop(outcome)
        try:
            if here:
                request.handle.infer(share_outputs=True)
            else:
                request.handle.wait()
            outcome.set_result(read(*request.outputs))
        except Exception as error:  # it belongs to whoever started this, not to who made room
            outcome.set_exception(error)
        else:
            self._free.append(request)
