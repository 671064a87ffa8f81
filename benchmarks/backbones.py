"""A recipe's network beside its plain backbone, after the same short training.

python -m benchmarks.backbones configs/irstd-1k.yaml DATA --steps 1200
"""

import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
import typer

from benchmarks.footage import run
from benchmarks.papers import ONE_VIEW, cells
from detectors.export import export
from detectors.training.corpus import Corpus
from detectors.training.loop import WEIGHTS, Run
from detectors.training.recipe import Recipe
from detectors.weights import load_weights
from sources.settings import load_settings


def main(recipe_path: Path, data: Path, steps: Annotated[int, typer.Option(min=1)] = 1000) -> None:
    """Each starts from random weights, and its last are scored on the test list in one view."""
    recipe = load_settings(recipe_path, Recipe)
    corpus = Corpus(recipe.data, data, recipe.motion)
    for name, plain in (("Plain backbone", True), ("With the paper's modules", False)):
        short = recipe.model_copy(update={"plain": plain, "steps": steps})
        with TemporaryDirectory() as folder:
            path, began = Path(folder) / WEIGHTS, time.process_time()
            list(Run(short, path.parent, torch.device("cpu")).train(corpus, threading.Event()))
            minutes = (time.process_time() - began) / 60
            export(load_weights(path), path)
            scores = cells(path, [data / each.path for each in recipe.data], **ONE_VIEW)
        print(f"| {name} | {minutes:.1f} core-minutes | {scores} |", flush=True)


if __name__ == "__main__":
    run(main)
