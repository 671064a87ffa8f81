"""The default runtime: OpenVINO on the CPU."""

import sys
import threading
from functools import lru_cache

import numpy as np

from detectors.backends.blocking import BlockingBackend
from detectors.crops import MASK_CROP
from detectors.presets import DetectorShape
from detectors.weights import Weights
from sources.errors import InputError

# Importing OpenVINO's converter sends a usage report. OpenVINO loads without it, and a None
# entry makes that import fail before any of its code runs.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

_MAX_SHAPES = 36  # more than a site has cameras
_CROP_BATCH = 4


class OpenVinoBackend(BlockingBackend):
    """Compiles the graph once for each input size, since fixed sizes run much faster."""

    def __init__(self, weights: Weights, full_precision: bool = False, threads: int = 0) -> None:
        assert weights.graph is not None
        self.header, self._threads = weights.header, threads
        self._core = openvino.Core()
        try:
            self._graph = self._core.read_model(weights.graph)
        except RuntimeError as error:
            raise InputError(f"{weights.path}: its graph is damaged; export it again") from error
        native = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        # The segmenter is no faster in bfloat16, and samples at fractions of a pixel.
        reduced = native and isinstance(self.header.shape, DetectorShape) and not full_precision
        self._precision = "bf16" if reduced else "f32"
        self.description = f"OpenVINO on the CPU, {'bfloat16' if reduced else 'float32'}"
        self._request = lru_cache(_MAX_SHAPES)(self._compile)
        self._preparing = threading.Lock()

    def _compile(self, batch: int, height: int, width: int) -> openvino.InferRequest:
        graph = self._graph.clone()
        graph.reshape([batch, self.header.image_shape.channels, height, width])
        steps = openvino.preprocess.PrePostProcessor(graph)
        steps.input().tensor().set_element_type(openvino.Type.u8)
        settings: dict[str, object] = {
            "INFERENCE_PRECISION_HINT": self._precision,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_NUM_THREADS": self._threads,
        }
        if batch * height * width <= 128**2:  # too little work to share between threads
            settings["INFERENCE_NUM_THREADS"] = 1
        return self._core.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def prepare(self, height: int, width: int) -> None:
        with self._preparing:  # cameras of one size often arrive together
            self._request(1, height, width)

    def _run(self, images: np.ndarray, reused: bool) -> tuple[np.ndarray, ...]:
        request = self._request(len(images), *images.shape[2:])
        return request.infer(images, share_outputs=reused).to_tuple()

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        if len(images) == 1:
            return self._run(images, reused=True)
        # Only two batch sizes are ever compiled, so a new number of targets causes no stall.
        size = _CROP_BATCH if images.shape[2] == MASK_CROP else 1
        whole = len(images) // size * size
        cuts = [*range(size, whole, size), *range(max(whole, 1), len(images))]
        outputs = [self._run(part, reused=False) for part in np.split(images, cuts)]
        return tuple(np.concatenate(column) for column in zip(*outputs, strict=True))
