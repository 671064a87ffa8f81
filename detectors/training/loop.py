"""The training loop, with its checkpoints."""

import gc
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.utils.data import DataLoader

from detectors.networks import build_network, load_network, with_motion
from detectors.networks.layers import fold
from detectors.presets import DetectorShape, Shape
from detectors.training import team
from detectors.training.corpus import Corpus
from detectors.training.graphs import graphed
from detectors.training.optimiser import Optimiser, rate_factor
from detectors.training.recipe import Recipe
from detectors.training.tasks import Batch, DetectionTask, Forward, SegmentationTask, Task
from detectors.weights import Weights, write_whole
from sources.errors import InputError

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
CANDIDATES = "candidates"  # a folder of weights from late in the run, if any stills are held out
_CANDIDATE_SHARES = (0.8, 0.9, 1.0)
_CHECKPOINT_SECONDS = 60
_BATCHES_AHEAD = 6  # for each worker


def fitted(recipe: Recipe, start: Weights | None) -> tuple[Recipe, Weights | None]:
    """A recipe and its starting weights, with a background channel if either has one.

    A recipe that names no preset takes the weights' shape.
    """
    if start is None:
        return recipe, None
    if isinstance(start.header.shape, DetectorShape):
        if recipe.motion and not start.header.shape.motion:
            start = with_motion(start)
        recipe = recipe.model_copy(update={"motion": start.header.image_shape.channels == 2})
    if "preset" not in recipe.model_fields_set and not recipe.plain:
        recipe = recipe.shaped_like(start.header.image_shape)
    if start.header.shape != recipe.shape:
        raise InputError(f"{start.path}: not the recipe's network and preset; make them agree")
    return recipe, start


def _check_teacher(teacher: Weights, shape: Shape) -> None:
    theirs = teacher.header.shape
    if not (isinstance(theirs, DetectorShape) and isinstance(shape, DetectorShape)):
        raise InputError(f"{teacher.path}: only a detector can teach a detector; leave it out")
    if (theirs.bins, theirs.motion, theirs.multiple) != (shape.bins, shape.motion, shape.multiple):
        raise InputError(f"{teacher.path}: its inputs or outputs are not the recipe's; use another")


def _inherit(network: nn.Module, teacher: Weights) -> None:
    """Start from those of the teacher's layers that have the same place and size."""
    for name, own in network.state_dict().items():
        if (theirs := teacher.parameters.get(name)) is not None and theirs.shape == own.shape:
            own.copy_(torch.tensor(theirs))


