"""How kernels are compiled. They release the GIL, so that plain threads can share them."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Everything of fast-math that keeps NaN, which marks missing pixels.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "nogil": True,
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call, and cache beside the source or else in the user's folder."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither can be written
        return numba.njit(**_OPTIONS)(function)


class _Announcer(event.Listener):
    """Explains the wait, once."""

    has_spoken = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__  # None for one made by exec
        if str(module).startswith("lure_toolkit.") and not self.has_spoken:
            self.has_spoken = True
            logging.getLogger(__name__).warning(
                "Compiling for this machine, which takes some seconds. Later runs skip this."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
