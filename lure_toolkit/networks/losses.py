"""Losses for any training loop: LURE, which needs no clean image, and the oracle that does."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from lure_toolkit.images.gaps import mirror_sources
from lure_toolkit.networks.architectures.base import checked_output
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.risk import shift, taylor
from lure_toolkit.runtime.backends import to_device_of
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.seeds import Seed, stream

Model = Callable[..., Any]

_MOST_PASSES = 6


def check_one_model(noise: NoiseModel) -> NoiseModel:
    """Return `noise`, or raise a ValueError if its bands have different models."""
    if len(check_noise(noise).parts) > 1:
        raise ValueError(
            "Training takes one noise model for all bands, and these bands have different ones. "
            "Train on each band with its own model from noise.bands."
        )
    return noise


class Loss:
    """A weighted mean over the pixels that hold data. A subclass writes `errors`.

    Parameters
    ----------
    noise : NoiseModel
    rng : int or Generator, optional
        The seed of a loss that is random. Each call goes on with fresh numbers.
    """

    needs_clean: ClassVar[bool] = False

    needs_teacher: ClassVar[bool] = False
    """Whether `train` is to make up the clean images that it needs, if none are given."""

    error_power = 1
    """The power of a squared error that it is; 0 for a loss that has no units to weight."""

    def __init__(self, noise: NoiseModel, *, rng: Seed = 0) -> None:
        self.noise, self.rng = check_one_model(noise), stream(rng, "loss")

    def __call__(
        self,
        module: Model,
        noisy: Tensor,
        clean: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
    ) -> Tensor:
        """Return the loss of `module` on a batch, as a scalar tensor.

        Parameters
        ----------
        module : torch.nn.Module or callable
            From a batch to its denoised batch. It is called once, and never gets NaN.
        noisy : Tensor
            (N, C, H, W), on a linear scale. NaN means no data.
        clean : Tensor, optional
            For the losses that need it.
        mask : Tensor, optional
            True where there is data. The other pixels' values affect nothing.
        weights : Tensor, optional
            A factor on each pixel's error, which must not depend on that pixel's noise. The mean
            is over the pixels whose weight is not zero.
        """
        errors, weights = self.weighted_errors(module, noisy, clean, mask=mask, weights=weights)
        return errors.sum() / weights.count_nonzero().clamp(min=1)

    def weighted_errors(
        self,
        module: Model,
        noisy: Tensor,
        clean: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        weights: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return each pixel's share of the loss, and its weight."""
        if not isinstance(noisy, Tensor) or noisy.ndim != 4 or noisy.is_complex():
            raise ValueError("The batch must be a real tensor of the shape (N, C, H, W).")
        if self.needs_clean and (clean is None or clean.shape != noisy.shape):
            raise ValueError(f"{type(self).__name__} needs a clean batch of the same shape.")
        noisy = noisy.to(torch.promote_types(noisy.dtype, torch.float32))
        valid = noisy.isfinite() if mask is None else noisy.isfinite() & mask.bool()
        scored = valid if clean is None else valid & clean.isfinite()
        weights = torch.where(scored, 1.0 if weights is None else weights, 0.0)
        filling = _Filling(module, valid)
        if clean is not None:
            clean = torch.where(scored, clean.to(noisy.dtype), 1.0)
            clean = filling.filled(clean)
        errors = self.errors(filling, torch.where(valid, noisy, 1.0), clean)
        return weights * torch.where(weights > 0, errors, 0.0), weights

    @property
    def settings(self) -> tuple[Any, ...]:
        """What tells this loss from another, when a run is resumed."""
        return (type(self).__qualname__,)

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Return each pixel's loss. `module` takes one batch, or several joined along N."""
        raise NotImplementedError(f"{type(self).__name__} must define errors.")


