"""The main job on a picture that ships with scikit-image."""

import os

import numpy as np
from skimage import data

from lure_toolkit import metrics, plots
from lure_toolkit.denoisers.bm3d.denoiser import BM3D
from lure_toolkit.files import atomic_path
from lure_toolkit.images import open_images
from lure_toolkit.noise import Lognormal
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.tuner import tune_images

SIGMA = 0.3


def demo(
    path: str | os.PathLike[str], *, overwrite: bool, progress: bool | None, rng: int
) -> tuple[TuningResult, float]:
    """Speckle the picture, despeckle it and save a figure; also return the true gain in dB."""
    with atomic_path(path, overwrite=overwrite) as temporary:
        clean = data.camera()[40:360, 120:440]
        noisy = Lognormal(SIGMA, mean=1).corrupt(clean, rng)
        result = tune_images(BM3D(), open_images(noisy), progress=progress, rng=rng)
        before, after = metrics.psnr(clean, noisy), metrics.psnr(clean, result.image)
        panels = {
            f"Speckled, {before:.1f} dB": noisy,
            f"Despeckled blind, {after:.1f} dB": result.image,
            "Clean, never shown to the tuner": clean.astype(np.float64),
        }
        plots.side_by_side(panels, (0, 255)).savefig(temporary, dpi=80)
    return result, after - before
