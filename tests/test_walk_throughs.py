"""The commands and the code of each walk-through, word for word, on generated files."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile

import lure_toolkit as lt
from lure_toolkit.cli import run

DOCS = Path(__file__).parents[1] / "docs"


def radar(clean):
    Path("dates").mkdir()
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    for day in range(3):
        with rasterio.open(
            f"dates/{day}.tif", "w", "GTiff", 64, 64, 1, dtype="float32", **grid
        ) as f:
            f.write(lt.Gamma(4.4).corrupt(clean, day), 1)
    return "dates/0.tif", ["despeckled/0.tif", "first.tif"]


def volume(clean):
    slices = lt.Gaussian(20).corrupt(np.array([clean] * 5), 0)
    tifffile.imwrite("volume.tif", slices.clip(0, 255).round().astype(np.uint8))
    return "volume.tif", ["denoised.tif", "gentler.tif", "again.tif", "third.tif"]


def function(clean):
    lt.write("noisy.tif", lt.Gamma(4).corrupt(clean, 0))
    return "noisy.tif", ["smooth.tif"]


@pytest.mark.parametrize("prepare", [radar, volume, function])
def test_it_leads_to_better_images(prepare, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, results = prepare(clean := scene[32:96, 80:144])
    page, names = (DOCS / f"walk-{prepare.__name__}.md").read_text(), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert {run(shlex.split(line)[1:]) for line in code.splitlines()} == {0}
    for name in re.findall(r"`(\S+\.html)`", page):
        assert Path(name).exists()
    before, *after = (np.mean((lt.read(name).pixels - clean) ** 2) for name in (source, *results))
    assert max(after) < before / 2
