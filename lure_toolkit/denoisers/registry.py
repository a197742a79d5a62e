"""The built-in denoisers by name. Each is imported when it is first asked for."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lure_toolkit.denoisers.base import Denoiser

DENOISERS = {
    "bm3d": "bm3d.denoiser:BM3D",
    "bm3d-package": "bm3d_package:BM3DPackage",
    "wavelet": "wavelets.threshold:Wavelet",
    "invariant-wavelet": "wavelets.threshold:InvariantWavelet",
    "bayes-shrink": "wavelets.adaptive:BayesShrink",
    "neigh-shrink": "wavelets.adaptive:NeighShrink",
    "robust-wavelet": "wavelets.robust:RobustWavelet",
    "total-variation": "total_variation:TotalVariation",
    "non-local-means": "non_local_means:NonLocalMeans",
    "lee": "window.lee:Lee",
    "kuan": "window.lee:Kuan",
    "frost": "window.frost:Frost",
    "enhanced-lee": "window.enhanced_lee:EnhancedLee",
    "refined-lee": "window.refined_lee:RefinedLee",
    "lee-sigma": "window.lee_sigma:LeeSigma",
    "gamma-map": "window.gamma_map:GammaMAP",
    "boxcar": "window.boxcar:Boxcar",
    "median": "window.median:Median",
    "srad": "srad:SRAD",
}


def find_denoiser(name: str) -> "type[Denoiser]":
    """Return the class of the built-in denoiser with this name."""
    if name not in DENOISERS:
        raise ValueError(f"There is no denoiser {name!r}; choose one of {', '.join(DENOISERS)}.")
    module, _, class_name = DENOISERS[name].partition(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), class_name)


def networks() -> ModuleType:
    """Return the package of networks, which loads torch."""
    return importlib.import_module("lure_toolkit.networks")


def is_torch_module(candidate: Any) -> bool:
    """Whether this is a ``torch.nn.Module``. If torch is not loaded, it cannot be one."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.nn.Module)


def builtin_name(denoiser: "Denoiser") -> str | None:
    """Return the name of a built-in denoiser, and None for a user's own."""
    path = f"{type(denoiser).__module__}:{type(denoiser).__name__}"
    return next((name for name in DENOISERS if path == f"{__package__}.{DENOISERS[name]}"), None)
