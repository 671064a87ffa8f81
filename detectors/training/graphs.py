"""CUDA graphs for training. The networks are small, so launching kernels is most of their cost."""

import warnings
from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch import Tensor

Work = TypeVar("Work", bound=Callable[..., tuple[Tensor, ...]])


def graphed(work: Work, *samples: Tensor) -> Work:
    """On a GPU, `work` and its gradient recorded for arguments of these shapes; else `work`."""
    if not samples[0].is_cuda:
        return work
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # work without a gradient leaves an empty second graph
        return cast(Work, torch.cuda.make_graphed_callables(work, samples, allow_unused_input=True))
