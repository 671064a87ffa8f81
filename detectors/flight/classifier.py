"""Runs the flight classifier, a perceptron too small to need a runtime."""

import numpy as np

from detectors.flight.features import FEATURES, Flight, features
from detectors.weights import Weights
from sources.errors import InputError
from sources.labels import CLASSES

LAYERS = ("hidden.weight", "hidden.bias", "classes.weight", "classes.bias")


class FlightClassifier:
    def __init__(self, weights: Weights) -> None:
        self._layers = [weights.parameters.get(name, np.zeros(0)) for name in LAYERS]
        width, classes = self._layers[1].size, len(CLASSES)
        wanted = [(width, FEATURES), (width,), (classes, width), (classes,)]
        if [layer.shape for layer in self._layers] != wanted:
            raise InputError(
                f"{weights.path}: its parameters do not fit its network; train it again"
            )

    def __call__(self, flight: Flight) -> np.ndarray:
        """The chance of each class, were all as common."""
        first, first_bias, second, second_bias = self._layers
        hidden = np.maximum(first @ features(flight) + first_bias, 0)
        logits = second @ hidden + second_bias
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits)))
