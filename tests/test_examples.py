"""The course, and the README's code."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_ends_in_a_figure(script, monkeypatch):
    if "networks" in script.read_text():
        pytest.importorskip("torch")
    matplotlib.use("agg")
    shown = []
    monkeypatch.setattr(sys, "argv", [str(script)])
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    runpy.run_path(str(script), run_name="__main__")
    pyplot.close("all")
    (figure,) = shown
    assert all(axes.has_data() for axes in figure.axes)
    assert len(figure.axes) > 1


def test_the_readme(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, names := {})
    assert names["image"].shape == names["noisy"].shape
    assert "Lee(window=" in capsys.readouterr().out


def test_links_in_the_manual_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    assert len(pages) > 10
    for page in pages:
        for name, section in re.findall(r"\]\(([^#:)]+)#?([^:)]*)\)", page.read_text()):
            target = page.parent / name
            assert target.exists(), f"{page.name}: {name}"
            if section:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert section in [text.replace(" ", "-") for text in headings], page.name
