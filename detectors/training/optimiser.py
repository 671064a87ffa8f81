"""Muon for convolution kernels and AdamW for the rest, on one schedule."""

import math

import torch
from torch import Tensor, nn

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


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with every singular value brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Optimiser:
    """Not torch's Muon, whose bfloat16 products take a third of a step on a CPU without them."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        named = dict(network.named_parameters())
        self._kernels = {n: p for n, p in named.items() if p.ndim == 4 and min(p.shape[:2]) >= 8}
        self._others = {n: p for n, p in named.items() if n not in self._kernels}
        self._momenta = {n: p.new_zeros(len(p), p[0].numel()) for n, p in self._kernels.items()}
        self._adam = torch.optim.AdamW(self._others.values(), weight_decay=0.0, fused=True)

    def step(self, loss: Tensor, rate: float) -> None:
        self._network.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
        if norm.isfinite():
            self._muon_step(rate)
            self._adam.param_groups[0]["lr"] = rate
            self._adam.step()

    @torch.no_grad()
    def _muon_step(self, rate: float) -> None:
        for name, kernel in self._kernels.items():
            if kernel.grad is None:
                continue
            gradient = kernel.grad.permute(0, 2, 3, 1).flatten(1)  # no copy when channels-last
            momentum = self._momenta[name].lerp_(gradient, 1 - _MOMENTUM)
            update = orthogonalised(gradient.lerp(momentum, _MOMENTUM))
            size = rate * _ADAM_SIZE * math.sqrt(max(update.shape))
            weights = kernel.permute(0, 2, 3, 1).mul_(1 - rate * _WEIGHT_DECAY)
            weights.sub_(update.reshape(weights.shape), alpha=size)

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
