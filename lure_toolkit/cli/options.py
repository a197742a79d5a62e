"""The options that commands share."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from lure_toolkit.denoisers.names import ALL_DENOISERS


def _silence(quiet: bool) -> bool:
    logging.getLogger("lure_toolkit").setLevel(logging.ERROR if quiet else logging.NOTSET)
    return quiet


Inputs = Annotated[list[str], Argument(metavar="IN", help="Image files, folders or patterns.")]
Denoiser = Annotated[
    str | None,
    Option(help=f"{', '.join(ALL_DENOISERS)}, or your own module:function. The default is bm3d."),
]
Params = Annotated[
    list[str] | None,
    Option("--param", help="Fix (window=7), or search a range (weight=0.01:2) or choices (a=x,y)."),
]
Sigma = Annotated[
    float | None,
    Option(help="The deviation of the log of the speckle; in grey levels with --scale display."),
]
Looks = Annotated[float | None, Option(help="The number of looks.")]
Region = Annotated[
    str | None,
    Option(metavar="TOP:BOTTOM,LEFT:RIGHT", help="Measure the noise in this flat region."),
]
Scale = Annotated[
    Literal["intensity", "amplitude", "db", "display"] | None,
    Option(help="What the values stand for; display is log-compressed. By default recognised."),
]
Nodata = Annotated[float | None, Option(help="A value that marks missing pixels, such as -9999.")]
Stack = Annotated[
    bool | None,
    Option(
        "--stack/--no-stack",
        help="Join co-registered files into one stack, or keep even the planes of a file apart.",
    ),
]
Axes = Annotated[
    str | None,
    Option(help="The axes of a bare array, such as TCYX: times, channels, rows and columns."),
]
Sample = Annotated[bool, Option(help="Rank the candidates on small windows, if they serve.")]
Method = Annotated[
    Literal["shift", "exact", "taylor"] | None,
    Option(help="How the error is estimated. The default is shift."),
]
Weights = Annotated[
    Literal["auto", "plain", "relative"],
    Option(help="Score the plain error, or the error relative to local brightness."),
]
Smoothing = Annotated[
    float, Option(help="0 gives the input, 1 the tuned result, and more than 1 smooths more.")
]
Device = Annotated[str, Option(help="Where a network runs: auto, cpu, cuda, cuda:1 or mps.")]
Workers = Annotated[
    int | None,
    Option(min=1, help="Threads for tiles, and for your own function, which must then be safe."),
]
Budget = Annotated[int | None, Option(min=1, help="The most candidates to try.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Dtype = Annotated[str | None, Option(help="The number type to write, such as uint16.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", callback=_silence, help="Print only errors.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
