"""A trained network as one safetensors file. Reading it runs no code."""

import copy
import json
import os
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.smoothing import check_smoothing
from lure_toolkit.files import atomic_path
from lure_toolkit.networks.architectures import ARCHITECTURES, build
from lure_toolkit.networks.architectures.base import Architecture, Wrapped, name_of
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.pretrained.architecture import NoisePredictor
from lure_toolkit.noise import noise_from_dict

FORMAT = "lure_toolkit model"
VERSION = 3
SUFFIX = ".safetensors"

_KEY = "lure_toolkit"
_PRETRAINED = "pretrained"


def check_name(path: str | os.PathLike[str]) -> None:
    """Raise a ValueError unless a model may have this name."""
    if Path(path).suffix.lower() != SUFFIX:
        raise ValueError(f"{path} is to hold a model, so its name must end in {SUFFIX}.")


def describe(module: nn.Module) -> dict[str, Any]:
    """Return what it takes to build the module again. Only built-in ones are named."""
    name = name_of(module)
    if isinstance(module, NoisePredictor):
        return {
            "architecture": _PRETRAINED,
            "name": name,
            "wrapped": False,
            "options": module.options,
        }
    return {
        "architecture": name.lower() if ARCHITECTURES.get(name.lower()) is type(module) else None,
        "name": name,
        "wrapped": isinstance(module, Wrapped),
        "options": module.options if isinstance(module, Architecture) else {},
    }


def write(
    path: str | os.PathLike[str],
    module: nn.Module,
    network: Denoiser,
    training: Training | None,
    *,
    overwrite: bool,
) -> None:
    """Write the weights, with the settings of the `Network` that holds them in the header."""
    check_name(path)
    record = {
        "format": FORMAT,
        "version": VERSION,
        **describe(module),
        "noise": network.noise.to_dict(),
        "scale": network.scale,
        "params": network.params,
        "smoothing": network.smoothing_amount,
        "training": training and training.to_dict(),
    }
    tensors = {k: v.cpu().contiguous().clone() for k, v in module.state_dict().items()}
    content = safetensors.torch.save(tensors, {_KEY: json.dumps(record)})
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(content)


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether this file claims to be one that `write` wrote."""
    try:
        return _KEY in _metadata(path)
    except OSError, safetensors.SafetensorError:
        return False


def read(
    path: str | os.PathLike[str], module: nn.Module | None
) -> tuple[nn.Module, dict[str, Any], float]:
    """Return the module in a file, the other arguments of its `Network`, and its smoothing."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such file; check the name")
    try:
        if _KEY not in (metadata := _metadata(path)):
            raise ValueError("it holds only weights, which networks.load_checkpoint reads")
        record = json.loads(metadata[_KEY])
        if record["format"] != FORMAT or record["version"] not in range(1, VERSION + 1):
            raise ValueError(f"it has version {record['version']}; upgrade lure_toolkit")
        if record["version"] == 1:
            record = _from_version_1(record)
        weights = safetensors.torch.load_file(path)
        module = _rebuild(record, weights, module)
        own = "strength" if isinstance(module, NoisePredictor) else "target_odds"
        arguments = {"noise": noise_from_dict(record["noise"]), "scale": record["scale"]}
        arguments |= {name: bool(record["params"][name]) for name in ("keep_targets", "keep_mean")}
        arguments |= {name: record["params"][name] for name in (own, "views")}
        smoothing = check_smoothing(record["smoothing"] if record["version"] > 2 else 1)
        training = record["training"] and Training.from_dict(record["training"])
    except Exception as error:  # a damaged file fails in many ways
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise ValueError(f"{path} cannot be read as a model: {cause}.") from error
    return module, arguments | {"training": training}, smoothing


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Fill in the settings that were fixed then."""
    corner = {"smooth": False} if record["architecture"] == "compact" else {}
    params = record["params"] | {"target_odds": 1e-5, "views": 1}
    return record | {"options": record["options"] | corner, "params": params}


def _metadata(path: str | os.PathLike[str]) -> dict[str, str]:
    with safetensors.safe_open(path, "pt") as file:
        return file.metadata() or {}


def _rebuild(
    record: dict[str, Any], weights: dict[str, Tensor], own: nn.Module | None
) -> nn.Module:
    options = record["options"]
    if record["architecture"] == _PRETRAINED:
        return NoisePredictor.around(weights, options).requires_grad_(False)
    if own is None and record["architecture"] is None:
        raise ValueError(
            f"{record['name']} is not built in; give it again, as in load(path, module)"
        )
    if own is None:
        return build_around(weights, record["architecture"], **options)
    if record["wrapped"]:
        own = Wrapped(own, level=options["level"], grey=options["grey"])
    return _with_weights(copy.deepcopy(own), weights)


def build_around(weights: dict[str, Tensor], name: str, **options: Any) -> nn.Module:
    """Return a built-in network with these weights, taking no memory for any that a file claims."""
    if max(options.get("depth", 0), options.get("blocks", 0)) > len(weights):
        raise ValueError("it claims more layers than it holds")
    with torch.device("meta"):
        return _with_weights(build(name, **options), weights)


def _with_weights(module: nn.Module, weights: dict[str, Tensor]) -> nn.Module:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError("its weights are not finite")
    try:
        module.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise ValueError(f"its weights do not fit a {name_of(module)}") from error
    return module.float().eval()


def first_line(error: Exception) -> str:
    """Return the start of an error's message, without a full stop."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
