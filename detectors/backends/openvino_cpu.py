"""The default runtime: OpenVINO on the CPU."""

import hashlib
import io
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from detectors.anchors import anchor_grid
from detectors.backends import Pending, compile_cache
from detectors.backends.box_layer import BoxLayer, split_box_layer
from detectors.backends.openvino_runtime import core, openvino
from detectors.backends.request_pool import RequestPool
from detectors.candidates import candidates, corners_from_bins, likely_anchors
from detectors.crops import MASK_CROP, Crop
from detectors.detections import Detections
from detectors.memory import return_freed_memory
from detectors.presets import DetectorShape
from detectors.weights import Weights
from sources.errors import InputError
from sources.frame import Image

_MAX_SHAPES = 36  # more than a site has cameras
_MAX_STREAMS = 4  # each has its own working memory
_TINY_PIXELS = 128**2  # too little work to share between threads
_WITHOUT_BFLOAT16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")
_CACHE_FORMAT = 1  # raise it when a graph is prepared differently

_compiling = threading.Lock()


@contextmanager
def _alone_with_memory() -> Iterator[None]:
    """Compiling takes tens of megabytes, which glibc would keep for each thread that did it."""
    with _compiling:
        yield
        return_freed_memory()


def share_cores(cores: int, pixels: int, cameras: int = 0) -> tuple[int, int]:
    """How many images of one size run side by side, and on how many threads each.

    A thread for each image is the most efficient. Spare cores go to shortening a search.
    """
    if pixels <= _TINY_PIXELS:
        return min(max(1, cores // 2), cameras or cores, _MAX_STREAMS), 1
    streams = cores if cores < 4 else min(max(2, cores // 4), _MAX_STREAMS)
    return min(streams, cameras or cores), cores // streams


def _divide_exactly(graph: Any) -> None:
    """At run time, OpenVINO may round an integer quotient up, so take off the remainder first."""
    steps = openvino.opset13
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Divide" and node.get_element_type().is_integral():
            dividend, divisor = node.input_values()
            exact = steps.subtract(dividend, steps.mod(dividend, divisor))
            node.input(0).replace_source_output(exact.output(0))


def _store(name: str, model: Any, box_layer: BoxLayer | None) -> None:
    with suppress(RuntimeError):
        arrays = asdict(box_layer) if box_layer else {}
        arrays["model"] = np.frombuffer(model.export_model().getvalue(), np.uint8)
        compile_cache.store(name, arrays)


@dataclass(frozen=True)
class _Compiled:
    """The network at one size."""

    requests: RequestPool
    box_layer: BoxLayer | None

    def bins(self, last: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return self.box_layer(last, anchors) if self.box_layer else last

    def boxes(
        self, anchors: np.ndarray, min_score: float, logits: np.ndarray, last: np.ndarray
    ) -> Detections:
        rows, by_class = likely_anchors(logits, min_score)
        if not len(rows):
            return Detections.none()
        anchors = anchors[rows]
        return candidates(corners_from_bins(self.bins(last[rows], anchors), anchors), by_class)


@dataclass
class _Slot:
    compiled: _Compiled | None = None
    filling: threading.Lock = field(default_factory=threading.Lock)


class OpenVinoBackend:
    """Compiles the graph once for each input size, since fixed sizes run much faster.

    Each size has threads of its own, so a window never waits behind a search.
    """

    def __init__(
        self, weights: Weights, full_precision: bool = False, threads: int = 0, cameras: int = 0
    ) -> None:
        assert weights.graph is not None
        self.header, self._path, self._onnx = weights.header, weights.path, weights.graph
        self._cores = threads or core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        self._cameras = cameras
        self._detects = isinstance(self.header.shape, DetectorShape)
        abilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        # OpenVINO reports the processor's abilities even when oneDNN is told not to use them.
        cap = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
        native = "BF16" in abilities and cap.upper() not in _WITHOUT_BFLOAT16
        # The segmenter is no faster in bfloat16, and samples at fractions of a pixel.
        reduced = native and self._detects and not full_precision
        self._settings: dict[str, Any] = {
            "INFERENCE_PRECISION_HINT": "bf16" if reduced else "f32",
            "ENABLE_CPU_PINNING": False,
        }
        self.description = f"OpenVINO on the CPU, {'bfloat16' if reduced else 'float32'}"
        processor = core.get_property("CPU", "FULL_DEVICE_NAME")
        setting = _CACHE_FORMAT, openvino.get_version(), processor, abilities, cap, reduced
        self._digest = hashlib.sha256(repr(setting).encode() + self._onnx).hexdigest()[:32]
        if not compile_cache.holds_any(self._digest):
            self._read_graph()  # so that damage shows now
        self._slot = lru_cache(_MAX_SHAPES)(lambda height, width: _Slot())
        self._finding = threading.Lock()

    def _read_graph(self) -> Any:
        try:
            return core.read_model(self._onnx)
        except RuntimeError as error:
            raise InputError(f"{self._path}: its graph is damaged; export it again") from error

    def _compile_anew(
        self, height: int, width: int, settings: dict[str, Any]
    ) -> tuple[Any, BoxLayer | None]:
        graph, box_layer = self._read_graph(), None
        if self._detects:
            graph, box_layer = split_box_layer(graph)
        graph.reshape([1, self.header.image_shape.channels, height, width])
        steps = openvino.preprocess.PrePostProcessor(graph)
        steps.input().tensor().set_element_type(openvino.Type.u8)
        return core.compile_model(steps.build(), "CPU", settings), box_layer

    def _load(self, height: int, width: int, lasting: bool) -> _Compiled:
        streams, threads = share_cores(self._cores, height * width, self._cameras)
        settings = self._settings | {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams * threads,
        }
        if height * width <= _TINY_PIXELS:  # fused kernels take megabytes, and gain nothing here
            settings["SNIPPETS_MODE"] = "DISABLE"
        name = f"{self._digest}-{width}x{height}-{streams}-{threads}.npz"
        if kept := compile_cache.load(name):
            with suppress(RuntimeError, KeyError, TypeError):
                model = core.import_model(io.BytesIO(kept.pop("model").data), "CPU", settings)
                box_layer = BoxLayer(**kept) if kept else None
                return _Compiled(RequestPool(model, height * width), box_layer)
        with _alone_with_memory():
            model, box_layer = self._compile_anew(height, width, settings)
            if lasting:  # stills come in many sizes, which would push a camera's out of the cache
                _store(name, model, box_layer)
        return _Compiled(RequestPool(model, height * width), box_layer)

    def _compiled(self, height: int, width: int, lasting: bool = False) -> _Compiled:
        with self._finding:
            slot = self._slot(height, width)
        with slot.filling:  # cameras of one size often arrive together; other sizes need not wait
            slot.compiled = slot.compiled or self._load(height, width, lasting)
            return slot.compiled

    def prepare(self, height: int, width: int) -> None:
        self._compiled(height, width, lasting=True)

    def detect(
        self, planes: Sequence[Image], crops: Sequence[Crop], min_score: float
    ) -> Pending[list[Detections]]:
        size = crops[0].height, crops[0].width
        compiled = self._compiled(*size)
        read = partial(compiled.boxes, anchor_grid(*size), min_score)
        # A lone window takes less time than handing it to another thread and waking again.
        here = self._cores == 1 or (len(crops) == 1 and math.prod(size) <= _TINY_PIXELS)
        started = [compiled.requests.start(planes, crop, read, here) for crop in crops]
        return lambda: [collect() for collect in started]

    @cached_property
    def _any_size(self) -> Any:
        """For masks of whole stills: each size would take a second to compile, and 200 MB."""
        graph = self._read_graph()
        graph.reshape([1, 1, -1, -1])
        _divide_exactly(graph)
        # Its cache would keep the kernels for every size, which seldom comes again.
        settings = {"INFERENCE_NUM_THREADS": self._cores, "CPU_RUNTIME_CACHE_CAPACITY": 0}
        settings |= self._settings
        return core.compile_model(graph, "CPU", settings)

    def segment(self, image: Image, crops: Sequence[Crop]) -> Pending[list[np.ndarray]]:
        if (crops[0].height, crops[0].width) != (MASK_CROP, MASK_CROP):
            logits = [self._any_size(crop.cut(image)[None, None])[0][0, 0] for crop in crops]
            return lambda: logits
        requests = self._compiled(MASK_CROP, MASK_CROP).requests
        started = [requests.start([image], crop, np.copy, self._cores == 1) for crop in crops]
        return lambda: [collect()[0] for collect in started]

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        size = images.shape[2:]
        compiled, whole = self._compiled(*size), Crop.whole(size, 1)

        def read(first: np.ndarray, *rest: np.ndarray) -> list[np.ndarray]:
            bins = [compiled.bins(last, anchor_grid(*size)) for last in rest]
            return [np.copy(each) for each in (first, *bins)]

        outputs = [compiled.requests.start(each, whole, read, here=True)() for each in images]
        return tuple(np.stack(column) for column in zip(*outputs, strict=True))
