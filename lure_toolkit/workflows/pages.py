"""Self-contained HTML, in which users' text stays text."""

import base64
from typing import TYPE_CHECKING, Any

import jinja2

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


def render(template: str, **content: Any) -> str:
    """Fill one of the templates."""
    loader = jinja2.PackageLoader(__package__, "templates")
    return jinja2.Environment(loader=loader, autoescape=True).get_template(template).render(content)


def embed(figure: Figure) -> str:
    """Return the figure as the source of an image."""
    return "data:image/png;base64," + base64.b64encode(figure._repr_png_()).decode()
