"""The networks that a pipeline runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detectors.backends import Device, open_backend, resolve_device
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
from sources.labels import as_boxes

_WARM_UP_TARGETS = 5  # enough to need both a batch of crops and a single one


@dataclass(frozen=True)
class Models:
    detector: Detector
    refiner: Refiner
    flight: FlightClassifier

    @classmethod
    def load(
        cls, device: Device = Device.AUTO, paths: Sequence[Path] = (), threads: int = 0
    ) -> "Models":
        """Each file replaces the shipped weights of its own network. 0 threads is all cores."""
        given: dict[str, Weights] = {}
        for weights in map(load_weights, paths):
            network = weights.header.shape.network
            if given.setdefault(network, weights) is not weights:
                raise InputError(f"{weights.path}: a second file for {network}; give only one")
        device = resolve_device(device)
        detector = given.get("irwt-yolo") or load_weights(SHIPPED_DETECTOR)
        segmenter = given.get("arfc-wahnet") or load_weights(SHIPPED_SEGMENTER)
        return cls(
            Detector(open_backend(detector, device, threads)),
            Refiner(open_backend(segmenter, device, threads)),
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
        for shape in frame_shapes:
            self.detector.prepare(shape)
        blank = np.zeros((WINDOW, WINDOW), np.uint8)
        self.detector.follow(blank, [(0, 0)])
        self.refiner.refine(blank, as_boxes([[0, 0, 8, 8]] * _WARM_UP_TARGETS))
