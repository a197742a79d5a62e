"""What the commands print."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lure_toolkit.noise import NoiseModel
    from lure_toolkit.risk import Risk
    from lure_toolkit.tuning import TuningResult


@dataclasses.dataclass
class Outcome:
    """What one job found: `lines` and `notes` for people, and `record` for programs."""

    lines: dict[str, str]
    record: dict[str, Any]
    notes: Iterable[str] = ()

    def about(self, **paths: Any) -> Outcome:
        """Return this with the files that the job read and wrote."""
        named = {label: str(path) for label, path in paths.items() if path is not None}
        first = {label: path for label, path in named.items() if label == "input"}
        return Outcome(first | self.lines | named, named | self.record, self.notes)

    def adding(self, lines: dict[str, str], record: dict[str, Any]) -> Outcome:
        """Return this with more lines, and more in its record."""
        return Outcome(self.lines | lines, self.record | record, self.notes)

    def as_json(self) -> dict[str, Any]:
        """Return the record with the notes."""
        return self.record | {"notes": list(self.notes)}

    def show(self, as_json: bool, quiet: bool) -> None:
        """Print in the form that was asked for."""
        if as_json:
            print_json(self.as_json())
        elif not quiet:
            for label, text in [*self.lines.items(), *(("note", note) for note in self.notes)]:
                print(f"{label + ':':<10}{text}", flush=True)


def noise_record(noise: NoiseModel) -> dict[str, Any]:
    """Return the model with what follows from it."""
    derived = {"sigma": noise.sigma, "looks": getattr(noise, "looks", None)}
    bands = [model and noise_record(model) for model in noise.per_band]
    return noise.to_dict() | derived | {"lag_one": noise.lag_one, "per_band": bands}


def risk_record(risk: Risk) -> dict[str, Any]:
    """Return the risk with the gain that follows from it."""
    gain = {"gain_db": risk.gain, "gain_interval_db": risk.gain_interval}
    unknown = {} if risk.is_modelled else dict.fromkeys(("mse", "stderr", "input_mse"))
    record = dataclasses.asdict(risk) | {"fits": risk.fits} | unknown
    del record["gain_bounds"]
    return {"risk": record} | gain


def tuning_outcome(result: TuningResult) -> Outcome:
    """Return the noise model, the chosen parameters and the estimated gain."""
    from lure_toolkit.workflows.summary import describe_result

    record = {
        "noise": noise_record(result.noise),
        "scale": result.denoiser.scale,
        "denoiser": result.denoiser.name,
        "params": result.params,
        "smoothing": result.smoothing,
        **risk_record(result.risk),
        "candidates": len(result.trials),
        "evaluations": result.evaluations,
    }
    return Outcome(describe_result(result), record, result.notes)


def print_json(record: Mapping[str, Any] | list[Any]) -> None:
    """Print one JSON document."""
    print(json.dumps(record))


def error_text(error: Exception, about: Any = None) -> str:
    """Return the error as one line that names the file which it concerns."""
    text = error.format_message() if hasattr(error, "format_message") else str(error)
    text = " ".join(text.split()) or type(error).__name__
    return text if about is None or str(about) in text else f"{about}: {text}"


def print_error(error: Exception, about: Any = None) -> None:
    """Print the error as one line on standard error."""
    print(f"error: {error_text(error, about)}", file=sys.stderr)
