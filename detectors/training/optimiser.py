"""Muon for convolution kernels and AdamW for the rest, on one schedule."""

import math
from itertools import groupby

import torch
from torch import Tensor, nn

from detectors.training.graphs import graphed

_WARM_UP_STEPS = 200
_DECAY_SHARE = 0.4  # the rate is flat until this last share of a run, so a run can be lengthened
_MAX_GRADIENT_NORM = 10.0
_WEIGHT_DECAY = 0.03
_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)  # of Muon's Newton-Schulz iteration
_ITERATIONS = 5
_ADAM_SIZE = 0.2  # the root mean square of a typical AdamW update, so that one rate suits both


def rate_factor(step: int, steps: int) -> float:
    warm_up = (step + 1) / min(_WARM_UP_STEPS, steps / 10)
    return min(1.0, warm_up, 0.01 + (steps - step) / (_DECAY_SHARE * steps))


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each of (N, rows, columns), with every singular value brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view, when the kernel is channels-last."""
    return kernel.detach().permute(0, 2, 3, 1).flatten(1)


def _as_updates(*stacks: Tensor) -> tuple[Tensor, ...]:
    return tuple(
        (orthogonalised(each) * _ADAM_SIZE * math.sqrt(max(each.shape[1:]))).contiguous()
        for each in stacks
    )


class Optimiser:
    """Not torch's Muon, whose bfloat16 products take a third of a step on a CPU without them.

    The network must be channels-last. Kernels of one shape are stacked, to launch fewer operations.
    """

    def __init__(self, network: nn.Module) -> None:
        named = dict(network.named_parameters())
        self._parameters = list(named.values())
        kernels = {n: _as_matrix(p) for n, p in named.items() if p.ndim == 4}
        names = [name for name in kernels if min(named[name].shape[:2]) >= 8]
        names.sort(key=lambda name: kernels[name].shape)
        self._kernels = [named[name] for name in names]
        self._matrices = [kernels[name] for name in names]
        self._momenta = {name: torch.zeros_like(kernels[name]) for name in names}
        self._stacks = tuple(
            torch.stack(list(alike)) for _, alike in groupby(self._matrices, key=Tensor.size)
        )
        self._directions = [matrix for stack in self._stacks for matrix in stack]
        self._updates = graphed(_as_updates, *self._stacks)
        self._others = {n: p for n, p in named.items() if n not in self._momenta}
        self._adam = torch.optim.AdamW(self._others.values(), weight_decay=0.0, fused=True)

    def step(self, loss: Tensor, rate: float) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        if nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM).isfinite():
            self._muon_step(rate)
            self._adam.param_groups[0]["lr"] = rate
            self._adam.step()

    def _muon_step(self, rate: float) -> None:
        gradients = [
            _as_matrix(torch.zeros_like(kernel) if kernel.grad is None else kernel.grad)
            for kernel in self._kernels
        ]
        momenta = list(self._momenta.values())
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_copy_(self._directions, torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        updates = [matrix for stack in self._updates(*self._stacks) for matrix in stack]
        torch._foreach_mul_(self._matrices, 1 - rate * _WEIGHT_DECAY)
        torch._foreach_sub_(self._matrices, updates, alpha=rate)

    def state(self) -> dict[str, Tensor]:
        return {f"{name}:momentum_buffer": value for name, value in self._momenta.items()} | {
            f"{name}:{key}": value
            for name, parameter in self._others.items()
            for key, value in self._adam.state[parameter].items()
        }

    def load_state(self, state: dict[str, Tensor]) -> None:
        for label, value in state.items():
            name, key = label.split(":")
            if name in self._momenta:
                self._momenta[name].copy_(value)
                continue
            tensor = self._others[name]
            like = torch.empty_like(tensor).copy_(value) if value.ndim else value.to(tensor.device)
            self._adam.state[tensor][key] = like
