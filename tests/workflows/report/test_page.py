import html
import pickle
import re

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt

NOISE = lt.Gamma(16)
NO_DATA = 169, 196, 221


@pytest.fixture
def page_of(tmp_path):
    def write(*arguments, **options):
        lt.write_report(tmp_path / "r.html", *arguments, overwrite=True, **options)
        return (tmp_path / "r.html").read_text(encoding="utf-8")

    return write


def test_the_pictures_hold_every_pixel_on_one_scale(patches, speckled, page_of, plates):
    noisy = speckled.copy()
    noisy[:5] = np.nan
    ((before, after, removed),) = plates(page_of(noisy, patches, noise=NOISE))
    assert (before[:5] == NO_DATA).all()
    assert (removed[:5] == NO_DATA).all()
    for picture, values in ((before, noisy), (after, patches)):
        greys = 255 * np.clip(np.log(values[5:] / 20) / np.log(12), 0, 1)
        np.testing.assert_allclose(picture[5:, :, 0], greys, atol=1.1)
    deviations = np.clip(4 * (noisy / patches - 1), -3, 3)[5:]
    np.testing.assert_allclose(removed[5:, :, 2], 255 * (deviations + 3) / 6, atol=4.7)


def test_orange_marks_only_where_detail_was_lost(patches, page_of, plates):
    scene = patches.copy()
    scene[34:38, 58:62] *= 3
    removed = plates(page_of(NOISE.corrupt(scene, 0), patches, noise=NOISE))[0][2]
    is_orange = removed[..., 0] > removed[..., 2]
    assert is_orange[34:38, 58:62].all()
    assert is_orange.sum() == is_orange[20:52, 44:76].sum()


def test_a_long_stack_is_pictured_in_part_and_checked_whole(patches, page_of, plates):
    clean = np.repeat(patches[None, :48, :48], 100, axis=0)
    noisy, result = NOISE.corrupt(clean, 0), clean.copy()
    result[1] *= 0.8
    page = page_of(noisy, result, noise=NOISE)
    assert len(plates(page)) == 48
    assert "Of the 100 slices, 48 are pictured." in page
    assert '"2 of 100"' not in html.unescape(page)
    assert "darker than the input in slice 2 " in page


def test_a_stack_of_files_and_bands_is_labelled(patches, page_of, tmp_path):
    xarray = pytest.importorskip("xarray")
    for name, seed in (("may.npy", 0), ("june.npy", 1)):
        np.save(tmp_path / name, NOISE.corrupt(patches, seed))
    scenes = [lt.read(tmp_path / name) for name in ("may.npy", "june.npy")]
    page = page_of(scenes, [patches] * 2, noise=NOISE, stack=True)
    assert "2 of 2 (june.npy)" in page
    arrays = {"VV": scenes[0].pixels, "angle": patches, "VH": scenes[1].pixels}
    dataset = xarray.Dataset({name: (("y", "x"), values) for name, values in arrays.items()})
    page = html.unescape(page_of(dataset, lt.Lee(noise=NOISE)))
    assert '["1 of 3 (VV)", "3 of 3 (VH)"]' in page


def test_a_loaded_result_is_applied_and_an_existing_page_is_kept(speckled, tmp_path):
    result = lt.tune("lee", speckled)
    result.save(tmp_path / "tuned.json")
    verdict = lt.write_report(tmp_path / "r.html", speckled, lt.load(tmp_path / "tuned.json"))
    assert verdict.checks[:4] == lt.check_result(speckled, result).checks[:4]
    with pytest.raises(FileExistsError):
        lt.write_report(tmp_path / "r.html", speckled, result)


def test_a_result_shows_itself_with_its_verdict_and_pictures(speckled, plates):
    result = lt.tune(ndimage.gaussian_filter, speckled, {"sigma": 2.0})
    shown = pickle.loads(pickle.dumps(result))._repr_html_()
    assert "Do not rely on this result." in shown
    assert "gaussian_filter(sigma=2.0)" in shown
    frame = html.unescape(re.search(r'srcdoc="([^"]*)"', shown)[1])
    assert [picture.shape for picture in plates(frame)[0]] == [(96, 96, 3)] * 3
    assert "More was removed" in lt.check_result(speckled, result)._repr_html_()


def test_a_result_without_its_input_shows_no_verdict(speckled, tmp_path, monkeypatch):
    result = lt.tune("lee", noisy := speckled.copy(), budget=1)
    result.save(tmp_path / "tuned.json")
    noisy[0, 0] += 1
    monkeypatch.setattr("lure_toolkit.workflows.report.notebook._MOST_VALUES", 1000)
    others = lt.load(tmp_path / "tuned.json"), lt.tune("lee", speckled, budget=1)
    changed, loaded, large = (each._repr_html_() for each in (result, *others))
    assert "The input has changed" in changed
    assert "too large" in large
    for shown in (changed, loaded, large):
        assert "dB estimated" in shown
        assert "trusted" not in shown


def test_a_comparison_shows_its_table_and_pictures(speckled):
    shown = lt.compare({"<i>": "boxcar"}, speckled, budget=1)._repr_html_()
    assert '<td style="white-space: nowrap">&lt;i&gt;</td>' in shown
    assert '<img src="data:image/png' in shown
    assert "<html" not in shown
