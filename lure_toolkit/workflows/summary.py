"""A noise model and a tuning result in words, for the command line and the report."""

from lure_toolkit.denoisers.base import describe
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk
from lure_toolkit.tuning import TuningResult


def describe_noise(noise: NoiseModel) -> str:
    """Return the family, the level and the correlation."""
    kind = "multiplicative" if noise.multiplicative else "additive"
    levels = {"sigma": f"σ = {noise.sigma:.3g}"}
    if (looks := getattr(noise, "looks", None)) is not None:
        levels["looks"] = f"looks = {looks:.3g}"
    if noise.stderr:
        levels[noise.level_name] += f" ± {noise.stderr:.2g}"
    correlation = "independent pixels"
    if noise.correlation is not None:
        correlation = "correlation {:.2f} down and {:.2f} across".format(*noise.lag_one)
    return ", ".join([f"{noise.family} ({kind})", *levels.values(), correlation])


def describe_gain(risk: Risk) -> str:
    """Return the estimated gain with its 95% interval, or why there is none."""
    low, high = risk.gain_interval
    if risk.gain is None or low is None:
        return f"unknown: {risk}"
    interval = f"at least {low:.1f}" if high is None else f"{low:.1f} to {high:.1f}"
    return f"{risk.gain:.1f} dB estimated ({interval} dB at 95%; {risk})"


def describe_result(result: TuningResult) -> dict[str, str]:
    """Return the noise, the chosen parameters and the gain, each under its label."""
    return {
        "noise": describe_noise(result.noise),
        "denoiser": f"{describe(result.denoiser)}, from {len(result.trials)} candidates",
        "gain": describe_gain(result.risk),
    }
