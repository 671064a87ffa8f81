"""The processes of a run under torchrun. Alone, a process is a team of one."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def spare_cores() -> int:
    """This process's share of the machine's cores, less its own."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0  # workers are forked
    return max(0, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1)


def largest(value: int, device: torch.device) -> int:
    """Over the team. Every process must ask."""
    if not distributed.is_initialized():
        return value
    shared = torch.tensor(value, device=device)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return int(shared)


def averaging(network: nn.Module) -> nn.Module:
    """The network, with its gradients averaged over the team."""
    if not distributed.is_initialized():
        return network
    # A batch without a target gives the box towers no gradient.
    return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)


@contextmanager
def joined(kind: str) -> Iterator[torch.device]:
    """Yields this process's device."""
    if not distributed.is_torchelastic_launched():
        yield torch.device(kind)
        return
    if kind == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if kind == "cuda" else "gloo")
    try:
        yield torch.device(kind)
    finally:
        distributed.destroy_process_group()
