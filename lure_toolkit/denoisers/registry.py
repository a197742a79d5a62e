"""The built-in denoisers by name. Each is imported when it is first asked for."""

import pkgutil
from functools import cache
from importlib.util import resolve_name

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.names import ALL_DENOISERS


def find_denoiser(name: str) -> type[Denoiser]:
    """Return the class of the built-in denoiser with this name."""
    if name not in ALL_DENOISERS:
        names = ", ".join(ALL_DENOISERS)
        raise ValueError(f"There is no denoiser {name!r}; choose one of {names}.")
    return pkgutil.resolve_name(_path_of(name))


def builtin_name(denoiser: Denoiser) -> str | None:
    """Return the name of a built-in denoiser, and None for a user's own."""
    path = f"{type(denoiser).__module__}:{type(denoiser).__name__}"
    return next((name for name in ALL_DENOISERS if path == _path_of(name)), None)


@cache
def _path_of(name: str) -> str:
    return resolve_name(f".{ALL_DENOISERS[name]}", __package__)