class LureLoss(Loss):
    """An estimate of a network's mean squared error from the noisy batch alone.

    It stands on the formulae of `estimate_risk`, and sends all passes through the network as one
    batch. Under speckle a pass shifts one group down and no group up, which makes the gradient far
    less noisy. On fixed data it has no lower bound, so keep some pixels out of it and stop by them,
    as `train` does. A network also learns any error of the noise model; see `RenoiseLoss`.

    Parameters
    ----------
    noise : NoiseModel
    method : {"shift", "taylor"}
        "taylor" is the paper's MC-LURE. Its small steps need a network that runs in float32.
    groups, passes : int, optional
        For "shift". The bias falls as 1 / groups. By default there are 2 for lognormal noise, more
        for other or correlated noise, and at most 6 passes. Fewer passes than groups add an
        unshifted one.
    n, K : int
        For "taylor": the numbers of probes and of step sizes, which cost 2·n·K + 1 passes.
    squared : bool
        Return the square of the estimate, as the paper does.
    rng : int or Generator, optional
        The seed of the groups or probes, which are fresh at each call.

    Examples
    --------
    >>> from lure_toolkit import Lognormal
    >>> noise = Lognormal(0.3, mean=1)
    >>> noisy = torch.from_numpy(noise.corrupt(np.ones((8, 1, 128, 128)), rng=0))
    >>> loss = LureLoss(noise, groups=100, passes=100)  # few groups read a little high
    >>> round(loss(torch.nn.Identity(), noisy).item(), 2)  # exp(σ²) − 1 is 0.094
    0.09
    """

    def __init__(
        self,
        noise: NoiseModel,
        *,
        method: Literal["shift", "taylor"] = "shift",
        groups: int | None = None,
        passes: int | None = None,
        n: int = taylor.PROBES,
        K: int = taylor.STEPS,
        squared: bool = False,
        rng: Seed = 0,
    ) -> None:
        super().__init__(noise, rng=rng)
        if method not in ("shift", "taylor"):
            raise ValueError(f"A loss's method must be shift or taylor, not {method!r}.")
        fewest, usual, _ = noise.loss_design
        groups = usual if groups is None else groups
        passes = min(groups, _MOST_PASSES) if passes is None else passes
        check_counts(groups=groups, passes=passes, n=n, K=K)
        if groups < fewest or passes > groups:
            raise ValueError(
                f"There must be at least {fewest} groups, and no more passes than groups."
            )
        self.method, self.groups, self.passes = method, groups, passes
        self.error_power = 2 if squared else 1
        self.probes, self.steps = n, taylor.step_sizes(K)

    @property
    def settings(self) -> tuple[Any, ...]:
        """The class and its arguments."""
        counts = self.groups, self.passes, self.probes, len(self.steps), self.error_power
        return (*super().settings, self.method, *counts)

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the estimate, or its square; see `Loss.__call__`."""
        return super().__call__(*args, **kwargs) ** self.error_power

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Return each pixel's estimate of its squared error."""

        def run(images: list[Tensor]) -> tuple[Tensor, ...]:
            return self.noise.in_risk_units(module(torch.cat(images))).chunk(len(images))

        terms = self._shift_terms if self.method == "shift" else self._taylor_terms
        return self.noise.squared_error(noisy, *terms(run, noisy))

    def _shift_terms(self, run: Model, noisy: Any) -> tuple[Any, Any]:
        labels = to_device_of(
            self.rng.integers(self.groups, size=noisy.shape, dtype=np.int32), noisy
        )
        noise, groups, shifts_up = self.noise, self.groups, self.noise.loss_design.shifts_up
        masks = [shift.group_masks(labels, groups, k, shifts_up) for k in range(self.passes)]
        images = [noise.shift_for_loss(noisy, *pair, 1 / groups, self.rng) for pair in masks]
        if self.passes < self.groups:
            output, *outputs = run([noisy, *images])
        else:
            outputs = run(images)
            output = outputs[0].detach()
        sums = shift.sum_changes(output, outputs, labels, groups, shifts_up)
        return shift.shift_terms(noise, noisy, output, sums, self.passes, groups, shifts_up)

    def _taylor_terms(self, run: Model, noisy: Any) -> tuple[Any, Any]:
        probes = to_device_of(
            self.rng.standard_normal((self.probes, *noisy.shape), np.float32), noisy
        )
        amplitude, lags = self.noise.first_order_shift(noisy)
        output, *outputs = run(
            [noisy, *taylor.probed_images(noisy, amplitude, lags, probes, self.steps)]
        )
        trace = taylor.trace_terms(outputs, amplitude, probes, self.steps)
        return taylor.taylor_terms(self.noise, noisy, output, trace)


class OracleLoss(Loss):
    """The true mean squared error, for comparison: ``OracleLoss(noise)(module, noisy, clean)``."""

    needs_clean = True

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Return (f − X)²."""
        return (self.noise.in_risk_units(module(noisy)) - self.noise.in_risk_units(clean)) ** 2


class _Filling:
    """A module whose gaps are filled after any shift, as they are when it is applied."""

    def __init__(self, module: Model, valid: Tensor) -> None:
        self.module, self.sources = module, None
        if not valid.all():
            gaps = ~valid.flatten(0, 1).cpu().numpy()
            self.sources = to_device_of(mirror_sources(gaps).ravel(), valid)

    def filled(self, batch: Tensor) -> Tensor:
        if self.sources is None:
            return batch
        return batch.reshape(-1, len(self.sources))[:, self.sources].reshape(batch.shape)

    def __call__(self, batch: Tensor, **options: Any) -> Any:
        output = self.module(self.filled(batch), **options)
        return output if options else checked_output(output, batch, self.module).to(batch.dtype)
