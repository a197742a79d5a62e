"""Networks, their losses and their training. Only this package imports torch."""

try:
    import safetensors  # noqa: F401
    import torch  # noqa: F401
except (ImportError, OSError) as error:
    raise ImportError(
        f"Networks need torch and safetensors ({error}): pip install 'lure_toolkit[torch]'"
    ) from error

from lure_toolkit.networks.adaptation.adapted import Adapted
from lure_toolkit.networks.architectures import (
    ARCHITECTURES,
    SAR2SAR,
    Architecture,
    Compact,
    DnCNN,
    DRUNet,
    GSDRUNet,
    Speckle2Void,
    UNet,
)
from lure_toolkit.networks.baseline_losses import LogLoss, Sar2SarLoss, SarCnnLoss, Speckle2VoidLoss
from lure_toolkit.networks.checkpoints import load_checkpoint
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.loading import load, load_any
from lure_toolkit.networks.losses import Loss, LureLoss, OracleLoss
from lure_toolkit.networks.network import Network
from lure_toolkit.networks.recipes import RECIPES, Recipe
from lure_toolkit.networks.renoising import RenoiseLoss
from lure_toolkit.networks.running import GaussianNetwork
from lure_toolkit.networks.training import train

__all__ = [
    "ARCHITECTURES",
    "RECIPES",
    "SAR2SAR",
    "Adapted",
    "Architecture",
    "Compact",
    "DRUNet",
    "DnCNN",
    "GSDRUNet",
    "GaussianNetwork",
    "LogLoss",
    "Loss",
    "LureLoss",
    "Network",
    "OracleLoss",
    "Recipe",
    "RenoiseLoss",
    "Sar2SarLoss",
    "SarCnnLoss",
    "Speckle2Void",
    "Speckle2VoidLoss",
    "Training",
    "UNet",
    "load",
    "load_any",
    "load_checkpoint",
    "train",
]
