"""Records a stage's several hundred kernels once, to launch them all with one call."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from detectors.backends.torch_stage import Place, Stage

Run = Callable[[np.ndarray], np.ndarray]  # a batch's places to its results, until the next run

_REHEARSALS = 2  # cuDNN and cuBLAS choose kernels and take memory at first use: not in a graph


class Recorder:
    """Its graphs share their working memory, so only one may run or be recorded at a time."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()

    def record(self, stage: Stage, batch: int) -> Run:
        places_here = torch.tensor([Place()] * batch, dtype=torch.float64).pin_memory()
        places = places_here.cuda()
        self._stream.wait_stream(torch.cuda.current_stream())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            for _ in range(_REHEARSALS):
                stage(places)
            self._stream.synchronize()
            # Other threads may be decoding video on the GPU, which the default mode forbids.
            with torch.cuda.graph(
                graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"
            ):
                results: Tensor = stage(places)
        results_here = torch.empty(results.shape, dtype=results.dtype, pin_memory=True)

        def run(wanted: np.ndarray) -> np.ndarray:
            places_here.numpy()[:] = wanted
            places.copy_(places_here, non_blocking=True)
            graph.replay()
            results_here.copy_(results, non_blocking=True)
            torch.cuda.current_stream().synchronize()
            return results_here.numpy()

        run(places_here.numpy())  # the first launch uploads the graph
        return run
