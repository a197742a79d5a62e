"""Where a network runs, and in which precision."""

import copy
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, get_args

import torch
from torch import nn

Device = str | torch.device
Precision = Literal["auto", "bfloat16", "float32"]


def find_device(device: Device = "auto") -> torch.device:
    """Return the device, checked. "auto" is CUDA or MPS if there is one, and else the CPU."""
    if device == "auto":
        is_mps = torch.backends.mps.is_available()
        device = "cuda" if torch.cuda.is_available() else "mps" if is_mps else "cpu"
    try:
        torch.empty(0, device=device)
    except Exception as error:  # each backend has its own kind
        raise ValueError(
            f"torch finds no device {str(device)!r} here; use auto, or cpu."
        ) from error
    return torch.device(device)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def uses_bfloat16(device: torch.device, precision: Precision) -> bool:
    """Whether convolutions on this device are to run in bfloat16."""
    if precision not in get_args(Precision):
        raise ValueError(f"precision must be auto, bfloat16 or float32, not {precision!r}.")
    return has_bfloat16(device) if precision == "auto" else precision == "bfloat16"


def convolutions_in(device: torch.device, precision: Precision) -> AbstractContextManager[Any]:
    """Return a context for the convolutions; logs, exponentials and sums stay in float32."""
    is_low = uses_bfloat16(device, precision)
    return torch.autocast(device.type, torch.bfloat16) if is_low else without_tf32(device)


def without_tf32(device: torch.device) -> AbstractContextManager[Any]:
    """Stop cuDNN from rounding float32 to ten bits, which would drown Taylor's small steps."""
    return _FULL_PRECISION if device.type == "cuda" else nullcontext()


class _FullPrecision:
    """The setting is global, so the first thread to enter changes it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._before = threading.Lock(), 0, None
        self._convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = self._convolutions.fp32_precision
                self._convolutions.fp32_precision = "ieee"
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._convolutions.fp32_precision = self._before


_FULL_PRECISION = _FullPrecision()


def copy_to(module: nn.Module, device: torch.device) -> nn.Module:
    """Return a float32 copy on the device, with its weights in the faster channels-last order."""
    module = copy.deepcopy(module).to(device, torch.float32)
    for weights in module.parameters():
        if weights.ndim == 4:
            weights.data = weights.data.contiguous(memory_format=torch.channels_last)
    return module
