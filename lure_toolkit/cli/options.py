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
    Option(
        "--param",
        help=(
            "Set a parameter of the denoiser (window=7), or give a range (weight=0.01:2) or "
            "choices (mode=soft,hard) to search. It may be repeated."
        ),
    ),
]
Sigma = Annotated[
    float | None,
    Option(
        help=(
            "State the strength of the noise, which is otherwise measured: the standard deviation "
            "of the logarithm of the speckle or, with --scale display, of the grey levels."
        )
    ),
]
Looks = Annotated[
    float | None,
    Option(
        help="State the strength of radar speckle as its number of looks. More "
        "looks mean less noise."
    ),
]
Region = Annotated[
    str | None,
    Option(
        metavar="TOP:BOTTOM,LEFT:RIGHT",
        help="Measure the noise in these rows and columns, where the scene is flat.",
    ),
]
Scale = Annotated[
    Literal["intensity", "amplitude", "db", "display"] | None,
    Option(
        help=(
            "What the values stand for. Choose display for a picture that was log-compressed for "
            "a screen. By default this is recognised."
        )
    ),
]
Nodata = Annotated[float | None, Option(help="A value that marks missing pixels, such as -9999.")]
Stack = Annotated[
    bool | None,
    Option(
        "--stack/--no-stack",
        help=(
            "With --stack, files that show one scene on one grid are denoised together. With "
            "--no-stack, even the bands and frames of one file are denoised apart."
        ),
    ),
]
Axes = Annotated[
    str | None,
    Option(
        help=(
            "Name the axes of a file that does not, such as TCYX: T for times, Z for slices, C "
            "for channels, Y for rows and X for columns."
        )
    ),
]
Sample = Annotated[
    bool,
    Option(
        help=(
            "Try the settings on small windows of the image, which is faster. With --no-sample, "
            "each is tried on the whole image."
        )
    ),
]
Method = Annotated[
    Literal["shift", "exact", "taylor"] | None,
    Option(
        help=(
            "How the error of a result is estimated without a clean image. The default, shift, "
            "suits any denoiser; exact is slow; taylor is the method of the LURE paper."
        )
    ),
]
Weights = Annotated[
    Literal["auto", "plain", "relative"],
    Option(
        help=(
            "Count every error alike (plain), or as a share of the local brightness (relative). "
            "With auto, it is relative where a few bright pixels would outweigh the rest."
        )
    ),
]
Smoothing = Annotated[
    float, Option(help="0 gives the input, 1 the tuned result, and more than 1 smooths more.")
]
Device = Annotated[str, Option(help="Where a network runs: auto, cpu, cuda, cuda:1 or mps.")]
Workers = Annotated[
    int | None,
    Option(
        min=1,
        help=(
            "How many tiles are denoised at once. Your own function must then be safe to call "
            "from several threads."
        ),
    ),
]
Budget = Annotated[int | None, Option(min=1, help="Try at most so many settings of the denoiser.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Dtype = Annotated[str | None, Option(help="The number type to write, such as uint16.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", callback=_silence, help="Print only errors.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
