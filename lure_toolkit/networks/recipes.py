"""The settings of a training run, and the presets for the paper's recipe and its baselines."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from lure_toolkit.networks.architectures import Architecture, build
from lure_toolkit.networks.baseline_losses import LogLoss, Sar2SarLoss, SarCnnLoss, Speckle2VoidLoss
from lure_toolkit.networks.devices import Precision
from lure_toolkit.networks.losses import Loss, LureLoss, OracleLoss
from lure_toolkit.networks.renoising import RenoiseLoss
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.checks import check_counts


def guarded_lure(noise: NoiseModel) -> Loss:
    """Return a `LureLoss`, which `train` replaces by `RenoiseLoss` where it is not safe."""
    return LureLoss(noise)


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes
    ----------
    loss : Loss or callable
        A loss, or a function from the noise model to one. By default `LureLoss`, which gives way
        to `RenoiseLoss` if the noise model is not exact. A loss that is named is always kept.
    lr : float, optional
        The highest learning rate; by default the network's attribute ``lr``, or 0.001.
    batch, patch : int
        The number of patches in a step of each process, and their side.
    precision : {"auto", "bfloat16", "float32"}
        Of the convolutions. "auto" is bfloat16 where the hardware has it.
    plain_adam : bool
        Use Adam at a constant rate, with no Muon, clipping or averaging of the weights.
    held_out : float
        The share of the pixels, in at most 400,000, that choose the weights. With 0 the last ones
        are returned, which is not safe for LURE on little data.
    network : str
    options : dict
        The built-in network that goes with it, and its arguments.
    """

    loss: Loss | Callable[..., Loss] = guarded_lure
    lr: float | None = None
    batch: int = 8
    patch: int = 48
    precision: Precision = "auto"
    plain_adam: bool = False
    held_out: float = 0.15
    network: str = "compact"
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_counts(batch=self.batch, patch=self.patch)
        if self.lr is not None and not 0 < self.lr < math.inf:
            raise ValueError(f"lr must be a positive number, not {self.lr}.")
        if not 0 <= self.held_out <= 0.5:
            raise ValueError(f"held_out must be a share from 0 to 0.5, not {self.held_out}.")

    def new_network(self, channels: int = 1, **options: Any) -> Architecture:
        """Return the network that goes with this recipe."""
        return build(self.network, channels=channels, **self.options | options)


_TAYLOR = partial(LureLoss, method="taylor")

RECIPES = {
    "lure": Recipe(patch=64),
    "renoise": Recipe(RenoiseLoss, patch=64),
    "paper": Recipe(
        partial(_TAYLOR, n=1, K=12, squared=True),
        lr=1e-6,
        precision="float32",
        plain_adam=True,
        network="unet",
    ),
    "supervised": Recipe(OracleLoss, patch=64, held_out=0),
    "sar-cnn": Recipe(
        SarCnnLoss, held_out=0, network="dncnn", options={"depth": 19, "batch_norm": True}
    ),
    "sar2sar": Recipe(Sar2SarLoss, batch=4, patch=64, held_out=0, network="sar2sar"),
    "speckle2void": Recipe(Speckle2VoidLoss, batch=4, patch=64, network="speckle2void"),
    "log-dncnn": Recipe(LogLoss, held_out=0, network="dncnn", options={"batch_norm": True}),
    "log-unet": Recipe(LogLoss, held_out=0, network="unet"),
}


def find_recipe(recipe: str | Recipe, method: str | None = None, **changes: Any) -> Recipe:
    """Return a recipe or a preset, with the LURE estimator and the other changes given."""
    if not isinstance(recipe, Recipe) and recipe not in RECIPES:
        raise ValueError(f"There is no recipe {recipe!r}; choose one of {', '.join(RECIPES)}.")
    if method not in (None, "shift", "taylor"):
        raise ValueError(f"A network is trained by the method shift or taylor, not {method!r}.")
    by_method: dict[str, dict[str, Any]] = {
        "shift": {"loss": LureLoss},
        "taylor": {"loss": _TAYLOR, "precision": "float32"},
    }
    changes = by_method.get(method or "", {}) | {k: v for k, v in changes.items() if v is not None}
    return replace(recipe if isinstance(recipe, Recipe) else RECIPES[recipe], **changes)
