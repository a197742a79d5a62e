"""Public checkpoints of Gaussian denoisers: those of DPIR, KAIR, GSPnP and deepinv."""

import os
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from lure_toolkit.networks.legacy_checkpoints import read_legacy_checkpoint
from lure_toolkit.networks.model_files import SUFFIX, build_around, first_line

Weights = dict[str, Tensor]

_NESTS = "state_dict", "model_state_dict", "params"
_GRADIENT_STEP = "student_grad.model."


def load_checkpoint(path: str | os.PathLike[str], **options: Any) -> nn.Module:
    """Return the `DRUNet`, `GSDRUNet` or `DnCNN` that a file holds. No code is run.

    The network and its size are told from the names and shapes of the weights.

    Parameters
    ----------
    path : path-like
        A .pth, .ckpt or .safetensors file.
    **options
        For the network, such as ``level=15 / 255`` for a DnCNN that was trained at that σ.
    """
    content = read_tensors(path)
    try:
        content = next((content[nest] for nest in _NESTS if nest in content), content)
        weights = {name.removeprefix("module."): tensor for name, tensor in content.items()}
        is_dncnn = {"model.0.weight", "in_conv.weight"} & set(weights)
        name, weights, found = _dncnn(weights) if is_dncnn else _drunet(weights)
        return build_around(weights, name, **found | options)
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        cause = first_line(error) if isinstance(error, ValueError) else "its layers are unknown"
        raise ValueError(f"{path} is no DRUNet, GS-DRUNet or DnCNN checkpoint: {cause}.") from error


def read_tensors(path: str | os.PathLike[str]) -> Any:
    """Return the tensors and plain values in a file, and refuse any other object unread."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such file; check the name")
    try:
        if Path(path).suffix.lower() == SUFFIX:
            return safetensors.torch.load_file(path)
        if not zipfile.is_zipfile(path):
            return read_legacy_checkpoint(Path(path))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError(
            f"{path} holds more than tensors, or is no checkpoint, and reading it could run code. "
            "Save its state_dict() alone."
        ) from error
    except Exception as error:  # a damaged file fails in many ways
        raise ValueError(
            f"{path} is cut short, damaged or no checkpoint; copy it again."
        ) from error


def _drunet(weights: Weights) -> tuple[str, Weights, dict[str, Any]]:
    inner = {k.partition(_GRADIENT_STEP)[2]: v for k, v in weights.items() if _GRADIENT_STEP in k}
    weights = inner or weights
    channels, width = weights["m_tail.weight"].shape[:2]
    blocks = sum(name.startswith("m_body.") for name in weights) // 2
    options = {"channels": channels, "width": width, "blocks": blocks}
    return "gsdrunet" if inner else "drunet", weights, options


def _dncnn(weights: Weights) -> tuple[str, Weights, dict[str, Any]]:
    depth = sum(tensor.ndim == 4 for tensor in weights.values())
    options: dict[str, Any] = {"depth": depth}
    if "in_conv.weight" in weights:  # deepinv's adds its output, and is for σ = 2 / 255
        layers = ["in_conv", *(f"conv_list.{i}" for i in range(depth - 2)), "out_conv"]
        weights = {
            f"model.{2 * i}.{kind}": weights[f"{layer}.{kind}"] * (-1 if i == depth - 1 else 1)
            for i, layer in enumerate(layers)
            for kind in ("weight", "bias")
        }
        options["level"] = 2 / 255
    options["width"], options["channels"] = weights["model.0.weight"].shape[:2]
    options["batch_norm"] = any(name.endswith("running_mean") for name in weights)
    return "dncnn", weights, options
