"""From names, functions and torch modules to denoisers, and from arguments to their images."""

import sys
from collections.abc import Callable
from typing import Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import Function
from lure_toolkit.denoisers.log_domain import HomomorphicFunction
from lure_toolkit.denoisers.registry import find_denoiser
from lure_toolkit.images import ImageSet, open_images
from lure_toolkit.noise.families import is_multiplicative


def as_denoiser(denoiser: Any, *, reach: int | None = None) -> Denoiser:
    """Return a `Denoiser` for one of its instances, classes or names, a module or a function."""
    if is_plain_function(denoiser):
        return Function(denoiser, reach=reach)
    if is_torch_module(denoiser):
        from lure_toolkit.networks import Network

        return Network(denoiser)
    denoiser = find_denoiser(denoiser) if isinstance(denoiser, str) else denoiser
    return denoiser() if isinstance(denoiser, type) else denoiser


def is_plain_function(denoiser: Any) -> bool:
    """Whether this is none of the other things that `as_denoiser` takes."""
    is_class = isinstance(denoiser, type) and issubclass(denoiser, Denoiser)
    return not (is_class or isinstance(denoiser, Denoiser | str) or is_torch_module(denoiser))


def is_torch_module(candidate: Any) -> bool:
    """Whether this is a ``torch.nn.Module``. If torch is not loaded, it cannot be one."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.nn.Module)


def open_for(denoiser: Denoiser, noisy: Any, **options: Any) -> ImageSet:
    """Call `open_images` with the scale and the kind of noise that a denoiser was given."""
    kind = is_multiplicative(denoiser.stated_noise)
    return open_images(noisy, scale=denoiser.scale, multiplicative=kind, **options)


def usual_for(opened: ImageSet, default: Denoiser) -> Denoiser:
    """Return the default denoiser or, for a polarimetric matrix, one that takes it in its place."""
    if not any(image.matrix for image in opened.images):
        return default
    other = find_denoiser("refined-lee")(noise=default.stated_noise, scale=default.scale)
    return other.replace(default.given)


class LogDomain(HomomorphicFunction):
    """Apply a Gaussian denoiser to the logarithm of the image, with the bias of the log put right.

    Parameters
    ----------
    function : callable
        ``function(image, sigma, **keywords)``. It gets the whole image, with its channels. A torch
        module runs as a `networks.GaussianNetwork`, on the best device, and so do these steps.
    strength : float
        The factor on the σ that `function` is told.
    **params
        Those of `Homomorphic` and `Denoiser`. Any other goes to `function`, and can be tuned.

    Examples
    --------
    >>> from scipy import ndimage
    >>> from lure_toolkit import Lognormal
    >>> def blur(image, sigma):
    ...     return ndimage.gaussian_filter(image, 5 * sigma)
    >>> LogDomain(blur, noise=Lognormal(0.3)).name
    'LogDomain[blur]'
    """

    def __init__(self, function: Callable[..., Any], /, **params: Any) -> None:
        module: Any = function
        if is_torch_module(module):
            from lure_toolkit.networks import GaussianNetwork

            function = GaussianNetwork(module)
        super().__init__(function, **params)
