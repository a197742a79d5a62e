import html
import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.cli import run

NOISE = lt.Gamma(16)
SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def lure(tmp_path, monkeypatch, capsys, fields):
    """Run a command line in a folder that holds in.tif."""
    monkeypatch.chdir(tmp_path)
    lt.write("in.tif", NOISE.corrupt(fields()[0], 0))

    def call(line, status=0):
        code = run(shlex.split(line))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.out + printed.err * bool(status)

    return call


def text_of(path):
    return html.unescape(Path(path).read_text(encoding="utf-8"))


def listed(folder):
    """Return the status and the name of each line of an index."""
    pattern = r'<li class="(\w+)">.*?<(?:a href="[^"]*"|strong)>(.*?)<'
    return re.findall(pattern, text_of(f"{folder}/index.html"), re.DOTALL)


def test_saved_parameters_get_a_report_with_a_gain(lure):
    tuned = json.loads(lure("tune in.tif --denoiser lee -o t.json --json"))
    record = json.loads(lure("denoise in.tif -o out.tif --params t.json --report r.html --json"))
    assert record["verdict"]["status"] == "passed"
    assert tuned.keys() - record.keys() == set()
    assert record["gain_db"] == pytest.approx(tuned["gain_db"], abs=0.5)
    assert record["verdict"]["headline"] in text_of("r.html")
    assert "<h2>Tuning" not in text_of("r.html")


def test_saved_noise_that_is_kept_against_the_evidence_fails(lure, fields):
    lure("tune in.tif --denoiser lee -o t.json")
    lt.write("other.tif", lt.Gamma(2).corrupt(fields()[0], 0))
    printed = lure(
        "denoise other.tif -o out.tif --params t.json --saved-noise keep --report r.html"
    )
    assert "verdict:  Do not rely on this result. The noise model does not fit." in printed
    assert "gain:     unknown" in printed


def test_a_report_does_not_change_what_a_model_writes(lure):
    pytest.importorskip("torch")
    line = f"denoise in.tif --model {SAMPLES / 'model-v3.safetensors'} --saved-noise measure"
    lure(f"{line} -o plain.tif")
    record = json.loads(lure(f"{line} -o out.tif --report r.html --json"))
    assert Path("out.tif").read_bytes() == Path("plain.tif").read_bytes()
    own = lt.check_result(lt.read("in.tif"), lt.read("out.tif"))
    assert [check["value"] for check in record["verdict"]["checks"][1:4]] == pytest.approx(
        [check.value for check in own.checks[1:]], abs=1e-4
    )


def test_a_stack_has_one_report_that_names_its_files(lure, fields):
    Path("dates").mkdir()
    for day in range(3):
        lt.write(f"dates/day{day}.tif", NOISE.corrupt(fields()[0], day))
    lure("denoise dates -o out --stack --denoiser quegan --budget 1 --report pages")
    assert "3 of 3 (day2.tif)" in text_of("pages/stack.html")
    assert [name for _, name in listed("pages")] == ["A stack of 3 files"]


def test_a_scene_in_tiles_is_checked_as_it_replaces_its_input(lure, fields):
    clean = np.kron(fields()[0], np.ones((16, 16)))
    lt.write("large.tif", noisy := NOISE.corrupt(clean, 0).astype("f4"))
    line = "denoise large.tif -o large.tif --overwrite --denoiser boxcar --param window=9"
    record = json.loads(lure(f"{line} --report r.html --json"))
    lt.write_report("held.html", noisy, lt.read("large.tif").pixels, noise=NOISE)
    pictures = [
        re.findall(r'"([^"]*)" alt="(?:Before|After)"', text_of(n)) for n in ("r.html", "held.html")
    ]
    assert len(pictures[0]) == 10
    assert pictures[0] == pictures[1]
    assert record["verdict"]["checks"][3]["value"] > 0.85


def test_the_index_puts_the_doubtful_first_and_keeps_earlier_runs(lure, fields):
    Path("in").mkdir()
    smooth = ndimage.gaussian_filter(fields()[0], 12)
    spot = smooth.copy()
    spot[40:43, 40:43] *= 4
    for name, clean in {"a good": smooth, "b spot": spot, "c edges": fields()[0]}.items():
        lt.write(f"in/{name}.tif", NOISE.corrupt(clean, 0))
    lt.write("in/d flat.tif", np.ones((64, 64)))
    Path("in/e broken.tif").write_text("no image")
    options = "-o out --denoiser boxcar --param window=9 --report pages"
    assert "pages/index.html" in lure(f"denoise in {options}", status=1)
    reports = [("failed", "c edges.tif"), ("doubtful", "b spot.tif"), ("passed", "a good.tif")]
    assert listed("pages") == [("error", "e broken.tif"), *reports, ("unchecked", "d flat.tif")]
    lure(f"denoise in.tif {options}")
    assert listed("pages") == [reports[0], ("failed", "in.tif"), *reports[1:]]


def test_an_index_that_is_not_ours_is_kept(lure):
    for folder in ("out", "pages"):
        Path(folder).mkdir()
    Path("pages/index.html").write_text("mine")
    line = "denoise in.tif -o out --denoiser boxcar --report pages"
    assert "index.html: already exists" in lure(line, status=1)
    assert (Path("pages/index.html").read_text(), os.listdir("out")) == ("mine", [])
    lure(f"{line} --overwrite")
    assert len(listed("pages")) == 1


def test_a_name_that_is_no_text_is_listed_and_linked(lure, fields):
    Path("in").mkdir()
    np.save(os.fsdecode(b"in/caf\xe9.npy"), NOISE.corrupt(fields()[0], 0))
    lure("denoise in -o out --denoiser boxcar --report pages --quiet")
    assert 'href="caf%E9.npy.html"' in text_of("pages/index.html")
