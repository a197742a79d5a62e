"""Several processes that train one network, as ``torchrun`` starts them."""

import atexit
import os

import torch
from torch import Tensor, distributed, nn


class ProcessGroup:
    """The processes of this run, or just this one. Each has its own patches and its own GPU."""

    def __init__(self, device: torch.device) -> None:
        is_launched = int(os.environ.get("WORLD_SIZE", 1)) > 1
        if device.type == "cuda" and device.index is None:
            # torchrun gives each process a card. Otherwise the caller's choice of card stands.
            if is_launched:
                torch.cuda.set_device(card := int(os.environ.get("LOCAL_RANK", 0)))
            device = torch.device("cuda", card if is_launched else torch.cuda.current_device())
        if is_launched and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(_leave)
        self.device = device
        self.size = distributed.get_world_size() if _is_joined() else 1

    def wrap(self, module: nn.Module) -> nn.Module:
        """Return the module with its gradients averaged over the processes."""
        return nn.parallel.DistributedDataParallel(module) if self.size > 1 else module

    def mean(self, *values: Tensor | float) -> list[float]:
        """Return the means over the processes, so that they all decide alike."""
        tensors = (torch.as_tensor(v, dtype=torch.float32, device=self.device) for v in values)
        total = torch.stack([*tensors])
        if self.size > 1:
            distributed.all_reduce(total)
        return (total / self.size).tolist()


def rank() -> int:
    """Return the number of this process. Only number 0 writes files and prints."""
    return distributed.get_rank() if _is_joined() else 0


def _is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _leave() -> None:
    if _is_joined():
        distributed.destroy_process_group()
