"""Whole scenes through ``lure denoise``: time, memory and seams. Run it on an idle machine."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from common import grey_images, header, main, row
from rasterio.windows import Window
from speed import LURE, command

import lure_toolkit as lt
from lure_toolkit import networks
from lure_toolkit.denoisers.running import denoise_planes
from lure_toolkit.images import open_images
from lure_toolkit.noise.correlation import bell_lags

# That of a Sentinel-1 GRD in its interferometric wide mode.
SPECKLE = lt.Nakagami(4.4, correlation=bell_lags(0.5))


def generate(data, path, rows, columns):
    """Write uint16 amplitude in strips, as such a product is, with a slanted border of zeros."""
    pictures = grey_images(data, "afhq")
    speckle = SPECKLE.corrupt(np.ones((2048, 2048), np.float32), 0)
    rng, count = np.random.default_rng(0), -(-columns // 512)
    grid = {"crs": "EPSG:32611", "transform": rasterio.Affine(10, 0, 4e5, 0, -10, 4e6)}
    with rasterio.open(path, "w", "GTiff", columns, rows, 1, dtype="uint16", **grid) as file:
        for top in range(0, rows, 512):
            picks = zip(
                rng.integers(len(pictures), size=count),
                rng.integers(1536, size=(count, 2)),
                strict=True,
            )
            band = np.hstack(
                [(pictures[k] + 20) * speckle[i : i + 512, j : j + 512] for k, (i, j) in picks]
            )
            band = band[: rows - top, :columns].round().astype(np.uint16)
            band[:, : 100 + 200 * top // rows] = 0
            file.write(band, 1, window=Window(0, top, columns, len(band)))


def throughput(data, rows, columns, runs):
    header("scene", "denoiser", "workers", "seconds", "megapixels a second", "peak memory, MB")
    with tempfile.TemporaryDirectory() as folder:
        generate(data, source := Path(folder, "in.tif"), rows, columns)
        generate(data, small := Path(folder, "small.tif"), 600, 600)
        for name, workers in runs:
            line = [*LURE, "denoise", "-o", f"{folder}/out.tif", "--overwrite", "--denoiser", name]
            command(*line, small, "--budget", "1")  # compiles
            seconds, memory = command(*line, source, NUMBA_NUM_THREADS=str(workers))
            rate = rows * columns / 1e6 / seconds
            cells = f"{seconds:.1f}", f"{rate:.2f}", f"{memory:,.0f}"
            row(f"{rows:,} × {columns:,}", name, workers, *cells)


def square(data):
    throughput(data, 10_000, 10_000, [("lee", 2), ("bm3d", 2)])


def grd(data):
    throughput(data, 17_000, 25_000, [("lee", 2), ("bm3d", 2)])


def seams(data):
    """Tiled against whole, at 2048². The step is that across the joins, over the whole's there."""
    pictures = grey_images(data, "afhq")
    clean = np.roll(np.block([pictures[k : k + 4] for k in range(0, 16, 4)]) + 20, 256, (0, 1))
    noisy = SPECKLE.corrupt(clean, 0)
    network = networks.train(networks.Compact(), noisy[:512], noise=SPECKLE, steps=60)
    whole_network = networks.Network(network.module, tile=4096, noise=SPECKLE, **network.params)
    header("denoiser", "tiled less whole, dB", "step at the joins")
    for denoiser in lt.Lee(), lt.Wavelet(), lt.BayesShrink(), lt.BM3D(), network:
        denoiser = denoiser.replace(noise=SPECKLE)
        with tempfile.TemporaryDirectory() as folder:
            lt.write(f"{folder}/in.tif", noisy)
            fixed = denoiser.replace(**denoiser.params)
            lt.denoise_file(f"{folder}/in.tif", f"{folder}/out.tif", denoiser=fixed)
            tiled = lt.read(f"{folder}/out.tif").pixels
        plain = whole_network if denoiser.name == network.name else denoiser
        whole = denoise_planes(plain, *open_images(noisy).images)[0]
        psnrs = [lt.metrics.psnr(clean, image) for image in (tiled, whole)]
        steps = [np.abs(image[:, 1024] - image[:, 1023]).mean() for image in (tiled, whole)]
        row(denoiser.name, f"{psnrs[0] - psnrs[1]:+.4f}", f"{steps[0] / steps[1]:.3f}")


ON_DASK = """
import sys, dask.array, numpy, lure_toolkit as lt
cube = dask.array.from_array(numpy.load(sys.argv[1], "r"), (1, 1024, 1024), name=False)
lt.denoise(cube, stack=sys.argv[2] == "True").mean().compute()
"""


def dates(data):
    """Ten dates of 4096², together and one by one: from files, and on Dask."""
    pictures = grey_images(data, "afhq")
    clean = np.tile(np.block([pictures[k : k + 4] for k in range(0, 16, 4)]) + 20, (2, 2))
    header("work", "seconds", "peak memory, MB")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        cube = np.lib.format.open_memmap(f"{folder}/cube.npy", "w+", np.float32, (10, 4096, 4096))
        for date in range(10):
            cube[date] = lt.Gamma(4.4).corrupt(clean, date)
            lt.write(f"{folder}/in/{date}.tif", cube[date])
        cube.flush()
        line = [*LURE, "denoise", f"{folder}/in", "-o", f"{folder}/out", "--overwrite"]
        runs = {"files, one by one": line, "files, together": [*line, "--stack"]}
        for name, is_stack in ("Dask, one by one", "False"), ("Dask, together", "True"):
            runs[name] = [sys.executable, "-c", ON_DASK, f"{folder}/cube.npy", is_stack]
        for name, words in runs.items():
            seconds, memory = command(*words)
            row(name, f"{seconds:.0f}", f"{memory:,.0f}")


if __name__ == "__main__":
    main(square=square, grd=grd, seams=seams, dates=dates)
