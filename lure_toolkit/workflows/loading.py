"""Reading back what tuning and training have saved."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lure_toolkit.runtime.atomic import PathLike
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.storage import reading
from lure_toolkit.workflows.report.notebook import as_html
from lure_toolkit.workflows.resolving import as_denoiser


def load(path: PathLike, denoiser: Callable[..., Any] | None = None) -> Any:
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
        from lure_toolkit import networks

        return networks.load(path, denoiser)  # type: ignore[arg-type]
    with reading(path) as record:
        named = denoiser or record["denoiser"] or _placeholder(record["name"])
        return replace(TuningResult.from_dict(record, as_denoiser(named)), _display=as_html)


def _placeholder(name: str) -> Callable[..., Any]:
    def unnamed(image: Any, /, **params: Any) -> Any:
        raise ValueError("it is not built in; name it again, as in load(path, function)")

    unnamed.__name__ = name
    return unnamed
