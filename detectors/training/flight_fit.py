"""Trains the flight classifier. It takes minutes, so it keeps no checkpoint."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from detectors.flight.classifier import LAYERS
from detectors.flight.features import FEATURES, LEAST_LOOKS, features
from detectors.presets import FlightShape
from detectors.training import flights
from detectors.training.corpus import choose
from detectors.training.recipe import Recipe
from detectors.weights import Header, Weights
from sources.errors import InputError
from sources.labels import CLASSES

_AS_FILMED, _FURTHER_OFF = 3, 12  # versions of each pass
_EXCERPTS = 100  # of each kind of version
_JITTER = 0.12  # of each feature's spread
_DROPOUT, _WEIGHT_DECAY = 0.2, 0.1


@dataclass(frozen=True)
class Examples:
    """Excerpts of one pass."""

    kind: int
    features: np.ndarray
    weight: float  # its seconds, times its set's share


def _examples_of(kind: int, sightings: flights.Pass, rng: Generator) -> np.ndarray | None:
    filmed = [flights.as_filmed(sightings, rng) for _ in range(_AS_FILMED)]
    spread = float(np.exp(np.median(filmed[0][:, 4])))
    distant = [flights.from_further_off(sightings, spread, rng) for _ in range(_FURTHER_OFF)]
    if min(map(len, filmed + distant)) < LEAST_LOOKS:
        return None
    drawn = [choose(versions, rng) for versions in (filmed, distant) for _ in range(_EXCERPTS)]
    return np.array([features(flights.excerpt(flight, kind, rng)) for flight in drawn])


def read_examples(recipe: Recipe, root: Path) -> Iterator[Examples]:
    rng = np.random.default_rng(recipe.seed)
    for data_set in recipe.data:
        for kind, sightings in flights.read_passes(root / data_set.path):
            if (rows := _examples_of(kind, sightings, rng)) is not None:
                seconds = sightings[-1].time - sightings[0].time
                yield Examples(kind, rows, seconds * data_set.share)


def fit(recipe: Recipe, examples: Iterable[Examples], out: Path) -> float:
    """Write the weights, and return the last loss. Every class is shown as often."""
    passes, shape = list(examples), FlightShape()
    kinds = np.array([each.kind for each in passes], int)
    if absent := [name for kind, name in enumerate(CLASSES) if kind not in kinds]:
        raise InputError(f"the recipe's clips have no labelled {absent[0]}; add some of each class")
    chances = np.array([each.weight for each in passes])
    chances /= np.bincount(kinds, chances)[kinds]
    rows = torch.tensor(np.array([each.features for each in passes]), dtype=torch.float32)
    mean, spread = rows.mean((0, 1)), rows.std((0, 1)) + 1e-3
    rows, wanted = (rows - mean) / spread, torch.tensor(kinds)
    torch.manual_seed(recipe.seed)
    hidden, classes = nn.Linear(FEATURES, shape.hidden), nn.Linear(shape.hidden, len(CLASSES))
    network = nn.Sequential(hidden, nn.ReLU(), nn.Dropout(_DROPOUT), classes)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    for step in range(recipe.steps):
        which = torch.multinomial(torch.tensor(chances), recipe.batch, replacement=True)
        batch = rows[which, torch.randint(rows.shape[1], which.shape)]
        logits = network(batch + _JITTER * torch.randn_like(batch))
        loss = nn.functional.cross_entropy(logits, wanted[which])
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * (1 - step / recipe.steps)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    scaled = hidden.weight / spread  # the standardising folds into the first layer
    layers = scaled, hidden.bias - scaled @ mean, classes.weight, classes.bias
    arrays = {name: layer.detach().numpy() for name, layer in zip(LAYERS, layers, strict=True)}
    Weights(out, Header(shape=shape), arrays).save()
    return loss.item()
