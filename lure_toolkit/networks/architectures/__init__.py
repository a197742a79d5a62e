"""The built-in networks, by name."""

from typing import Any

from lure_toolkit.networks.architectures.base import Architecture
from lure_toolkit.networks.architectures.compact import Compact
from lure_toolkit.networks.architectures.dncnn import DnCNN
from lure_toolkit.networks.architectures.drunet import DRUNet, GSDRUNet
from lure_toolkit.networks.architectures.sar2sar import SAR2SAR
from lure_toolkit.networks.architectures.speckle2void import Speckle2Void
from lure_toolkit.networks.architectures.unet import UNet

ARCHITECTURES: dict[str, type[Architecture]] = {
    kind.__name__.lower(): kind
    for kind in (Compact, UNet, DRUNet, GSDRUNet, DnCNN, SAR2SAR, Speckle2Void)
}


def build(name: str, **options: Any) -> Architecture:
    """Return a new built-in network."""
    if (kind := ARCHITECTURES.get(name.lower().replace("-", ""))) is None:
        raise ValueError(f"There is no network {name!r}; choose one of {', '.join(ARCHITECTURES)}.")
    constructor: Any = kind
    return constructor(**options)
