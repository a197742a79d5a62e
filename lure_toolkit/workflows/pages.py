"""Self-contained HTML, in which users' text stays text."""

import base64
import hashlib
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from lure_toolkit.runtime.atomic import PathLike, atomic_path

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


def render(template: str, **content: Any) -> str:
    """Fill one of the templates. A byte of a file's name that is no letter is spelt out."""
    page = _environment().get_template(template).render(content)
    return page.encode(errors="backslashreplace").decode()


def write_page(path: PathLike, page: str, *, overwrite: bool) -> None:
    """Write the page whole or not at all."""
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")


def embed(figure: Figure) -> str:
    """Return the figure as the source of an image."""
    return png_source(figure._repr_png_())


def png_source(content: bytes) -> str:
    """Return a PNG file as the source of an image."""
    return "data:image/png;base64," + base64.b64encode(content).decode()


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__, "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    # A page tells the browser to run the script with this digest, and no other.
    script = environment.get_template("viewer.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals["script_digest"] = digest
    return environment
