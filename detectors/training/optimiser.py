"""Muon for convolution kernels and AdamW for the rest, on one schedule."""

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 200
_DECAY_SHARE = 0.4  # the rate is flat until this last share of a run, so a run can be lengthened
_MAX_GRADIENT_NORM = 10.0
_WEIGHT_DECAY = 0.03


def rate_factor(step: int, steps: int) -> float:
    warm_up = (step + 1) / min(_WARM_UP_STEPS, steps / 10)
    return min(1.0, warm_up, 0.01 + (steps - step) / (_DECAY_SHARE * steps))


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)


class Optimiser:
    """The network must be channels-last, so that each kernel has a view as a matrix."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        named = dict(network.named_parameters())
        kernels = {n: p for n, p in named.items() if p.ndim == 4 and min(p.shape[:2]) >= 8}
        others = {name: parameter for name, parameter in named.items() if name not in kernels}
        # Muon takes only matrices. These share their kernels' memory.
        self._matrices = [(kernel, _as_matrix(kernel.data)) for kernel in kernels.values()]
        self._tensors = others | {n: m for n, (_, m) in zip(kernels, self._matrices, strict=True)}
        self._muon = torch.optim.Muon(
            [matrix for _, matrix in self._matrices],
            weight_decay=_WEIGHT_DECAY,
            adjust_lr_fn="match_rms_adamw",
        )
        self._adam = torch.optim.AdamW(others.values(), weight_decay=0.0, fused=True)
        self._owners = dict.fromkeys(others, self._adam) | dict.fromkeys(kernels, self._muon)

    def step(self, loss: Tensor, rate: float) -> None:
        self._network.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
        if not norm.isfinite():
            return
        for kernel, matrix in self._matrices:
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for optimiser in (self._muon, self._adam):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}:{key}": value
            for name, tensor in self._tensors.items()
            for key, value in self._owners[name].state[tensor].items()
        }

    def load_state(self, state: dict[str, Tensor]) -> None:
        for label, value in state.items():
            name, key = label.split(":")
            tensor = self._tensors[name]
            like = torch.empty_like(tensor).copy_(value) if value.ndim else value.to(tensor.device)
            self._owners[name].state[tensor][key] = like
