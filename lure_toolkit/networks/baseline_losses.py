"""The losses of the paper's deep baselines, adapted to lognormal noise as in its section 4.2."""

import math
from typing import Any

import torch
from torch import Tensor

from lure_toolkit.networks.losses import Loss, Model
from lure_toolkit.runtime.backends import to_device_of, to_host


class LogLoss(Loss):
    """The squared error of the logarithm. It makes any network a log-domain denoiser."""

    needs_clean, error_power = True, 0
    power = 2

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Compare the output and the clean image where the noise is additive."""
        to_additive = self.noise.to_additive
        return abs(to_additive(module(noisy)) - to_additive(clean)) ** self.power


class SarCnnLoss(LogLoss):
    """SAR-CNN's loss: the absolute error of the logarithm."""

    power = 1


class Sar2SarLoss(Loss):
    """SAR2SAR's first stage: two fresh noisy copies of a clean image, one the other's target.

    The lognormal likelihood of the target is the squared error of its logarithm.
    """

    needs_clean, error_power = True, 0

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Draw both copies; `noisy` is not used."""
        source, target = (
            to_device_of(self.noise.corrupt_planes(to_host(clean), self.rng), clean)
            for _ in range(2)
        )
        output = module(source)
        noise = self.noise
        logs = (output + noise.floor).log() if noise.multiplicative else noise.to_additive(output)
        return (logs - self.noise.to_additive(target)) ** 2


class Speckle2VoidLoss(Loss):
    """The negative log-likelihood of gamma speckle under the prior that `Speckle2Void` predicts."""

    error_power = 0

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Return it without the terms in Y alone, so that it has no units."""
        alpha, beta = module(noisy, prior=True)
        looks = 1 / self.noise.relative_variance
        ratio = looks * (noisy + self.noise.floor) / self.noise.mean / beta
        log_beta = torch.lgamma(alpha) + math.lgamma(looks) - torch.lgamma(alpha + looks)
        return (looks + alpha) * ratio.log1p() - looks * ratio.log() + log_beta
