"""A torch module as a `Denoiser`."""

import copy
import os
import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

from torch import nn

from lure_toolkit.arrays import Array, Layout
from lure_toolkit.backends import AnyArray
from lure_toolkit.denoisers import targets
from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import FLAG, POSITIVE, Parameter, Rule, one_of
from lure_toolkit.networks.architectures.base import Architecture, name_of, tiling_of
from lure_toolkit.networks.devices import Device, Precision
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.running import TILE, Runner
from lure_toolkit.networks.views import MOST_VIEWS, mean_of_views, symmetries
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale
from lure_toolkit.tiling import round_up
from lure_toolkit.tuning import Trial, TuningResult

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure

_ODDS = Rule(lambda odds: POSITIVE.holds(odds) and 1e-12 <= odds < 0.5, "from 1e-12 to below 0.5")


class Network(Homomorphic):
    """A copy of a module that maps noisy NCHW batches to clean ones, behind the usual interface.

    `tune` trains it. The network that `train` or `tune` returns is frozen, like any parameter that
    is given; `train` fine-tunes it.

    Parameters
    ----------
    module : torch.nn.Module
    device : str or torch.device
        "auto" is CUDA or MPS if there is one. Risk estimators leave their passes there.
    precision : {"float32", "bfloat16", "auto"}
        Of the convolutions when it is applied. bfloat16 is faster, and right to about 0.1%.
    tile : int
        Larger images are denoised in tiles of this side, with as much context as the module needs
        (its attribute ``margin``, or else 96 pixels).
    recipe : str or Recipe
        How `tune` is to train it.
    keep_targets, keep_mean : bool
        See `Homomorphic`. Training turns both on.
    target_odds : float
        See `Homomorphic`. Training sets 1e-7, since a network knows bright speckle when it sees it.
    views : int
        Average over so many turned and displaced views, from 1 to 8. Each costs a pass. Training
        sets 4.
    noise, scale
        See `Denoiser`.

    Attributes
    ----------
    training : Training or None
        How its weights were found.
    """

    shorten_tail: Any = False
    keep_targets = Parameter(False, rule=FLAG)
    keep_mean = Parameter(False, rule=FLAG)
    target_odds = Parameter(targets.ODDS, rule=_ODDS)
    views = Parameter(1, rule=one_of(range(1, MOST_VIEWS + 1)))

    sees_whole_image = True

    def __init__(
        self,
        module: nn.Module,
        /,
        *,
        device: Device = "auto",
        precision: Precision = "float32",
        tile: int = TILE,
        recipe: Any = "lure",
        training: Training | None = None,
        noise: NoiseModel | None = None,
        scale: Scale | None = None,
        **params: Any,
    ) -> None:
        if not isinstance(module, nn.Module):
            raise TypeError(f"Network needs a torch.nn.Module, not {type(module).__name__}.")
        self._runner = Runner(module, device, precision, tile)
        self.recipe, self.training = recipe, training
        super().__init__(noise=noise, scale=scale, **params)

    @property
    def module(self) -> nn.Module:
        """The module, on the device and set to this noise model."""
        module = self._runner.module
        if isinstance(module, Architecture) and self.has_noise:
            module = copy.copy(module)  # the weights are shared
            module.noise = self.noise
        return module

    @property
    def name(self) -> str:
        """The module's name in brackets."""
        return f"Network[{name_of(self._runner.module)}]"

    @property
    def margin(self) -> int:
        """The context that the module needs."""
        return round_up(max(tiling_of(self._runner.module)[0], super().margin), 32)

    def _to_device(self, planes: Array) -> AnyArray:
        return self._runner.to_device(planes)

    def _filter_planes(self, planes: AnyArray, layout: Layout) -> AnyArray:
        module, turns = self.module, symmetries(self.noise.lags)
        averaged = partial(mean_of_views, module, count=int(self.views), turns=turns)
        denoised: AnyArray = self._runner.run(averaged, planes, layout)
        return self._finished(denoised, planes)

    @property
    def is_trainable(self) -> bool:
        """Whether `tune` is to train it."""
        has_weights = any(weights.requires_grad for weights in self.module.parameters())
        return self.training is None and has_weights

    def fit(self, noisy: Any, *, method: Any, budget: int | None, **options: Any) -> TuningResult:
        """Train for `tune`, whose budget counts steps. The risk is that of the held-out pixels."""
        from lure_toolkit.networks.training import train

        runner = self._runner
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # they become notes
            trained = train(
                self, noisy, noise=self.noise, scale=self.scale, recipe=self.recipe, steps=budget,
                method=None if method == "shift" else method, device=runner.device, **options,
            )  # fmt: skip
        trained._runner = Runner(trained.module, runner.device, runner.precision, runner.tile)
        if (record := trained.training) is None or record.risk is None:
            raise ValueError("This recipe holds no pixels out, so it gives no risk; use train.")
        trials = tuple(Trial({"step": check.step}, check.held_out) for check in record.checks)
        trained = trained.replace(**self.given)
        return TuningResult(trained, None, record.risk, trials, record.steps, record.notes)

    def plot(self) -> "Figure":
        """Plot the loss curve."""
        if self.training is None:
            raise ValueError(f"{self.name} has not been trained, so it has no loss curve.")
        return self.training.plot()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one safetensors file, for `load` and ``lure denoise --model``."""
        from lure_toolkit.networks.model_files import save

        save(self, path, overwrite=overwrite)
