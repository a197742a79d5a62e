"""The pages in Chromium. Debian's package of that name is enough."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.workflows.report.index import write_index

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

NOISE = lt.Gamma(16)
MARKUP = """</script><img src=x onerror="document.title='run'"><b>'&amp; {{ 1 }}"""
SCREENS = {"laptop": (1280, 800), "phone": (360, 740)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, patches, speckled):
    """Reports of three dates in two bands, of a large scene, and of one with markup in its text."""
    folder = tmp_path_factory.mktemp("pages")
    clean = np.array(
        [
            [np.roll(patches, 24 * (date + 4 * band) + 8 * band, date % 2) for band in range(2)]
            for date in range(3)
        ]
    )
    lt.write_report(folder / "stack.html", NOISE.corrupt(clean, 0), clean, noise=NOISE, axes="TCYX")
    large = np.kron(patches, np.ones((13, 14)))
    lt.write_report(folder / "large.html", NOISE.corrupt(large, 0), large, noise=NOISE)

    def blur(image, width):
        return ndimage.gaussian_filter(image, width)

    blur.__name__ = blur.__qualname__ = MARKUP
    result = lt.tune(blur, speckled, {"width": [1.5, 2.0]})
    text = {"title": MARKUP + 20 * "long_name", "command": MARKUP}
    lt.write_report(folder / "#1 ?.html", speckled, result, **text)
    (folder / "notebook.htm").write_text(result._repr_html_(), encoding="utf-8")
    lt.compare({MARKUP: "boxcar"}, speckled, budget=1).save(folder / "comparison.html")
    write_index(folder, {MARKUP: MARKUP}, {})
    return folder


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, folder):
    """Open a page offline. It must log no error, and ask for nothing but the folder's pages."""
    contexts, problems = [], []

    def open_page(name, screen="laptop", **options):
        viewport = dict(zip(("width", "height"), SCREENS[screen], strict=True))
        touch = dict.fromkeys(("is_mobile", "has_touch"), screen == "phone")
        contexts.append(browser.new_context(viewport=viewport, offline=True, **touch, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url.endswith((".html", ".htm")) or problems.append(r.url))
        page.goto((folder / name).as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


def drawn(page, canvas="#pair"):
    """Return the red of each pixel of a canvas."""
    source = page.locator(canvas).evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(source))), int)[..., 0]


def enlarged_centre(picture, shape, zoom):
    """Return what a canvas of this shape shows of the middle of a picture."""
    whole = np.kron(picture[..., 0], np.ones((zoom, zoom), int))
    top, left = ((side - room) // 2 for side, room in zip(whole.shape, shape, strict=True))
    return whole[top : top + shape[0], left : left + shape[1]]


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", ["stack", "large", "#1 ?", "index", "comparison"])
def test_every_page_fits_the_screen(visit, name, screen):
    page = visit(f"{name}.html", screen)
    assert page.evaluate("document.documentElement.scrollWidth") == SCREENS[screen][0]
    if name not in ("index", "comparison"):
        verdict = page.locator(".verdict h2").bounding_box()
        assert verdict["y"] + verdict["height"] < SCREENS[screen][1]
        assert page.locator("#pair").bounding_box()["width"] > 300
        assert min(drawn(page).std(), drawn(page, "#removed").std()) > 20


@pytest.mark.parametrize("screen", SCREENS)
def test_the_keyboard_steps_zooms_and_slides_down_to_single_pixels(visit, folder, plates, screen):
    page = visit("stack.html", screen)
    before, after, removed = plates((folder / "stack.html").read_text(encoding="utf-8"))[5]
    keys = {"date": ["End"], "band": ["ArrowRight"], "out": [], "in": ["Enter"] * 3, "fit": []}
    keys |= {"pair": ["+"] * 4 + ["-"], "divider": ["End"], "removed": []}
    page.keyboard.press("Tab")  # the link to the checks
    for control, presses in keys.items():
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.id") == control
        for key in presses:
            page.keyboard.press(key)
    assert page.locator("#date").get_attribute("aria-valuetext") == "3 of 3"
    assert page.locator("#seen").inner_text().endswith("at 1600%.")
    shape, inner = drawn(page).shape, np.s_[:, 10:-10]  # the divider lies at an edge
    np.testing.assert_array_equal(drawn(page)[inner], enlarged_centre(before, shape, 16)[inner])
    np.testing.assert_array_equal(drawn(page, "#removed"), enlarged_centre(removed, shape, 16))
    page.press("#divider", "Home")
    np.testing.assert_array_equal(drawn(page)[inner], enlarged_centre(after, shape, 16)[inner])
    for _ in range(20):
        page.press("#pair", "ArrowUp")
    assert page.locator("#seen").inner_text().startswith("Rows 0 to ")
    page.press("#pair", "0")
    assert page.locator("#seen").inner_text().startswith("Rows 0 to 95 and columns 0 to 95")


def test_the_mouse_drags_the_divider_and_then_the_zoomed_picture(visit):
    page = visit("stack.html")
    box = page.locator("#pair").bounding_box()

    def drag(start, end):
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + end * box["width"], box["y"] + 100)
        page.mouse.up()

    drag(0.5, 0.2)
    assert page.locator("#divider").input_value() == "20"
    page.locator("#pair").dblclick(position={"x": box["width"] - 5, "y": 5})
    assert "to 95, at 800%" in page.locator("#seen").inner_text()
    drag(0.4, 0.99)
    assert page.locator("#divider").input_value() == "20"
    assert "columns 0 to" in page.locator("#seen").inner_text()


def test_a_finger_drags_the_divider(visit):
    page = visit("stack.html", "phone")
    page.locator("#pair").scroll_into_view_if_needed()
    box, session = page.locator("#pair").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 0.5), ("touchMove", 0.6), ("touchMove", 0.8)):
        point = {"x": box["x"] + share * box["width"], "y": box["y"] + 100}
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    playwright.expect(page.locator("#divider")).to_have_value("80")


def test_a_large_scene_has_an_overview_and_windows(visit, folder, plates):
    page = visit("large.html")
    assert page.locator("#view option").count() == 5
    assert page.locator("#seen").inner_text().startswith("Rows 0 to 1246 and columns 0 to 1342")
    page.press("#view", "End")
    page.press("#removed", "+")
    removed = plates((folder / "large.html").read_text(encoding="utf-8"))[4][2]
    shown = drawn(page, "#removed")
    np.testing.assert_array_equal(shown, enlarged_centre(removed, shown.shape, 2))


def test_the_index_leads_to_the_worst_report_and_text_stays_text(visit):
    page = visit("index.html")
    assert page.locator(".badge").all_inner_texts() == [
        "Not denoised",
        "Failed",
        "Passed",
        "Passed",
    ]
    assert page.locator("li").first.inner_text().count(MARKUP) == 2
    with page.expect_navigation():
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    assert page.title().startswith(MARKUP)
    assert page.locator("pre").inner_text() == MARKUP
    assert page.locator("td", has_text=MARKUP).count() == 1
    assert page.locator("b, img[src=x]").count() == 0


def test_without_scripts_the_first_pictures_show(visit):
    page = visit("stack.html", java_script_enabled=False)
    assert page.locator("#pictures img:visible").count() == 3
    assert not page.locator("#viewer").is_visible()


def test_the_viewer_works_in_the_frame_that_a_notebook_gets(visit):
    page = visit("notebook.htm")
    frame = page.frame_locator("iframe")
    frame.locator("#in").click()
    assert frame.locator("#seen").inner_text().endswith("at 400%.")
    assert drawn(frame).std() > 20
    assert page.locator("td", has_text=MARKUP).count() == 1
