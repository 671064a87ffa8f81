"""The training loop, with its checkpoints."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from detectors.networks import build_network, load_network, with_motion
from detectors.presets import DetectorShape
from detectors.training import team
from detectors.training.corpus import Corpus
from detectors.training.optimiser import Optimiser, rate_factor
from detectors.training.recipe import Recipe
from detectors.training.tasks import DetectionTask, SegmentationTask, Task
from detectors.weights import Header, Weights, write_whole
from sources.errors import InputError

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
_CHECKPOINT_SECONDS = 60


class Run:
    """A network in training, kept in a folder. It continues from the checkpoint there, if any."""

    def __init__(
        self, recipe: Recipe, folder: Path, device: torch.device, start: Weights | None = None
    ) -> None:
        if start is not None and isinstance(start.header.shape, DetectorShape):
            if recipe.motion and not start.header.shape.motion:
                start = with_motion(start)
            recipe.motion |= start.header.image_shape.channels == 2
        if start is not None and start.header.shape != recipe.shape:
            raise InputError(f"{start.path}: not the recipe's network and preset; make them agree")
        self._recipe, self._folder, self._device = recipe, folder, device
        torch.manual_seed(recipe.seed)
        self._network = build_network(recipe.shape) if start is None else load_network(start)
        self._network.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(self._network)
        self.step = 0
        if (folder / CHECKPOINT).exists():
            self._resume(folder / CHECKPOINT)
        if team.largest(self.step, device) != -team.largest(-self.step, device):
            raise InputError(
                f"{folder}: differs between the machines; share it, or copy it to each"
            )

    def _resume(self, path: Path) -> None:
        try:
            saved = load_file(path)
            self.step = int(saved.pop("step"))
            self._network.load_state_dict({k: v for k, v in saved.items() if ":" not in k})
            self._optimiser.load_state({k: v for k, v in saved.items() if ":" in k})
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(
                f"{path}: damaged, or from another network or preset; choose another --out"
            ) from error

    def _save(self) -> None:
        if team.rank():
            return
        state = self._network.state_dict() | self._optimiser.state()
        state["step"] = torch.tensor(self.step)
        contiguous = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
        write_whole(self._folder / CHECKPOINT, save(contiguous))
        parameters = {name: contiguous[name].numpy() for name in self._network.state_dict()}
        header = Header(shape=self._recipe.shape, whole_images=self._recipe.whole_images)
        Weights(self._folder / WEIGHTS, header, parameters).save()

    def _mixed_precision(self) -> torch.autocast:
        # Without the instructions for it, bfloat16 is slower than full precision.
        if self._device.type == "cuda":
            fast = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            # The segmenter's long strip kernels hang oneDNN's bfloat16 convolution on small maps.
            detector = isinstance(self._recipe.shape, DetectorShape)
            fast = detector and torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self._device.type, torch.bfloat16, enabled=fast)

    def train(self, corpus: Corpus, stop: threading.Event) -> Iterator[float]:
        """Yield each step's loss until the recipe's last step, or until `stop` is set."""
        recipe, network = self._recipe, self._network.train()
        kind = DetectionTask if isinstance(recipe.shape, DetectorShape) else SegmentationTask
        task: Task = kind(recipe, corpus, self._device)

        shared = team.averaging(network)

        def forward(images: Tensor) -> tuple[Tensor, ...]:
            with self._mixed_precision():
                return shared(images)

        saved_at = time.monotonic()
        while self.step < recipe.steps and not team.largest(int(stop.is_set()), self._device):
            # Seeded by the step, so that a resumed run does not repeat its first batches.
            rng = np.random.default_rng([recipe.seed, self.step, team.rank()])
            torch.manual_seed(rng.integers(2**32))
            loss = task.loss(forward, rng)
            self._optimiser.step(loss, recipe.learning_rate * rate_factor(self.step, recipe.steps))
            self.step += 1
            if recipe.mine_every and self.step % recipe.mine_every == 0:
                with self._mixed_precision():
                    task.review(network.eval(), rng)
                network.train()
            if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                self._save()
                saved_at = time.monotonic()
            yield loss.item()
        self._save()
