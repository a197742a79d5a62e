"""From a model file or a public checkpoint to something that denoises."""

from typing import Any

from torch import nn

from lure_toolkit.networks.adaptation.adapted import Adapted
from lure_toolkit.networks.checkpoints import load_checkpoint
from lure_toolkit.networks.devices import Device
from lure_toolkit.networks.model_files import is_model, read
from lure_toolkit.networks.network import Network
from lure_toolkit.networks.pretrained.architecture import NoisePredictor
from lure_toolkit.runtime.atomic import PathLike


def load(path: PathLike, module: nn.Module | None = None, **options: Any) -> Any:
    """Read a model that `Network.save` or ``lure train`` wrote. No code is run.

    Parameters
    ----------
    path : path-like
    module : torch.nn.Module, optional
        The user's own module that was trained. A file names only built-in networks.
    **options
        The device, precision, tile and views of `Network`.

    Returns
    -------
    Network or Adapted
    """
    module, arguments, smoothing = read(path, module)
    if isinstance(module, NoisePredictor):
        training = arguments.pop("training")
        return Adapted(module, training, **arguments | options).with_smoothing(smoothing)
    return Network(module, **arguments | options).with_smoothing(smoothing)


def load_any(path: PathLike, device: Device) -> Network | Adapted | nn.Module:
    """Return a model that `Network.save` wrote, or the module in a public checkpoint."""
    return load(path, device=device) if is_model(path) else load_checkpoint(path)
