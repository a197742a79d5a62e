"""A torch module as a `Denoiser`."""

import copy
import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from torch import nn

from lure_toolkit.denoisers import targets
from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import FLAG, POSITIVE, Parameter, Rule, one_of
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images import Image, ImageSet, Scale
from lure_toolkit.images.tiles import round_up
from lure_toolkit.networks import model_files
from lure_toolkit.networks.architectures.base import Architecture, channels_of, name_of, tiling_of
from lure_toolkit.networks.devices import Device, Precision
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.recipes import find_recipe
from lure_toolkit.networks.run import Run, run_training
from lure_toolkit.networks.running import TILE, Runner
from lure_toolkit.networks.views import MOST_VIEWS, mean_of_views, symmetries
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import AnyArray, Array
from lure_toolkit.tuning import Trial, TuningResult

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure

_ODDS = Rule(lambda odds: POSITIVE.holds(odds) and 1e-12 <= odds < 0.5, "from 1e-12 to below 0.5")
_TRAINED: dict[str, Any] = {
    "keep_targets": True,
    "keep_mean": True,
    "target_odds": 1e-7,
    "views": 4,
}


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
        if isinstance(module, Architecture) and self.stated_noise is not None:
            module = copy.copy(module)  # the weights are shared
            module.noise = self.noise
        return module

    @property
    def name(self) -> str:
        """The module's name in brackets."""
        return f"Network[{name_of(self._runner.module)}]"

    @property
    def traits(self) -> Traits:
        """It sees whole images on one thread, and a tile gets the context that the module needs."""
        margin = round_up(tiling_of(self._runner.module)[0], 32)
        return replace(
            super().traits, needs_whole=True, is_thread_safe=False, least_margin=margin,
            mixes_bands=channels_of(self._runner.module) > 1,
        )  # fmt: skip

    def filter_stack(self, planes: Array, image: Image) -> AnyArray:
        """Run the module on its device, and leave the result there."""
        noisy: AnyArray = self._runner.to_device(planes)
        turns = symmetries(self.noise.lags)
        averaged = partial(mean_of_views, self.module, count=int(self.views), turns=turns)
        denoised: AnyArray = self._runner.run(averaged, noisy, image)
        return self._finished(denoised, noisy)

    @property
    def is_trainable(self) -> bool:
        """Whether `tune` is to train it."""
        has_weights = any(weights.requires_grad for weights in self.module.parameters())
        return self.training is None and has_weights

    @classmethod
    def from_run(cls, run: Run, scale: Scale | None) -> Network:
        """Return the denoiser that a run has trained, with its risk on the held-out pixels."""
        trained = Network(
            run.module, device=run.device, noise=run.data.noise, scale=scale, **_TRAINED
        )
        trained.training = replace(run.training, risk=run.held_out_risk(trained))
        return trained

    def fit(
        self, opened: ImageSet, *, method: str | None, budget: int | None, **options: Any
    ) -> TuningResult:
        """Train for `tune`, whose budget counts steps. The risk is that of the held-out pixels."""
        runner, recipe = self._runner, find_recipe(self.recipe, method)
        options |= {"noise": self.noise, "steps": budget, "device": runner.device}
        trained = self.from_run(run_training(self.module, opened, recipe, **options), self.scale)
        trained._runner = Runner(trained.module, runner.device, runner.precision, runner.tile)
        if (record := trained.training) is None or record.risk is None:
            raise ValueError("This recipe holds no pixels out, so it gives no risk; use train.")
        trials = tuple(Trial({"step": check.step}, check.held_out) for check in record.checks)
        trained = trained.replace(self.given)
        return TuningResult(trained, None, record.risk, trials, record.steps, record.notes)

    def plot(self) -> Figure:
        """Plot the loss curve."""
        if self.training is None:
            raise ValueError(f"{self.name} has not been trained, so it has no loss curve.")
        return self.training.plot()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one safetensors file, for `load` and ``lure denoise --model``."""
        model_files.write(path, self.module, self, self.training, overwrite=overwrite)
