"""A tuning result as a JSON file."""

import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from lure_toolkit.denoisers.function import as_denoiser
from lure_toolkit.denoisers.registry import builtin_name, networks
from lure_toolkit.files import atomic_path
from lure_toolkit.noise import noise_from_dict
from lure_toolkit.risk import Risk
from lure_toolkit.tuning.result import Trial, TuningResult

FORMAT = "lure_toolkit tuning result"
VERSION = 1

_LARGEST_FILE = 2**26


def save(result: TuningResult, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write `result`, without its image."""
    denoiser, builtin = result.denoiser, builtin_name(result.denoiser)
    record = {
        "format": FORMAT,
        "version": VERSION,
        "denoiser": builtin,
        "name": denoiser.name,
        "params": result.params,
        # Stored so that a later change of a default does not change this denoiser.
        "defaults": {
            k: v for k, v in denoiser.params.items() if builtin and k not in result.params
        },
        "noise": result.noise.to_dict(),
        "scale": denoiser.scale,
        "risk": dataclasses.asdict(result.risk),
        "evaluations": result.evaluations,
        "notes": result.notes,
        "trials": [vars(trial) for trial in result.trials],
    }
    text = json.dumps(record, indent=1, default=_plain)
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(f"{value!r} cannot be saved: parameters must be numbers, text or lists.")


def load(path: str | os.PathLike[str], denoiser: Callable[..., Any] | None = None) -> Any:
    """Read what `TuningResult.save`, ``lure tune`` or ``lure train`` wrote. No code is run.

    Parameters
    ----------
    path : path-like
    denoiser : callable or Denoiser, optional
        The user's own function or denoiser that was tuned. A file names only built-in ones, so
        without it such a result can be read but not applied.

    Returns
    -------
    TuningResult or networks.Network
        The latter for a .safetensors model.
    """
    if Path(path).suffix.lower() == ".safetensors":
        return networks().load(path, denoiser)
    if Path(path).stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is too large to be a tuning result.")
    try:
        record = json.loads(Path(path).read_bytes())
        if record["format"] != FORMAT:
            raise ValueError(f"its format is {record['format']!r}")
        if record["version"] != VERSION:
            raise ValueError(f"it has version {record['version']}; upgrade lure_toolkit")
        return _from_record(record, denoiser)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} cannot be read as a tuning result: {cause}.") from error


def _from_record(record: dict[str, Any], own: Callable[..., Any] | None) -> TuningResult:
    def unnamed(image: Any, **params: Any) -> Any:
        raise ValueError("it is not built in; name it again, as in load(path, function)")

    unnamed.__name__ = record["name"]
    denoiser = as_denoiser(own or record["denoiser"] or unnamed)
    current = denoiser.params
    changed = {k: v for k, v in _tuples(record["defaults"]).items() if current.get(k) != v}
    noise, params = noise_from_dict(record["noise"]), changed | _tuples(record["params"])
    return TuningResult(
        denoiser=denoiser.replace(noise=noise, scale=record["scale"], **params),
        image=None,
        risk=Risk(**record["risk"]),
        trials=tuple(Trial(_tuples(t["params"]), t["mse"], t["error"]) for t in record["trials"]),
        evaluations=record["evaluations"],
        notes=tuple(record["notes"]),
    )


def _tuples(params: dict[str, Any]) -> dict[str, Any]:
    return {k: tuple(value) if isinstance(value, list) else value for k, value in params.items()}