def _start_worker(_: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run stops them, after its checkpoint
    cv2.setNumThreads(0)
    gc.freeze()  # a forked process cannot free its parent's CUDA objects


class Run:
    """A network in training, kept in a folder. It continues from the checkpoint there, if any."""

    def __init__(
        self,
        recipe: Recipe,
        folder: Path,
        device: torch.device,
        start: Weights | None = None,
        teacher: Weights | None = None,
    ) -> None:
        self.recipe, start = fitted(recipe, start)
        if teacher:
            _check_teacher(teacher, self.recipe.shape)
        self._folder, self._device = folder, device
        torch.manual_seed(recipe.seed)
        network = build_network(self.recipe.shape) if start is None else load_network(start)
        if teacher and not start:
            _inherit(network, teacher)
        self._network = self._placed(network)
        self._teacher = self._placed(fold(load_network(teacher))) if teacher else None
        self._optimiser = Optimiser(self._network)
        self.step, self._seconds = 0, 0.0
        if (folder / CHECKPOINT).exists():
            self._resume(folder / CHECKPOINT)
        if team.largest(self.step, device) != -team.largest(-self.step, device):
            raise InputError(
                f"{folder}: differs between the machines; share it, or copy it to each"
            )
        self.steps = self._affordable_steps()

    def _placed(self, network: nn.Module) -> nn.Module:
        return network.to(device=self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _affordable_steps(self) -> int:
        """The recipe's, or as many as its minutes allow at the pace so far."""
        if not (self.recipe.minutes and self._seconds):
            return self.recipe.steps
        affordable = int(self.step * 60 * self.recipe.minutes / self._seconds)
        return -team.largest(-min(self.recipe.steps, max(affordable, self.step)), self._device)

    def _resume(self, path: Path) -> None:
        try:
            saved = load_file(path)
            self.step = int(saved.pop("step"))
            self._seconds = float(saved.pop("seconds", 0))
            self._network.load_state_dict({k: v for k, v in saved.items() if ":" not in k})
            self._optimiser.load_state({k: v for k, v in saved.items() if ":" in k})
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(
                f"{path}: damaged, or from another network or preset; choose another --out"
            ) from error

    def _save(self, name: Path = Path(WEIGHTS)) -> None:
        if team.rank():
            return
        state = self._network.state_dict() | self._optimiser.state()
        state["step"] = torch.tensor(self.step)
        state["seconds"] = torch.tensor(self._seconds)
        contiguous = {key: tensor.cpu().contiguous() for key, tensor in state.items()}
        write_whole(self._folder / CHECKPOINT, save(contiguous))
        parameters = {key: contiguous[key].numpy() for key in self._network.state_dict()}
        Weights(self._folder / name, self.recipe.header, parameters).save()

    def _mixed_precision(self) -> torch.autocast:
        # Without the instructions for it, bfloat16 is slower than full precision.
        if self._device.type == "cuda":
            fast = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            # The segmenter's long strip kernels hang oneDNN's bfloat16 convolution on small maps.
            detector = isinstance(self.recipe.shape, DetectorShape)
            fast = detector and torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self._device.type, torch.bfloat16, enabled=fast, cache_enabled=False)

    def _forward(self, network: nn.Module) -> Forward:
        def forward(images: Tensor) -> tuple[Tensor, ...]:
            with self._mixed_precision():
                return network(images.to(self._device).float())

        return forward

    def _task(self, corpus: Corpus) -> Task:
        task: Task
        if isinstance(self.recipe.shape, DetectorShape):
            teacher = self._forward(self._teacher) if self._teacher else None
            task = DetectionTask(self.recipe, corpus, self._device, teacher)
        else:
            task = SegmentationTask(self.recipe, corpus)
        if self._device.type == "cuda":
            self._record_graphs(task)
        return task

    def _record_graphs(self, task: Task) -> None:
        """The networks then take only the task's size of batch."""
        sample = task.draw(self._rng(self.step))[0].to(self._device).float()
        with self._mixed_precision():
            if self._teacher:
                graphed(self._teacher, sample.clone())
            if team.size() == 1:
                graphed(self._network, sample)

    def _rng(self, step: int) -> np.random.Generator:
        """Seeded by the step, so that a resumed run does not repeat its first batches."""
        return np.random.default_rng([self.recipe.seed, step, team.rank()])

    def _batches(self, task: Task, workers: int) -> Iterator[Batch]:
        """Without end. Workers are forked anew to learn of a review, and draw during the next."""
        period = self.recipe.mine_every or self.recipe.steps
        while True:
            steps = range(self.step, (self.step // period + 1) * period)
            loader: DataLoader[Batch] = DataLoader(
                steps,  # type: ignore[arg-type]
                batch_size=None,
                collate_fn=lambda step: task.draw(self._rng(step)),  # type: ignore[arg-type]
                num_workers=workers,
                prefetch_factor=_BATCHES_AHEAD if workers else None,
                multiprocessing_context="fork" if workers else None,
                worker_init_fn=_start_worker,
            )
            batches = iter(loader)
            if self.step and self.step % period == 0:
                with torch.no_grad():
                    task.review(
                        self._forward(self._network.eval()), self._rng(self.step).spawn(1)[0]
                    )
                self._network.train()
            yield from batches

    def _keep_candidate(self) -> None:
        passed = sum(self.step >= share * self.steps for share in _CANDIDATE_SHARES)
        names = [Path(CANDIDATES) / f"{n + 1}.safetensors" for n in range(len(_CANDIDATE_SHARES))]
        for name in names[passed:]:  # of a run that has since been lengthened
            (self._folder / name).unlink(missing_ok=True)
        if passed and (self.step == self.steps or not (self._folder / names[passed - 1]).exists()):
            self._save(names[passed - 1])

    def train(self, corpus: Corpus, stop: threading.Event, workers: int = 0) -> Iterator[float]:
        """Yield each step's loss until the last step, or until `stop` is set.

        `workers` are processes that draw the batches.
        """
        if self.step >= self.steps:
            return
        forward = self._forward(team.averaging(self._network.train()))
        task = self._task(corpus)
        batches = self._batches(task, workers)
        saved_at = stepped_at = time.monotonic()
        while self.step < self.steps and not team.largest(int(stop.is_set()), self._device):
            batch = [part.to(self._device) for part in next(batches)]
            torch.manual_seed(self._rng(self.step).integers(2**32))
            loss = task.loss(forward, batch)
            rate = self.recipe.learning_rate * rate_factor(self.step, self.steps)
            self._optimiser.step(loss, rate)
            self.step, now = self.step + 1, time.monotonic()
            self._seconds, stepped_at = self._seconds + now - stepped_at, now
            self.steps = self._affordable_steps()
            if corpus.held_out:
                self._keep_candidate()
            if now - saved_at > _CHECKPOINT_SECONDS:
                self._save()
                saved_at = now
            yield loss.item()
        self._save()
