"""A noise model and a tuning result in words, for the command line and the report."""

from lure_toolkit.denoisers.base import describe
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk
from lure_toolkit.tuning import TuningResult

_SYMBOLS = {"sigma": "σ"}


def describe_noise(noise: NoiseModel) -> str:
    """Return the family, the level and the correlation, for each band if they differ."""
    if len(noise.parts) > 1:
        return "; ".join(f"band {p.start + 1}: {describe_noise(model)}" for p, model in noise.parts)
    numbers = {"sigma": noise.sigma, "looks": getattr(noise, "looks", None)} | noise.levels
    levels = {
        name: f"{_SYMBOLS.get(name, name)} = {value:.3g}"
        for name, value in numbers.items()
        if value and name != "mean"
    }
    if noise.stderr:
        levels[noise.level_name] += f" ± {noise.stderr:.2g}"
    levels[noise.level_name] += " at most" * bool(noise.texture)
    correlation = "independent pixels"
    if noise.correlation is not None:
        correlation = "correlation {:.2f} down and {:.2f} across".format(*noise.lag_one)
    return ", ".join([f"{noise.family} ({noise.kind})", *levels.values(), correlation])


def describe_gain(risk: Risk) -> str:
    """Return the estimated gain with its 95% interval, or why there is none."""
    low, high = risk.gain_interval
    if low is None:
        return f"unknown: {risk}"
    if risk.gain is None or risk.mse < risk.stderr:  # the estimate itself is mostly chance
        return f"at least {low:.1f} dB at 95% ({risk})"
    interval = f"at least {low:.1f}" if high is None else f"{low:.1f} to {high:.1f}"
    return f"{risk.gain:.1f} dB estimated ({interval} dB at 95%; {risk})"


def describe_result(result: TuningResult) -> dict[str, str]:
    """Return the noise, the chosen parameters and the gain, each under its label."""
    count = len(result.trials)
    return {
        "noise": describe_noise(result.noise),
        "denoiser": f"{describe(result.denoiser)}, from {count} candidate{'s' * (count != 1)}",
        "gain": describe_gain(result.risk),
    }
