import csv
import json
import re

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.cli import run

NOISE = lt.Lognormal(0.3, mean=1)
HOSTILE = "=1+1|<b>$\\x$"


def blur(image, width=1.0):
    return ndimage.gaussian_filter(image, width)


def broken(image):
    raise RuntimeError("<i>no</i>")


@pytest.fixture(scope="module")
def comparison(clean):
    methods = {
        "broken": broken,
        HOSTILE: blur,
        "tuned blur": (blur, {"width": (0.3, 5.0)}),
        "Lee": lt.Lee(window=5),
        "BM3D": "bm3d",
    }
    return lt.compare(methods, NOISE.corrupt(clean, 0), clean=clean, budget=12)


def test_rows_are_ranked_tuned_and_measured(comparison, clean):
    *rows, failed = comparison.rows
    assert (rows[0].name, rows[0].behind) == ("BM3D", 0)
    assert [row.risk.mse for row in rows] == sorted(row.risk.mse for row in rows)
    assert (failed.name, failed.risk) == ("broken", None)
    assert "RuntimeError" in failed.error
    params = {row.name: row.params for row in rows}
    assert (params[HOSTILE], params["Lee"]["window"]) == ({}, 5)
    assert 0.5 < params["tuned blur"]["width"] < 1.5
    for row in rows:
        assert row.psnr == lt.metrics.psnr(clean, row.image)
        assert row.enl == lt.metrics.enl(row.image, comparison.regions.flat) > comparison.noisy.enl
        assert row.tuning_seconds > row.seconds > 0
    assert lt.metrics.enl(clean, comparison.regions.flat) > 10 / NOISE.relative_variance
    assert lt.metrics.contrast_ratio(clean, *comparison.regions[1:]) > 3


def test_the_blind_winner_is_the_true_one(noise, scene):
    methods = [lt.Lee(), lt.Kuan(), lt.Wavelet(), lt.Boxcar()]
    rows = lt.compare(methods, noise.corrupt(scene, 0), noise, scene, budget=6).rows
    assert rows[0].psnr > max(row.psnr for row in rows) - 0.1


def test_the_error_bar_of_a_difference_holds_and_is_the_smaller(clean):
    methods, scores = [blur, lambda image: blur(image, 1.5)], []
    for seed in range(40):
        best, other = lt.compare(methods, NOISE.corrupt(clean, seed), NOISE, rng=seed).rows
        true = np.mean((other.image - clean) ** 2) - np.mean((best.image - clean) ** 2)
        scores.append((other.behind - true) / other.behind_stderr)
        assert other.behind_stderr < other.risk.stderr / 2
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.3


def test_the_clean_image_changes_nothing(clean):
    noisy = [NOISE.corrupt(clean, 0), NOISE.corrupt(clean[:50], 1)]
    blind, told = (
        lt.compare(["lee", "lee"], noisy, clean=truth, budget=5)
        for truth in (None, [clean, clean[:50]])
    )
    assert [row.name for row in blind.rows] == ["Lee", "Lee (2)"]
    assert (blind.rows[0].risk, blind.rows[0].psnr) == (told.rows[0].risk, None)
    assert [image.shape for image in blind.rows[0].image] == [(128, 128), (50, 128)]


@pytest.mark.parametrize("shape", [(400,), (5, 90), (40, 40, 3), (3, 40, 40)])
def test_any_shape_with_gaps(shape):
    clean = np.linspace(50, 200, np.prod(shape)).reshape(shape)
    noisy = NOISE.corrupt(clean, 0)
    noisy.flat[:30] = np.nan
    comparison = lt.compare([lt.Boxcar(window=3), np.copy], noisy, NOISE, clean)
    assert [row.error for row in comparison.rows] == [None, None]
    assert comparison.rows[0].psnr > comparison.noisy.psnr + 3
    assert len(comparison.plot().axes) == 8


def test_networks_must_be_trained(clean, request):
    networks = pytest.importorskip("lure_toolkit.networks")
    model = lt.load(request.path.parents[1] / "samples" / "model-v1.safetensors")
    first, second = lt.compare([networks.Compact(), model], NOISE.corrupt(clean, 0), NOISE).rows
    assert first.risk.gain > 3
    assert "not been trained" in second.error


def test_text_stays_text_in_every_format(comparison, tmp_path):
    for suffix in "csv", "json", "md", "html", "png":
        comparison.save(tmp_path / f"table.{suffix}")
    text = {s: (tmp_path / f"table.{s}").read_text() for s in ("csv", "json", "md", "html")}
    lines = [*csv.DictReader(text["csv"].splitlines())]
    assert f"'{HOSTILE}" in [line["name"] for line in lines]
    records = json.loads(text["json"])["rows"]
    assert float(lines[0]["mse"]) == records[0]["mse"] == comparison.rows[0].risk.mse
    for page in text["html"], text["md"], comparison._repr_html_():
        assert "&lt;b" in page
        assert not re.search("<[bi]>", page)
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in text["md"].splitlines()[:8]}) == 1
    assert str(comparison).splitlines()[1].startswith("BM3D")
    with pytest.raises(FileExistsError):
        comparison.save(tmp_path / "table.csv")
    with pytest.raises(ValueError, match="no format"):
        comparison.save(tmp_path / "table.xlsx")


def test_the_command_line(clean, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("clean.npy", clean)
    np.save("in.npy", NOISE.corrupt(clean, 0))
    line = "compare in.npy --denoiser lee,kuan --denoiser scipy.ndimage:gaussian_filter"
    more = "--param sigma=0.3:3 --param lee.window=3 --clean clean.npy -o a.csv -o a.html --json"
    assert run(f"{line} {more}".split()) == 0
    rows = {row["name"]: row for row in json.loads(capsys.readouterr().out)["rows"]}
    assert rows["lee"]["params"]["window"] == 3 != rows["kuan"]["params"]["window"]
    assert rows["scipy.ndimage:gaussian_filter"]["psnr"] > 20
    assert (tmp_path / "a.html").exists()
    assert run(f"{line} --param nothing=1".split()) == 1
    assert run(["compare", "in.npy", "--denoiser", "scipy.ndimage:gaussian_filter"]) == 1
    assert "Every method failed" in capsys.readouterr().err
