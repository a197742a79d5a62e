"""The built-in denoisers by name. Each is imported when it is first asked for."""

import importlib

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.names import ALL_DENOISERS


def find_denoiser(name: str) -> type[Denoiser]:
    """Return the class of the built-in denoiser with this name."""
    if name not in ALL_DENOISERS:
        raise ValueError(
            f"There is no denoiser {name!r}; choose one of {', '.join(ALL_DENOISERS)}."
        )
    module, _, class_name = ALL_DENOISERS[name].partition(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), class_name)


def builtin_name(denoiser: Denoiser) -> str | None:
    """Return the name of a built-in denoiser, and None for a user's own."""
    path = f"{type(denoiser).__module__}:{type(denoiser).__name__}"
    return next(
        (name for name in ALL_DENOISERS if path == f"{__package__}.{ALL_DENOISERS[name]}"), None
    )
