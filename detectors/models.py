"""The networks that a pipeline runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from detectors.backends import Backend, Device, open_backend, resolve_device
from detectors.crops import MASK_CROP
from detectors.detector import WINDOW, Detector
from detectors.flight.classifier import FlightClassifier
from detectors.refiner import Refiner
from detectors.weights import (
    SHIPPED_DETECTOR,
    SHIPPED_FLIGHT,
    SHIPPED_SEGMENTER,
    Weights,
    load_weights,
)
from sources.errors import InputError

_WARM_UP_THREADS = 3  # compiling leaves the interpreter free


@dataclass(frozen=True)
class Models:
    detector: Detector
    refiner: Refiner
    flight: FlightClassifier

    @classmethod
    def load(
        cls,
        device: Device = Device.AUTO,
        paths: Sequence[Path] = (),
        threads: int = 0,
        cameras: int = 0,
    ) -> "Models":
        """0 threads is all cores. On a GPU, large pictures are decoded there too.

        Giving the number of live `cameras` saves the memory for more searches at once than that.
        """
        device = resolve_device(device)
        if device is Device.CUDA:
            from sources.nvdec import decode_on_gpu

            decode_on_gpu()
        return cls.on(lambda weights: open_backend(weights, device, threads, cameras), paths)

    @classmethod
    def on(cls, backend: Callable[[Weights], Backend], paths: Sequence[Path] = ()) -> "Models":
        """Each file replaces the shipped weights of its own network."""
        given: dict[str, Weights] = {}
        for weights in map(load_weights, paths):
            network = weights.header.shape.network
            if given.setdefault(network, weights) is not weights:
                raise InputError(f"{weights.path}: a second file for {network}; give only one")
        detector = given.get("irwt-yolo") or load_weights(SHIPPED_DETECTOR)
        segmenter = given.get("arfc-wahnet") or load_weights(SHIPPED_SEGMENTER)
        return cls(
            Detector(backend(detector)),
            Refiner(backend(segmenter)),
            FlightClassifier(given.get("flight") or load_weights(SHIPPED_FLIGHT)),
        )

    @property
    def description(self) -> str:
        return (
            f"detector: {self.detector.backend.description}; "
            f"masks: {self.refiner.backend.description}"
        )

    def warm_up(self, frame_shapes: Sequence[tuple[int, ...]]) -> None:
        """Compile what searching and following need, so that the first drone causes no stall."""
        with ThreadPoolExecutor(_WARM_UP_THREADS, "warm-up") as pool:
            jobs = [pool.submit(self.detector.prepare, shape) for shape in set(frame_shapes)]
            jobs.append(pool.submit(self.refiner.backend.prepare, MASK_CROP, MASK_CROP))
            jobs.append(pool.submit(self.detector.backend.prepare, WINDOW, WINDOW))
        for job in jobs:
            job.result()
